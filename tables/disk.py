"""One table partition in RocksDB. It is a copy of the changelog as of some checkpoint, and may always be wiped."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import rocksdict

# Sorts after every key of a table, since no UTF-8 text holds this byte.
_BOOKMARK = b"\xff"


class DiskError(Exception):
    """RocksDB cannot be read or written: it is corrupt, or the disk is full."""


class DiskInUse(OSError):
    """Another worker has this data directory."""


@contextmanager
def _as_disk_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rocksdict raises nothing more specific
        if "lock" in str(error).lower().split():
            raise DiskInUse(f"{error}: give each worker its own --datadir") from None
        # Only the kind of error: the rest may quote a key.
        full = "No space left" in str(error)
        raise DiskError("no space left on the device" if full else str(error).partition(":")[0]) from None


def _options() -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    blocks.disable_cache()  # ours is in front of it, and the system's behind
    blocks.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(blocks)
    options.set_compression_type(rocksdict.DBCompressionType.none())
    options.set_compaction_style(rocksdict.DBCompactionStyle.universal())
    options.set_level_zero_file_num_compaction_trigger(10)
    options.set_max_manifest_file_size(4 << 20)
    options.set_max_log_file_size(1 << 20)
    options.set_keep_log_file_num(2)
    return options


class Disk:
    def __init__(self, path: Path) -> None:
        self._path, self._options = path, _options()
        path.mkdir(parents=True, exist_ok=True)
        with _as_disk_error():
            self._db = rocksdict.Rdict(str(path), self._options)

    def get(self, key: bytes) -> bytes:
        try:
            return self._db.get(key) or b""
        except Exception:
            with _as_disk_error():  # only now, as entering it costs as much as the read
                raise

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        with _as_disk_error():
            return cast(list[bytes | None], self._db.get([*keys]))

    def bookmark(self) -> bytes:
        """Return what was written with the last batch of values."""
        return self.get(_BOOKMARK)

    def scan(self, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        with _as_disk_error():
            cursor = self._db.iter()
            cursor.seek(start)
            while cursor.valid() and (key := cursor.key()) != _BOOKMARK:
                yield key, cursor.value()
                cursor.next()
            cursor.status()  # a corrupt block would otherwise look like the end

    def write(self, items: Iterable[tuple[bytes, bytes]], bookmark: bytes, will_be_read: bool) -> None:
        """Write the items, which are sorted by key, and the bookmark, all or none. An empty value removes its key.

        An ingested file costs less than half of what a write batch does, and needs no memtable and no log.
        """
        with _as_disk_error():
            file = self._path / "next.ingest"
            file.unlink(missing_ok=True)  # after a crash it may be a second link to a live file
            writer = rocksdict.SstFileWriter(self._options)
            writer.open(str(file))
            for key, value in items:
                if value:
                    writer[key] = value
                else:
                    del writer[key]
            writer[_BOOKMARK] = bookmark
            writer.finish()
            if will_be_read:  # RocksDB has dropped it from the system's cache, and would fetch it back block by block
                with file.open("rb") as written, Path(os.devnull).open("wb") as nowhere:
                    shutil.copyfileobj(written, nowhere)
            moving = rocksdict.IngestExternalFileOptions()
            moving.set_move_files(True)
            self._db.ingest_external_file([str(file)], moving)

    def size_bytes(self) -> int:
        return self._db.property_int_value("rocksdb.total-sst-files-size") or 0

    def close(self) -> None:
        with _as_disk_error():
            self._db.close()


def wipe(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
