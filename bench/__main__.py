"""Run the benchmarks on a Kafka of their own, and print a Markdown table for each: `python -m bench [NAME...]`.

Run nothing else meanwhile. With CARDWATCH_BROKER set, that broker is used, and its loaded topics are kept.
"""

import argparse
import os
from contextlib import ExitStack
from importlib import import_module

from app.sandbox import Kafka

SECTIONS = {
    "race": "peers.race_fast_peers",
    "slow-peers": "peers.race_slow_peers",
    "latency": "peers.race_latency",
    "inputs": "variations.vary_input",
    "rules": "variations.vary_rules",
    "large": "variations.grow",
    "live": "live.measure_live",
    "recovery": "recovery.measure_recovery",
    "files": "files.measure_files",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="NAME", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--rows", type=int, default=1_800_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    with ExitStack() as services:
        if "CARDWATCH_BROKER" not in os.environ:
            kafka = Kafka()
            services.callback(kafka.close)
            os.environ["CARDWATCH_BROKER"] = kafka.start().address
        for section in args.sections or SECTIONS:
            module, function = SECTIONS[section].split(".")  # imported only now: the race reads the broker's address
            print(f"\n## {section}\n", flush=True)
            for number, cells in enumerate(getattr(import_module(f"bench.{module}"), function)(args.rows, args.seed)):
                print(
                    "|",
                    " | ".join(map(str, cells)),
                    "|" + ("" if number else "\n" + "|---" * len(cells) + "|"),
                    flush=True,
                )


main()
