import json
import os
from pathlib import Path

import pytest

from deploy.checks.programs import run
from tests.cluster import ROOT

NEEDS = ["docker-compose"]
PASSWORDS = ("POSTGRES_PASSWORD", "CDC_PASSWORD", "API_TOKEN", "ANALYST_PASSWORD", "GRAFANA_PASSWORD")


def read_services(passwords):
    compose = ["docker-compose", "--file", ROOT / "deploy/compose.yaml", "--env-file", os.devnull, "--profile=*"]
    environ = {"PATH": os.environ["PATH"], **dict.fromkeys(passwords, "secret")}
    return json.loads(run(*compose, "config", "--format=json", env=environ))["services"]


def test_compose_accepts_the_file_and_every_path_in_it_exists():
    for service in read_services(PASSWORDS).values():
        paths = [Path(volume["source"]) for volume in service.get("volumes", []) if volume["type"] == "bind"]
        if build := service.get("build"):
            paths.append(Path(build["context"], build["dockerfile"]))
        assert [path for path in paths if not path.exists()] == []
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    with pytest.raises(AssertionError, match=f"required variable {missing}"):
        read_services(set(PASSWORDS) - {missing})
