"""One version of a source row, as bytes. The same bytes cross Kafka, lie on disk and are scanned by the rules.

    0    2    3     4     12      20   28      36        44     52      60     68      76
    size kind flags at_us amount  id   commit  position  first  joined  until  digest  texts...

Integers are little-endian. A text is a 2-byte length (NO_TEXT for NULL) and that much UTF-8.

    kind         at_us       amount           id slot              texts
    TRANSACTION  txn_at      amount           id, or a hash of it  id, status, country, merchant, (name, value)...
    REMOVED      commit      -                the same             id
    LISTED       blocked_at  -                -                    reason
    PROFILE      commit      avg_transaction  max_transaction      home_country, risk_level

The id text is NULL for an integer id. The other kinds have no content.
"""

from typing import Final

from librt.strings import BytesWriter, read_i64_le, read_u16_le, write_i64_le, write_u16_le
from mypy_extensions import i64, mypyc_attr, u8, u16

# Kinds.
TRANSACTION: Final = 0
REMOVED: Final = 1
LISTED: Final = 2
UNLISTED: Final = 3
PROFILE: Final = 4
UNPROFILED: Final = 5
LIST_TRUNCATED: Final = 6
PROFILES_TRUNCATED: Final = 7

# Flags.
UPDATE: Final = 1  # the row existed before this change
SNAPSHOT: Final = 2
INCOMPLETE: Final = 4  # a text is UNAVAILABLE
FLAGGED: Final = 8  # of a profile
ALERTED: Final = 16  # an alert is published for this transaction
UPSERT: Final = 32  # the source does not say whether the row existed

# Offsets.
KIND: Final = 2
FLAGS: Final = 3
AT: Final = 4
AMOUNT: Final = 12
ID: Final = 20
MAX_AMOUNT: Final = 20
COMMIT: Final = 28  # when this version was committed
POSITION: Final = 36  # its place in the database's log, or 0 where that is unknown
FIRST: Final = 44  # when the transaction was first committed
JOINED: Final = 52  # when it came to this card
UNTIL: Final = 60  # when the next version was committed, or FOREVER
DIGEST: Final = 68  # of the verdict last published, or 0
TEXTS: Final = 76

# Numbers of the texts.
ID_TEXT: Final = 0
STATUS: Final = 1
COUNTRY: Final = 2
MERCHANT: Final = 3
EXTRAS: Final = 4
REASON: Final = 0
HOME_COUNTRY: Final = 0
RISK_LEVEL: Final = 1

UNIT: Final = 1_000_000  # amounts are in millionths
NO_AMOUNT: Final = -(2**62)
FOREVER: Final = 2**62 - 1
NO_TEXT: Final = 0xFFFF
MAX_ROW_BYTES: Final = 0xFFFF  # what the size field holds
MAX_CARD_BYTES: Final = 255  # what a 1-byte length holds
UNAVAILABLE: Final = b"__debezium_unavailable_value"


@mypyc_attr(acyclic=True)
class Change:
    """A row version and its card. The card is empty where the source did not say."""

    def __init__(self, card: bytes, row: bytes) -> None:
        self.card = card
        self.row = row


def encode(
    kind: i64, flags: i64, at_us: i64, amount: i64, id_: i64, commit_us: i64, position: i64, texts: list[bytes | None]
) -> bytes:
    """Build a row as if this were its first version. The caller keeps it within MAX_ROW_BYTES."""
    out = BytesWriter()
    write_u16_le(out, 0)
    out.append(u8(kind))
    out.append(u8(flags))
    write_i64_le(out, at_us)
    write_i64_le(out, amount)
    write_i64_le(out, id_)
    write_i64_le(out, commit_us)
    write_i64_le(out, position)
    write_i64_le(out, commit_us)
    write_i64_le(out, commit_us)
    write_i64_le(out, FOREVER)
    write_i64_le(out, 0)
    return _finish(out, texts)


def _finish(out: BytesWriter, texts: list[bytes | None]) -> bytes:
    for value in texts:
        if value is None:
            write_u16_le(out, NO_TEXT)
        else:
            write_u16_le(out, u16(len(value)))
            out.write(value)
    length: i64 = len(out)
    if length > MAX_ROW_BYTES:
        raise OverflowError(f"a row of {length} bytes")
    out[0] = length & 0xFF  # type: ignore[assignment]
    out[1] = length >> 8  # type: ignore[assignment]
    return out.getvalue()


def stable_hash(value: bytes) -> i64:
    """FNV-1a, 32 bits. Stored state and the partition of a card depend on it."""
    result: i64 = 0x811C9DC5
    for index in range(i64(len(value))):
        result = ((result ^ value[index]) * 0x01000193) & 0xFFFFFFFF
    return result


def size(rows: bytes, start: i64) -> i64:
    return i64(read_u16_le(rows, start))


def kind(rows: bytes, start: i64 = 0) -> i64:
    return rows[start + KIND]


