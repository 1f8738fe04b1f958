"""The checks behind `make check-deploy`. Each module names in NEEDS the programs that it runs."""

import shutil

import pytest

from app.sandbox import Process


def pytest_collection_finish(session):
    needed = {program for item in session.items for program in item.module.NEEDS}
    if missing := sorted(program for program in needed if not shutil.which(program)):
        pytest.exit(f"not on the PATH: {', '.join(missing)} (docs/deploy.md says where to get them)", 1)


@pytest.fixture
def spawn(tmp_path):
    """Return a function that starts a process, which is killed when the test ends."""
    processes = []

    def start(name, *command, environ=None):
        processes.append(Process(name, command, tmp_path / f"{name}.log", environ=environ))
        return processes[-1]

    yield start
    for process in reversed(processes):
        process.kill()
