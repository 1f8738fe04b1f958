"""A standalone Kafka Connect worker with Debezium's PostgreSQL connector."""

import json
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any, Self

from app.sandbox.errors import SandboxError
from app.sandbox.java import fetch_jars, java_command, write_properties
from app.sandbox.ports import HOST, free_port
from app.sandbox.process import Process
from app.sandbox.service import Service


class Connect(Service):
    """`properties` holds the worker's settings, and is read at every start."""

    name = "connect"

    def __init__(self, broker: str, port: int | None = None, properties: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.port = port or free_port()
        self.properties = {
            "bootstrap.servers": broker,
            "listeners": self.url,
            "plugin.discovery": "service_load",
            "offset.flush.interval.ms": "1000",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "config.providers": "env",
            "config.providers.env.class": "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
            "config.providers.env.param.allowlist.pattern": "CDC_PASSWORD",
            **(properties or {}),
        }
        self.connectors: dict[str, dict[str, str]] = {}

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def start(self) -> Self:
        super().start()
        # A standalone worker keeps its offsets over a restart, but forgets its connectors.
        for name in self.connectors.keys() - set(self.request("GET", "/connectors")):
            self.register(name, self.connectors[name])
        return self

    def register(self, name: str, config: Mapping[str, str]) -> None:
        """Create a connector, or replace its configuration."""
        self.request("PUT", f"/connectors/{name}/config", dict(config))
        self.connectors[name] = dict(config)

    def unregister(self, name: str) -> None:
        del self.connectors[name]
        if self.running:
            self.request("DELETE", f"/connectors/{name}")

    def check(self) -> None:
        """Raise if the worker has died or one of its connectors has failed."""
        super().check()
        for name, expanded in self.request("GET", "/connectors?expand=status").items():
            for part in expanded["status"]["connector"], *expanded["status"]["tasks"]:
                if part["state"] == "FAILED":
                    causes = [line for line in part.get("trace", "").splitlines() if not line.startswith("\t")]
                    raise SandboxError("\n  ".join([f"connector {name} failed:", *causes]))

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Call Connect's REST API, and return its answer."""
        payload = None if body is None else json.dumps(body)
        try:
            # Not urllib, which would send loopback traffic to a configured proxy.
            with closing(HTTPConnection(HOST, self.port, timeout=120)) as connection:
                connection.request(method, path, payload, {"Content-Type": "application/json"})
                response = connection.getresponse()
                answer = response.read().decode()
        except (OSError, HTTPException) as error:
            raise SandboxError(f"Kafka Connect did not answer {method} {path}: {error}") from None
        if response.status >= 400:
            raise SandboxError(f"Kafka Connect refused {method} {path}: {answer}")
        return json.loads(answer) if answer else None

    def _spawn(self) -> Process:
        # Connect loads each folder under plugin.path as one plugin.
        debezium = self.directory / "plugins" / "debezium"
        if not debezium.exists():
            debezium.parent.mkdir(exist_ok=True)
            debezium.symlink_to(fetch_jars("debezium"))
        paths = {"plugin.path": debezium.parent, "offset.storage.file.filename": self.directory / "offsets"}
        config = write_properties(self.directory / "connect.properties", {**paths, **self.properties})
        command = java_command("-Xmx768m", "org.apache.kafka.connect.cli.ConnectStandalone", config)
        return Process("Kafka Connect", command, self.log, environ={"CDC_PASSWORD": "trusted"})

    def _is_ready(self) -> bool:
        try:
            self.request("GET", "/health")
        except SandboxError:
            return False
        return True