def has(rows: bytes, start: i64, flags: i64) -> bool:
    return rows[start + FLAGS] & flags != 0


def cut(rows: bytes, start: i64) -> bytes:
    return rows[start : start + size(rows, start)]


def split(rows: bytes, start: i64, end: i64) -> list[bytes]:
    parts: list[bytes] = []
    while start < end:
        parts.append(cut(rows, start))
        start += size(rows, start)
    return parts


def overlaid(rows: bytes, replacements: dict[int, bytes]) -> bytes:
    """Return the rows with some replaced by rows of the same size, given by start in rising order."""
    out = BytesWriter()
    for start, row in replacements.items():
        out.write(rows[len(out) : start])
        out.write(row)
    out.write(rows[len(out) :])
    return out.getvalue()


def after_text(rows: bytes, place: i64) -> i64:
    length = i64(read_u16_le(rows, place))
    return place + 2 if length == NO_TEXT else place + 2 + length


def text_place(rows: bytes, start: i64, number: i64) -> i64:
    """Return where the length of a row's nth text lies."""
    place = start + TEXTS
    while number:
        place = after_text(rows, place)
        number -= 1
    return place


def text_at(rows: bytes, place: i64) -> bytes | None:
    length = i64(read_u16_le(rows, place))
    return None if length == NO_TEXT else rows[place + 2 : place + 2 + length]


def text(rows: bytes, start: i64, number: i64) -> bytes | None:
    return text_at(rows, text_place(rows, start, number))


def all_texts(row: bytes) -> list[bytes | None]:
    texts: list[bytes | None] = []
    place: i64 = TEXTS
    while place < len(row):
        texts.append(text_at(row, place))
        place = after_text(row, place)
    return texts


def txn_id(rows: bytes, start: i64 = 0) -> int | str:
    id_text = text(rows, start, ID_TEXT)
    return int(read_i64_le(rows, start + ID)) if id_text is None else id_text.decode()


def stamped(row: bytes, offset: i64, value: i64) -> bytes:
    """Return the row with one of its integers replaced."""
    if read_i64_le(row, offset) == value:
        return row
    out = BytesWriter()
    out.write(row[:offset])
    write_i64_le(out, value)
    out.write(row[offset + 8 :])
    return out.getvalue()


def flagged(row: bytes, flag: i64, on: bool) -> bytes:
    if has(row, 0, flag) == on:
        return row
    return row[:FLAGS] + bytes([row[FLAGS] ^ flag]) + row[FLAGS + 1 :]


def removal(row: bytes) -> bytes:
    """Return the change that takes this version's transaction off a card."""
    commit_us, position = read_i64_le(row, COMMIT), read_i64_le(row, POSITION)
    id_text = text(row, 0, ID_TEXT)
    return encode(REMOVED, UPDATE, commit_us, NO_AMOUNT, read_i64_le(row, ID), commit_us, position, [id_text])


def completed(row: bytes, previous: bytes | None) -> bytes:
    """Fill each text that was left out as unchanged (TOAST) from the previous version if it fits, else with NULL."""
    if not has(row, 0, INCOMPLETE):
        return row
    texts = all_texts(row)
    known = [] if previous is None else all_texts(previous)
    by_number = dict(enumerate(known))
    by_name = {known[number - 1]: known[number] for number in range(EXTRAS + 1, len(known), 2)}
    room = MAX_ROW_BYTES - len(row)
    for number, value in enumerate(texts):
        if value == UNAVAILABLE:
            value = by_name.get(texts[number - 1]) if number > EXTRAS else by_number.get(number)
            texts[number] = value if value is not None and len(value) <= room else None
            room -= len(texts[number] or b"")
    out = BytesWriter()
    out.write(row[:TEXTS])
    return _finish(out, texts)


def is_insert(row: bytes) -> bool:
    """Say whether the database's log has this as a new row."""
    return kind(row) == TRANSACTION and not has(row, 0, UPDATE | SNAPSHOT | UPSERT) and read_i64_le(row, POSITION) != 0


def same_content(row: bytes, other: bytes) -> bool:
    return kind(row) == kind(other) and row[AT:COMMIT] == other[AT:COMMIT] and row[TEXTS:] == other[TEXTS:]


def supersedes(row: bytes, known_position: i64, known_commit_us: i64, known_removed: bool) -> bool:
    """Say whether a change is newer than the known version of its transaction.

    A snapshot row has no position of its own; it takes that of the version it replaces. So a streamed change that
    follows a snapshot wins, and one that is delivered again does not.
    """
    position = read_i64_le(row, POSITION)
    if has(row, 0, SNAPSHOT):
        return read_i64_le(row, COMMIT) > known_commit_us
    if position == 0:  # the order of arrival is all there is
        return read_i64_le(row, COMMIT) >= known_commit_us
    if position == known_position:  # a change of key is a delete and an insert at one position
        return known_removed and kind(row) == TRANSACTION
    return position > known_position
