"""From files to final verdicts: what `replay` prints and `backtest` sums up."""

import codecs
import gc
import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, cast

from app.replay.json_lines import JsonLines
from app.replay.ordering import Ordering
from app.replay.report import BadFile, Report
from app.replay.spill import BUCKETS
from app.settings import Settings
from fraud.rules.ruleset import RuleSet
from fraud.scorer import Scorer, Verdict

STANDARD_INPUT = Path("-")
HEAD_BYTES = 64 * 1024
CHUNK_BYTES = 256 * 1024
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
ONE_DOCUMENT = re.compile(rb"\s*(\[\s*(\{|$)|\{\s*\n\s+\")")
READING, ROUTING = 0.6, 0.7  # how much of the work is done after each, for the progress bar
DAY_US = 86_400_000_000


@dataclass(frozen=True)
class Spelling:
    """What a CSV file cannot say about itself."""

    encoding: str = "utf-8"
    time_format: str | None = None


def final_verdicts(
    paths: Sequence[Path],
    rules: RuleSet,
    report: Report,
    scorer: Scorer,
    spelling: Spelling = Spelling(),
) -> Iterator[Verdict]:
    """Yield each verdict that the scorer reports, as it stands after all the files' changes. The order is arbitrary."""
    with closing(Ordering(rules)) as ordering, _rare_collections():
        reader = _Reader(Settings.read(), spelling, ordering, report)
        for index, path in enumerate(paths):
            for fraction in reader.read(path):
                report.progress(READING * (index + fraction) / len(paths))
        reader.sum_up()
        for bucket in range(BUCKETS):
            ordering.route(bucket)
            report.progress(READING + (ROUTING - READING) * bucket / BUCKETS)
        for bucket in range(BUCKETS):
            yield from ordering.score(bucket, scorer)
            report.progress(ROUTING + (1 - ROUTING) * bucket / BUCKETS)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A bucket is many objects with no cycles among them; looking for some took a tenth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class _Reader:
    def __init__(self, settings: Settings, spelling: Spelling, ordering: Ordering, report: Report) -> None:
        self.options = settings.decoding_options(ordering.rules)
        self.spelling = spelling
        self.ordering = ordering
        self.report = report
        self.json_lines = JsonLines(
            self.options, {topic: source for source, topic in enumerate(settings.source_topics())}, ordering, report
        )

    def read(self, path: Path) -> Iterator[float]:
        """Yield the fraction of the file that has been read, where that is known."""
        name = "standard input" if path == STANDARD_INPUT else str(path)
        try:
            with ExitStack() as stack:
                raw = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb", CHUNK_BYTES))
                size = path.stat().st_size if path != STANDARD_INPUT and path.is_file() else 0
                stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if path.suffix == ".gz" else raw
                head = stream.read(HEAD_BYTES)
                start = head.removeprefix(codecs.BOM_UTF8).lstrip()
                if not start or start.startswith((b"{", b"[", b"null")) or JSON_SUFFIXES & set(path.suffixes):
                    for _ in self._read_json(name, head, stream):
                        yield raw.tell() / size if size else 0
                    return
                if not size:  # an export is read twice, which a pipe cannot be
                    copy = stack.enter_context(NamedTemporaryFile(prefix="cardwatch-"))
                    copy.write(head)
                    shutil.copyfileobj(stream, copy)
                    copy.flush()
                    path = Path(copy.name)
                yield from self._read_export(name, path, head)
        except (OSError, EOFError, zlib.error) as error:
            raise BadFile(name, str(error)) from None

    def sum_up(self) -> None:
        for table, count in self.json_lines.others.items():
            self.report.remark(
                f"Passed over {count:,} changes to {table}, whose columns are not those of a table that cardwatch "
                "reads. If it is one, map them in CARDWATCH_COLUMNS."
            )
        if self.ordering.transactions == 0 and not self.report.refused:
            if self.json_lines.others:
                raise BadFile("the input", "holds no transactions")
            self.report.remark("The input holds no transactions.")
        if self.json_lines.has_timeless and self.ordering.newest_commit_us > DAY_US:
            self.report.remark("Some records have no commit time. They count as long before those that have one.")

    def _read_json(self, name: str, head: bytes, stream: IO[bytes]) -> Iterator[None]:
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise BadFile(name, "is UTF-16, and JSON Lines must be UTF-8: convert it with iconv -f utf-16 -t utf-8")
        head = head.removeprefix(codecs.BOM_UTF8)
        if ONE_DOCUMENT.match(head):
            raise BadFile(name, "is not one JSON value a line: convert it with jq -c . or, for an array, jq -c '.[]'")
        lines, number = io.BytesIO(head + stream.readline()).readlines(), 1
        while lines:
            self.json_lines.read(name, number, lines)
            number += len(lines)
            yield
            lines = stream.readlines(CHUNK_BYTES)

    def _read_export(self, name: str, path: Path, head: bytes) -> Iterator[float]:
        from app.replay.exports import Exports  # JSON Lines should not wait for pyarrow to load

        exports = Exports(self.options, self.spelling.encoding, self.spelling.time_format, self.ordering, self.report)
        return exports.read(name, path, head)
