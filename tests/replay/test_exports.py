"""A table gives the same verdicts however it was exported, or a message that names what is ambiguous."""

import gzip
import io
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest

CLEAN = """\
id,card_id,merchant_id,merchant_country,amount,status,txn_at
1,0042,Café,US,1234.50,approved,2026-03-01 10:00:00+00
2,0042,m-2,NA,900.10,approved,2026-03-01 10:00:20.5+00
3,7,,,,,2026-03-01 10:00:30+00
"""
SAVED = {
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs and postgres nulls": CLEAN.replace(",,,,,", ",\\N" * 4 + ",").replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.50", "1.234,50").replace("900.10", "900,1"),
    "formatted money": CLEAN.replace("1234.50", '"$1,234.50"'),
    "title and empty rows": "Payments, March\n\n" + CLEAN.replace("\n2", "\n\n,,,,,,\n2") + "\n\n",
    "headings": CLEAN.replace("card_id", "Card ID").replace("txn_at", " TXN_AT "),
    "psql": CLEAN.replace(",", " | ").replace("\n1", "\n----+----\n1") + "(3 rows)\n",
    "joined files": CLEAN.replace("\n2", "\n" + CLEAN.splitlines()[0] + "\n2"),
    "repeated rows": CLEAN + CLEAN.splitlines()[1],
    "year first with slashes": CLEAN.replace("2026-03-01", "2026/03/01"),
    "mixed zones": CLEAN.replace("10:00:00+00", "15:30:00+05:30").replace("10:00:30+00", "10:00:30"),
}


@pytest.fixture
def clean(replay):
    return replay({"clean.csv": CLEAN})


def test_every_row_is_scored_with_integer_ids_and_text_cards(clean):
    second = clean.verdicts[2]

    assert (clean.status, clean.errors, list(clean.verdicts)) == (0, "", [1, 2, 3])
    assert (second["card_id"], second["total_amount_1min"], second["late"]) == ("0042", "2134.60", False)
    assert second["countries_seen"] == ["NA", "US"]
    assert (clean.verdicts[3]["amount"], clean.verdicts[3]["merchant_id"]) == (None, None)


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(replay, clean, way):
    assert replay({"saved.csv": SAVED[way]}) == clean


def test_a_pipe_a_compressed_file_and_what_options_declare(replay, clean):
    day_first = CLEAN.replace("2026-03-01", "01/03/2026").replace("+00", "").replace("0\n", "0.0\n")

    assert replay({"-": None}, stdin=CLEAN) == clean
    assert replay({"t.csv.gz": gzip.compress(CLEAN.encode())}) == clean
    assert replay({"t.csv": CLEAN.encode("cp1252")}, "--encoding", "cp1252") == clean
    assert replay({"t.csv": CLEAN.encode("utf-16")}, "--encoding", "utf-16") == clean
    assert replay({"t.csv": day_first}, "--time-format", "%d/%m/%Y %H:%M:%S.%f") == clean
    assert replay({"t.csv": CLEAN.replace("txn_at", "when")}, columns="txn_at=when") == clean


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.partition("\n")[2], "no header"),
        (CLEAN.replace("txn_at", "when"), "no column txn_at"),
        (CLEAN.replace("status", "amount"), "two columns"),
        (CLEAN.replace("0042", "4.11111E+15"), "digits are lost"),
        (CLEAN.replace("2026-03-01", "01/03/2026"), "--time-format"),
        (CLEAN.replace("900.10", '"9,001"'), "row 3: amount is not a number"),
        (CLEAN.replace(",", ";").replace("1234.50", "1.234").replace("900.10", "900,10"), "row 2: amount is not"),
        (CLEAN.replace("m-2", "m,2"), "row 3: the row has 8 cells"),
        ("title\n" + CLEAN.replace("m-2", "m,2").replace("\n3,7", "\n\n3,"), "row 6: card_id is NULL"),
        (b"PAR1 and no more", "t.csv: "),
        (b"PK\x03\x04\x14\x00\x00", "spreadsheet"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_read_is_named(replay, content, words):
    result = replay({"t.csv": content})

    assert result.status == 1
    assert words in result.errors


def test_ids_are_text_unless_all_look_like_integers(replay):
    assert list(replay({"t.csv": CLEAN.replace("\n3,", "\n03,")}).verdicts) == ["1", "2", "03"]
    assert list(replay({"t.csv": CLEAN + "Total,,,,2134.60,,\n"}).verdicts) == [1, 2, 3]


def parquet(**changed):
    times = [datetime(2026, 3, 1, 10, 0, s, us, UTC) for s, us in ((0, 0), (20, 500_000), (30, 0))]
    columns = {
        "id": pa.array([1, 2, 3]),
        "card_id": pa.array(["0042", "0042", "7"]).dictionary_encode(),
        "merchant_id": pa.array(["Café", "m-2", None], pa.large_string()),
        "merchant_country": pa.array(["US", "NA", None]),
        "amount": pa.array([Decimal("1234.50"), Decimal("900.10"), None]),
        "status": pa.array(["approved", "approved", None]),
        "txn_at": pa.array(times),
    }
    for name, change in changed.items():
        columns[name] = columns[name].cast(change) if isinstance(change, pa.DataType) else change
    written = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), written)
    return written.getvalue()


@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"id": pa.float64(), "amount": pa.float32(), "txn_at": pa.timestamp("ns")},
        {"id": pa.decimal128(38, 0), "amount": pa.float64(), "txn_at": pa.timestamp("ms", "Asia/Tokyo")},
        {"id": pa.string(), "txn_at": pa.int64()},
    ],
)
def test_parquet_of_any_types(replay, clean, changed):
    assert replay({"t.parquet": parquet(**changed)}) == clean


def test_parquet_with_uuid_ids(replay):
    ids = [uuid.UUID(int=number) for number in range(3)]

    result = replay({"t.parquet": parquet(id=pa.array([id_.bytes for id_ in ids], pa.uuid()))})

    assert list(result.verdicts) == [str(id_) for id_ in ids]


def test_an_exported_listing_marks_from_thirty_seconds_before_it(replay):
    blacklist = "card_id,reason,blocked_at\n0042,stolen,2026-03-01 10:00:50+00\n7,,\n"

    verdicts = replay({"t.csv": CLEAN, "b.csv": blacklist}).verdicts

    assert [verdict["is_blacklisted"] for verdict in verdicts.values()] == [False, True, True]


def test_an_exported_profile_has_always_been_in_force(replay):
    profiles = "account_id,home_country,avg_transaction,max_transaction,flagged,risk_level\n0042,US,85.50,450,f,low\n"

    without = replay({"t.csv": CLEAN}, rules="default", every_verdict=False)
    with_profiles = replay({"t.csv": CLEAN, "p.csv": profiles}, rules="default", every_verdict=False)

    assert 1 not in without.verdicts
    assert "amount_exceeds_3x_average" in [rule["name"] for rule in with_profiles.verdicts[1]["rules"]]
