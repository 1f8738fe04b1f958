"""Real Kafka, PostgreSQL and Debezium, each started on first use and shared by the whole run.

Without them a test fails; it is never skipped. A test that kills a shared service starts it again before it ends.
"""

import uuid

import pytest

from app.sandbox import Sandbox


@pytest.fixture(scope="session")
def _sandbox():
    sandbox = Sandbox()
    yield sandbox
    sandbox.close()


@pytest.fixture(scope="session")
def kafka(_sandbox):
    return _sandbox.kafka.start()


@pytest.fixture(scope="session")
def postgres(_sandbox):
    return _sandbox.postgres.start()


@pytest.fixture(scope="session")
def stack(_sandbox):
    """The same `kafka` and `postgres`, with Kafka Connect between them."""
    return _sandbox.start()


@pytest.fixture
def unique_name():
    """A name of this test's own, fit for a database, a topic or an app id."""
    return f"test_{uuid.uuid4().hex[:10]}"


@pytest.fixture
def database_url(postgres, unique_name):
    """A database of this test's own with the shipped tables, which nothing captures."""
    return postgres.create_database(f"{unique_name}_db")


@pytest.fixture
def new_source(stack, unique_name):
    """Return a function that makes a database with a connector and topics of its own.

    It takes overrides of the connector's configuration. With `capture=False`, call `stack.capture(source)` later.
    """
    sources = []

    def create(overrides=None, *, capture=True):
        source = stack.create_source(f"{unique_name}_{len(sources)}")
        sources.append(source)
        if capture:
            stack.capture(source, overrides)
        return source

    yield create
    for source in sources:
        if source.name in stack.connect.connectors:
            stack.connect.unregister(source.name)


@pytest.fixture
def source(new_source):
    """A database of this test's own, which Debezium is streaming."""
    return new_source()
