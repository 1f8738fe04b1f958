"""Stock Faust: decode, repartition by card, and score against one RocksDB value per card."""

import gc

import faust
import msgspec
import scoring

app = faust.App(
    scoring.APP_ID,
    broker=f"kafka://{scoring.BROKER}",
    store="rocksdb://",
    datadir=scoring.DATA_DIR,
    topic_partitions=scoring.PARTITIONS,
    topic_disable_leader=True,
    table_standby_replicas=0,
    key_serializer="raw",
    value_serializer="raw",
    broker_commit_interval=scoring.COMMIT_SECONDS,
    broker_max_poll_records=5000,
    stream_buffer_maxsize=50_000,
    producer_linger=0.05,
    producer_max_batch_size=262_144,
    web_enabled=False,
    web_bind="127.0.0.1",
    web_host="127.0.0.1",
)
transactions, alerts = app.topic(scoring.TRANSACTIONS), app.topic(scoring.ALERTS)
# What group_by does, except that it would forward Debezium's whole envelope to be decoded again.
by_card = app.topic(f"{scoring.APP_ID}-by-card", internal=True)
# Raw values, because Faust's own JSON codec searches every value for models.
cards = app.Table("cards", default=lambda: msgspec.msgpack.encode([]), key_type=bytes, value_type=bytes)


@app.agent(transactions)
async def decode(changes: faust.Stream[bytes]) -> None:
    async for change in changes:
        card, row = scoring.decode(change)
        await by_card.send(
            key=card.encode(), value=msgspec.msgpack.encode((row, changes.current_event.message.partition))
        )


@app.agent(by_card)
async def score(rows: faust.Stream[bytes]) -> None:
    async for card, value in rows.items():
        history: list[scoring.Row] = msgspec.msgpack.decode(cards[card])
        row, origin = msgspec.msgpack.decode(value)
        for key, alert in scorer.insert(card.decode(), history, row, origin, rows.current_event.message.partition):
            await alerts.send(key=key, value=alert)
        cards[card] = msgspec.msgpack.encode(history)


if __name__ == "__main__":
    scorer = scoring.Scorer(scoring.follow_blacklist())
    # Buffered events are many live objects, which the default threshold would scan over and over.
    gc.freeze()
    gc.set_threshold(100_000)
    app.main()
