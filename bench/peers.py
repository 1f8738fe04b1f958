"""cardwatch against its peers, by the method of `race`."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from bench import race
from bench.contenders import PEER, Table, cardwatch

WORKLOADS = {"wide": [], "dense": ["--shape", "dense"], "wide with schemas": ["--schemas"]}
CHART = Path(__file__).parent.parent / "build" / "race.svg"
SLOW_PEER_ROWS = 120_000


def race_fast_peers(rows: int, seed: int) -> Table:
    yield "Workload", "Contender", "Transactions per CPU-second", "Per second", "Peak MB", "Mistakes"
    rates: dict[str, list[int]] = {}
    for workload, options in WORKLOADS.items():
        # Kafka Streams' cache pays only where a card returns soon.
        cache = "PEER_CACHE_MB=64 " if workload == "dense" else ""
        contenders = {
            "cardwatch": cardwatch(),
            "Flink DataStream": f"{PEER} flink-datastream",
            "Kafka Streams": f"{cache}{PEER} kafka-streams",
        }
        for result in race.throughput(_arguments("throughput", contenders, rows, seed, *options)):
            rates.setdefault(result["name"], []).append(result["per_cpu_second"])
            yield workload, *_cells(result)
    leads = [ours / max(peers) for ours, *peers in zip(*rates.values(), strict=True)]
    summary = f"{geometric_mean(leads):.2f} ({', '.join(f'{lead:.2f}' for lead in leads)})"
    yield "geometric mean", "cardwatch / fastest peer", summary, "", "", ""
    _draw(rates)


def race_slow_peers(rows: int, seed: int) -> Table:
    yield "Contender", "Transactions per CPU-second", "Per second", "Peak MB", "Mistakes"
    peers = {"Quix Streams": "quix", "Flink SQL": "flink-sql", "Stock Faust": "faust"}
    contenders = {"cardwatch": cardwatch()} | {name: f"{PEER} {peer}" for name, peer in peers.items()}
    yield from map(_cells, race.throughput(_arguments("throughput", contenders, SLOW_PEER_ROWS, seed)))


def race_latency(rows: int, seed: int) -> Table:
    yield "At 2,000 a second", "p50 ms", "p99 ms", "Missing"
    contenders = {
        "cardwatch, exactly once": cardwatch(),
        "Kafka Streams, exactly once": f"PEER_MODE=latency PEER_GUARANTEE=exactly_once_v2 {PEER} kafka-streams",
        "Flink DataStream, at least once": f"PEER_MODE=latency {PEER} flink-datastream",
    }
    for result in race.latency(_arguments("latency", contenders, rows, seed)):
        yield result["name"], result["p50_ms"], result["p99_ms"], result["missing"]


def _arguments(measure: str, contenders: dict[str, str], rows: int, seed: int, *options: str):
    pairs = [f"{name}={command}" for name, command in contenders.items()]
    return race.parse([measure, *pairs, "--rows", str(rows), "--seed", str(seed), *options])


def _cells(result) -> tuple[object, ...]:
    mistakes = result["missing"] + result["extra"] + result["wrong"]
    return result["name"], f"{result['per_cpu_second']:,}", f"{result['per_second']:,}", result["peak_mb"], mistakes


def _draw(rates: dict[str, list[int]]) -> None:
    axes = Figure(figsize=(7, 3), layout="constrained").subplots()
    for number, ((name, values), colour) in enumerate(
        zip(rates.items(), ["#1f6feb", "#6e7781", "#b6bec7"], strict=True)
    ):
        places = [place + 0.27 * (number - 1) for place in range(len(values))]
        bars = axes.barh(places, [value / 1000 for value in values], 0.25, label=name, color=colour)
        axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.set_yticks(range(len(WORKLOADS)), WORKLOADS)
    axes.invert_yaxis()
    axes.set_xlabel("thousand transactions per CPU-second")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    CHART.parent.mkdir(exist_ok=True)
    axes.figure.savefig(CHART, metadata={"Date": None, "Creator": None})
