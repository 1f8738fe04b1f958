import pytest

from tests.engine.driver import Database, Engine


@pytest.fixture
def db():
    return Database()


@pytest.fixture
def engine():
    return Engine()
