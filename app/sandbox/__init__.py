"""Real PostgreSQL, Kafka and Kafka Connect with Debezium, as child processes on loopback.

`connector.json` and the SQL files in this package are links into `deploy/`; a wheel holds copies of them.
"""

from app.sandbox.connect import Connect
from app.sandbox.errors import SandboxError
from app.sandbox.kafka import Kafka
from app.sandbox.ports import free_port
from app.sandbox.postgres import Postgres
from app.sandbox.process import Process
from app.sandbox.stack import Sandbox, Source

__all__ = ["Connect", "Kafka", "Postgres", "Process", "Sandbox", "SandboxError", "Source", "free_port"]
