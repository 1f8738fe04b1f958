"""Checks Kafka: the connection, the source topics, and their newest records, decoded as a worker would."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from aiokafka import ConsumerRecord
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from app import dead_letters
from app.doctor.columns import check_columns
from app.doctor.findings import Finding, fail, ok, warn
from app.settings import Settings
from app.topic_reading import Broker, KafkaTrouble, open_broker
from fraud.decoding.decoder import TRANSACTIONS, Decoder, Options, Unreadable
from fraud.decoding.envelopes import Event, Unwrapper, event_of

SAMPLE_PER_PARTITION = 200
MAX_MESSAGES = 5
VARIABLES = ("CARDWATCH_TRANSACTIONS_TOPIC", "CARDWATCH_BLACKLIST_TOPIC", "CARDWATCH_PROFILES_TOPIC")


async def check_kafka(settings: Settings, options: Options) -> AsyncIterator[Finding]:
    try:
        async with open_broker(settings) as broker:
            yield ok(f"connected to {settings.broker}")
            for source, topic in enumerate(settings.source_topics()):
                if topic not in broker.partitions:
                    yield _absent(source, topic, broker)
                    continue
                sample = [record async for record in broker.read(topic, SAMPLE_PER_PARTITION)]
                for finding in _check_sample(source, topic, sample, options):
                    yield finding
                if source == TRANSACTIONS and await _is_compacted(broker, topic):
                    yield warn(
                        f"{topic} is compacted, so a rebuild sees only the last record of each key",
                        "Set cleanup.policy=delete, and keep records for longer than the rules' longest window.",
                    )
            letters = sum([1 async for _ in dead_letters.waiting(broker, settings)])
            fix = "cardwatch dead-letters says why."
            yield warn(f"dead letters waiting: {letters:,}", fix) if letters else ok("no dead letters are waiting")
    except KafkaTrouble as trouble:
        yield fail("cannot use Kafka", trouble.message)


def _absent(source: int, topic: str, broker: Broker) -> Finding:
    table = topic.rpartition(".")[2]
    alike = [name for name in sorted(broker.partitions) if name.lower().endswith(f".{table}")][:MAX_MESSAGES]
    if alike:
        finding = fail if source == TRANSACTIONS else warn
        return finding(f"there is no topic {topic}", f"Set {VARIABLES[source]}, perhaps to {' or '.join(alike)}.")
    if source != TRANSACTIONS:
        return ok(f"there is no topic {topic} yet, which counts as an empty table")
    return fail(
        f"there is no topic {topic}, or this user may not describe it",
        f"Debezium creates it with the table's first row. If it has another name, set {VARIABLES[source]}.",
    )


def _check_sample(source: int, topic: str, sample: list[ConsumerRecord], options: Options) -> Iterator[Finding]:
    decoder, unwrapper = Decoder(source, options), Unwrapper()
    refusals: Counter[str] = Counter()
    newest: Event | None = None
    for record in sorted(sample, key=lambda record: record.timestamp):
        try:
            decoder.decode(record.key, record.value, record.timestamp, record.headers)
        except Unreadable as error:
            refusals[str(error)] += 1
        with suppress(Unreadable):
            event = event_of(*unwrapper.unwrap(record.value or b"null"))
            newest = event if event and event.after else newest
    if not refusals:
        yield ok(f"{topic}: all of its newest {len(sample):,} records can be read" if sample else f"{topic} is empty")
    # A few bad rows are what dead letters are for; most of a sample is a wrong setting.
    finding = fail if refusals.total() * 2 >= len(sample) else warn
    for message, count in refusals.most_common(MAX_MESSAGES):
        yield finding(f"{topic}: {count:,} of its newest {len(sample):,} records cannot be read", f"{message}.")
    if newest and newest.after:
        yield from check_columns(topic, source, list(newest.after), options)
        if not newest.commit_ms or (newest.op != "r" and not newest.position):
            yield warn(
                f"{topic}: records lack a commit time or a log position, so after a connector's crash an old version "
                "of a row counts again for a moment",
                "Send whole envelopes, or give ExtractNewRecordState add.fields=op,lsn,source.ts_ms.",
            )


async def _is_compacted(broker: Broker, topic: str) -> bool:
    """Without the right to describe the topic's settings, there are none in the answer."""
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, {"cleanup.policy": None})
    answers = await broker.admin.describe_configs([resource])
    entries = [entry for answer in answers for described in answer.resources for entry in described[4]]
    return any("compact" in (entry[1] or "") for entry in entries)
