import random

import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from tables.records import Cursor, Records


def fetched_bytes(rng, codec):
    """Return batches with gaps between their offsets, as compaction leaves them, and what they hold."""
    fetched, expected, base = b"", [], 0
    for _ in range(5):
        builder, delta = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 1 << 20), 0
        for _ in range(rng.randint(1, 20)):
            key, value = (rng.choice([None, b"", rng.randbytes(rng.choice([5, 64, 9000]))]) for _ in range(2))
            builder.append(delta, rng.randrange(2**41), key, value, [("name", b"value")] * rng.randrange(3))
            expected.append((base + delta, value))
            delta += rng.choice([1, 1, 200])
        fetched += base.to_bytes(8, "big") + bytes(builder.build())[8:]
        base += delta
    return fetched, expected


@pytest.mark.parametrize("codec", range(5), ids=["none", "gzip", "snappy", "lz4", "zstd"])
def test_the_cursor_finds_what_aiokafka_parses(codec):
    for seed in range(10):
        rng = random.Random(seed)
        fetched, expected = fetched_bytes(rng, codec)
        expected = expected[rng.randrange(3) :]
        records = Records(b"head" + fetched * 2, 4, 4 + len(fetched) + rng.randrange(60), expected[0][0], [])

        cursor, found = Cursor(records), []
        while cursor.advance():
            record = cursor.record()
            assert (cursor.offset, cursor.buffer[cursor.begin : cursor.end]) == (record.offset, record.value or b"")
            found.append((record.offset, record.value))

        assert found == [(record.offset, record.value) for record in records] == expected
        assert records.next_offset == expected[-1][0] + 1


def test_a_flipped_bit_is_caught():
    fetched, _ = fetched_bytes(random.Random(0), 0)

    records = Records(fetched[:70] + bytes([fetched[70] ^ 1]) + fetched[71:], 0, len(fetched), 0, [])

    for read in Cursor(records).advance, lambda: list(records):
        with pytest.raises(CorruptRecordException):
            read()
