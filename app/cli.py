"""The `cardwatch` command. A subcommand is imported only when it runs, which keeps `--help` quick."""

from importlib import import_module

import click

COMMANDS = {
    "demo": "Run the whole pipeline locally on simulated traffic.",
    "sandbox": "Run PostgreSQL, Kafka and Debezium on loopback.",
    "simulate": "Write seeded card traffic with labelled fraud.",
    "replay": "Score files with no service running.",
    "rules": "Check a rules file, or print a built-in one.",
    "backtest": "Measure a rules file on past transactions.",
    "doctor": "Check a deployment and say how to mend it.",
    "dead-letters": "List refused records, and retry them after a fix.",
    "desk": "Turn alerts into cases, and serve the analysts' console.",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"app.commands.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyGroup)
@click.version_option(package_name="cardwatch")
def main() -> None:
    """Real-time card-fraud scoring. The service itself starts with `faust -A app worker`."""
