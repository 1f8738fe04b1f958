"""Imports run one way, and `fraud` does no I/O."""

import ast

import pytest

from tests.cluster import ROOT

IO = {"faust", "mode", "aiokafka", "aiohttp", "asyncio", "logging", "rocksdict", "socket", "time"}
FORBIDDEN = {"fraud": {"app", "agents", "tables", *IO}, "tables": {"app", "agents"}, "agents": {"app"}}


@pytest.mark.parametrize("package", FORBIDDEN)
def test_a_package_imports_only_what_lies_below_it(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])

    assert "fraud" in imported
    assert imported & FORBIDDEN[package] == set()
