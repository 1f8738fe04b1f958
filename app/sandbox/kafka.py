"""One Apache Kafka node in KRaft mode, broker and controller at once."""

import socket
from collections.abc import Mapping

from app.sandbox.java import java_command, write_properties
from app.sandbox.ports import HOST, free_port
from app.sandbox.process import Process
from app.sandbox.service import Service

CLUSTER_ID = "Y2FyZHdhdGNoLXN0YWNrMQ"


class Kafka(Service):
    """`properties` holds the broker's settings, and is read at every start."""

    name = "kafka"

    def __init__(self, port: int | None = None, properties: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.port = port or free_port()
        controller = f"{HOST}:{free_port()}"
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "1000",
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "transaction.state.log.num.partitions": "1",
            # A killed broker may register again only when its old session has run out.
            "broker.heartbeat.interval.ms": "500",
            "broker.session.timeout.ms": "6000",
            **(properties or {}),
        }

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    def add_listener(self, protocol: str) -> str:
        """Listen for `SSL`, `SASL_PLAINTEXT` or `SASL_SSL` too from the next start, and return that address."""
        address = f"{HOST}:{free_port()}"
        self.properties["listeners"] += f",{protocol}://{address}"
        self.properties["listener.security.protocol.map"] += f",{protocol}:{protocol}"
        return address

    def _spawn(self) -> Process:
        logs = self.directory / "data"
        config = write_properties(self.directory / "kafka.properties", {"log.dirs": logs, **self.properties})
        if not (logs / "meta.properties").exists():
            tool = java_command("-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool")
            Process("Kafka's storage tool", [*tool, "format", "-t", CLUSTER_ID, "-c", config], self.log).finish()
        return Process("Kafka", java_command("-Xmx1g", "kafka.Kafka", config), self.log)

    def _is_ready(self) -> bool:
        # The broker opens its port last, once it has recovered its logs.
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0
