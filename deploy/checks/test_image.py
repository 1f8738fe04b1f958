"""The image, built by buildah and started as the chart starts it.

BASE_IMAGE replaces the Dockerfile's base. IMAGE names one that is built already.
"""

import json
import os
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from app.sandbox import Kafka, Postgres, free_port
from deploy.checks.pods import GATEWAY, network, pod_command
from deploy.checks.programs import NAMESPACE, call, render, run
from tests.cluster import CLASSIC_RULES, ROOT, wait_for
from tests.engine.driver import Database

NEEDS = ["buildah", "bwrap", "helm", "ip"]
WORKERS, DESK = ["cardwatch-worker-0", "cardwatch-worker-1"], "cardwatch-desk"
TOKEN = "a-token-of-some-length"
CARDS = [f"card-{number}" for number in range(16)]


@pytest.fixture(scope="module")
def image():
    assert os.geteuid() == 0, "this check mounts the image and makes network namespaces, which takes root"
    if not (name := os.environ.get("IMAGE")):
        name, base = "cardwatch-check", os.environ.get("BASE_IMAGE")
        arguments = [f"--build-arg=BASE={base}"] if base else []
        run("buildah", "build", "--isolation=chroot", *arguments, f"--tag={name}", ROOT)
    config = json.loads(run("buildah", "inspect", "--type=image", name))["OCIv1"]["config"]
    container = run("buildah", "from", "--pull-never", name).strip()
    root = Path(run("buildah", "mount", container).strip())
    environ = dict(each.split("=", 1) for each in config["Env"])
    yield SimpleNamespace(root=root, user=config["User"], command=config["Cmd"], environ=environ)
    run("buildah", "rm", container)


def test_it_holds_compiled_modules_and_no_compiler_or_java(image):
    programs = {path.name for folder in ("usr/bin", "usr/local/bin") for path in (image.root / folder).iterdir()}

    assert "env" in programs
    assert not programs & {"cc", "gcc", "clang", "java"}
    assert list(image.root.glob("opt/cardwatch/lib/*/site-packages/fraud/scorer.*.so"))
    assert image.user == "10001:10001"


@pytest.fixture
def addresses():
    with network([*WORKERS, DESK]) as addresses:
        yield addresses


@pytest.fixture
def broker(addresses):
    """A broker that pods can reach, where each card has six payments in a minute."""
    kafka, address, db = Kafka(), f"{GATEWAY}:{free_port()}", Database()
    kafka.properties["listeners"] += f",PODS://{address}"
    kafka.properties["listener.security.protocol.map"] += ",PODS:PLAINTEXT"
    with kafka:
        admin, producer = (client({"bootstrap.servers": kafka.address}) for client in (AdminClient, Producer))
        admin.create_topics([NewTopic("cdc.transactions", 1)])["cdc.transactions"].result()
        for second in range(6):
            for card in CARDS:
                producer.produce("cdc.transactions", db.pay(f"{card}-{second}", second, "450.00", card=card).value)
        assert producer.flush(30) == 0
        yield address


@pytest.fixture
def database_url(addresses):
    with Postgres(settings={"listen_addresses": f"127.0.0.1,{GATEWAY}"}) as postgres:
        with (postgres.directory / "data/pg_hba.conf").open("a") as access:
            access.write(f"host all all {addresses[DESK]}/32 trust\n")
        with postgres.connect() as server:
            server.execute("SELECT pg_reload_conf()")
        yield postgres.url().replace("127.0.0.1", GATEWAY)


def test_the_charts_pods_find_each_other_score_and_take_new_rules(
    image, addresses, broker, database_url, tmp_path, spawn
):
    manifests = render(
        {
            "settings": {"CARDWATCH_BROKER": broker},
            "rules": CLASSIC_RULES.read_text(),
            "desk": {"secrets": {"CARDWATCH_DESK_TOKEN": {"name": "cardwatch", "key": "api-token"}}},
        }
    )
    workers, desk = manifests["StatefulSet", "cardwatch-worker"]["spec"], manifests["Deployment", DESK]["spec"]
    assert manifests["Service", workers["serviceName"]]["spec"]["clusterIP"] == "None"
    hosts = tmp_path / "hosts"
    hosts.write_text("".join(f"{addresses[pod]} {pod}.{workers['serviceName']}.{NAMESPACE}.svc\n" for pod in WORKERS))
    sources = {
        "cardwatch": {"api-token": f"{TOKEN}\n", "database-url": database_url, "analysts": f"analyst:{TOKEN}"},
        "cardwatch-worker-rules": manifests["ConfigMap", "cardwatch-worker-rules"]["data"],
    }
    specs = dict.fromkeys(WORKERS, workers["template"]["spec"]) | {DESK: desk["template"]["spec"]}
    pods = {name: spawn(name, *pod_command(name, specs[name], image, tmp_path, hosts, sources)) for name in specs}

    def get(name, path, token=TOKEN):
        pods[name].check()
        [port] = specs[name]["containers"][0]["ports"]
        return call(f"http://{addresses[name]}:{port['containerPort']}{path}", token=token)

    def shows(worker, card):
        status, text = get(worker, f"/cards/{card}")
        return status == 200 and len(json.loads(text)["transactions"]) == 6

    for name, spec in specs.items():
        for probe in "livenessProbe", "readinessProbe":
            path = spec["containers"][0][probe]["httpGet"]["path"]
            pods[name].wait_until(lambda: get(name, path, None)[0] == 200, f"pass its {probe}")  # noqa: B023
    half = 'cardwatch_shards{state="active",table="cards"} 4.0'
    wait_for(lambda: all(half in get(worker, "/metrics")[1] for worker in WORKERS), what="an even share")
    # Each owns half of the partitions, so each must ask the other for some of these.
    wait_for(lambda: all(shows(worker, card) for worker in WORKERS for card in CARDS), what="the lookups")
    assert get(WORKERS[0], "/cards/card-0", token=None)[0] == 401
    wait_for(lambda: f"cardwatch_desk_open_cases {len(CARDS)}.0" in get(DESK, "/metrics")[1], what="the cases")

    (tmp_path / WORKERS[0] / "rules/rules.yaml").write_text("rules: {large: {when: amount > 400, points: 70}}")
    wait_for(lambda: 'rule="large"' in get(WORKERS[0], "/metrics")[1], what="the new rules")
    events = [json.loads(line) for line in pods[WORKERS[0]].log.read_text().splitlines()]
    assert "are in force" in events[-1]["message"]


def test_its_own_command_needs_only_a_broker_and_a_volume(image, addresses, broker, tmp_path, spawn):
    container = {
        "command": image.command,
        "env": [{"name": "CARDWATCH_BROKER", "value": broker}],
        "volumeMounts": [{"name": "state", "mountPath": "/var/lib/cardwatch"}],
    }
    pod = {"containers": [container], "volumes": [], "securityContext": {"runAsUser": 10001, "runAsGroup": 10001}}
    (hosts := tmp_path / "hosts").write_text(f"{addresses[WORKERS[0]]} {socket.gethostname()}\n")
    url = f"http://{addresses[WORKERS[0]]}:6066"

    worker = spawn("worker", *pod_command(WORKERS[0], pod, image, tmp_path, hosts, {}))

    worker.wait_until(lambda: call(f"{url}/readyz")[0] == 200, "become ready", 60)
    assert list((tmp_path / WORKERS[0] / "state").rglob("cards-0"))
    assert call(f"{url}/cards/card-0")[0] == 403
