import os

import pytest
from click.testing import CliRunner

from app.cli import main


@pytest.fixture
def cardwatch():
    """Return a function that runs a command with only the given settings."""

    def run(environ, *arguments):
        unset = {name: None for name in os.environ if name.startswith("CARDWATCH_")}
        return CliRunner().invoke(main, arguments, env=unset | environ, catch_exceptions=False)

    return run
