"""Quix Streams: decode, group by card, and score against one RocksDB value per card."""

import gc
from typing import Any

import scoring
from quixstreams import Application, State, message_context
from quixstreams.models.serializers import SerializationContext, Serializer
from quixstreams.state.rocksdb import RocksDBOptions


class AlertValue(Serializer):
    def __call__(self, value: scoring.Verdict, ctx: SerializationContext) -> bytes | None:
        return value[1]


def decode(value: bytes) -> list[Any]:
    return [*scoring.decode(value), message_context().partition]


def main() -> None:
    scorer = scoring.Scorer(scoring.follow_blacklist())

    def score(txn: list[Any], state: State) -> list[scoring.Verdict]:
        card, row, origin = txn
        history = state.get("history", [])
        verdicts = scorer.insert(card, history, row, origin, message_context().partition)
        state.set("history", history)
        return verdicts

    app = Application(
        scoring.BROKER,
        consumer_group=scoring.APP_ID,
        auto_offset_reset="earliest",
        loglevel="WARNING",
        commit_interval=scoring.COMMIT_SECONDS,
        state_dir=scoring.DATA_DIR,
        rocksdb_options=RocksDBOptions(compression_type="none"),
        # By default a full prefetch queue stops fetching for a second.
        consumer_extra_config={"fetch.queue.backoff.ms": 50, "enable.metrics.push": False},
        producer_extra_config={"linger.ms": 100, "enable.metrics.push": False},
    )
    (
        app.dataframe(app.topic(scoring.TRANSACTIONS, value_deserializer="bytes"))
        .apply(decode)
        .set_headers(lambda *_: [])  # Debezium's headers are larger than the row
        .group_by(lambda txn: txn[0], name="card", key_serializer="str", key_deserializer="bytes")
        .apply(score, stateful=True, expand=True)
        .to_topic(app.topic(scoring.ALERTS, value_serializer=AlertValue()), key=lambda verdict: verdict[0])
    )
    # A checkpoint holds many live objects and no cycles, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(100_000)
    app.run()


if __name__ == "__main__":
    main()
