"""Writing and reading a Parquet file a part at a time, whatever its columns."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase, BytesIO
from typing import Any

import pyarrow
import pyarrow.parquet

from corpusmill.shards import DamagedRecordError, Serializer
from corpusmill.sizes import MB

_GROUP_BYTES = 4 * MB  # of records. A writer holds one for each pass, and a loader for each lane.


class RowGroups(Serializer):
    """Gathers records into row groups. The two functions give the bytes of one, and the last."""

    def __init__(self, group: Callable[[list[bytes]], bytes], footer: Callable[[], bytes]) -> None:
        self._group, self._footer = group, footer
        self._held: list[bytes] = []
        self._held_bytes = 0

    def add(self, records: list[bytes]) -> bytes:
        self._held += records
        self._held_bytes += sum(map(len, records))
        return self._take() if self._held_bytes >= _GROUP_BYTES else b""

    def finish(self) -> bytes:
        return (self._take() if self._held else b"") + self._footer()

    def _take(self) -> bytes:
        records, self._held, self._held_bytes = self._held, [], 0
        return self._group(records)


class ArrowWriter:
    """pyarrow's writer, made to hand its bytes over."""

    def __init__(self, schema: Any, compression: str) -> None:
        codec = {"compression": "gzip", "compression_level": 1} if compression == "gzip" else {}
        self._sink = BytesIO()
        self._writer = pyarrow.parquet.ParquetWriter(
            self._sink, schema, use_dictionary=False, write_page_checksum=True, **codec
        )

    def row_group(self, table: Any) -> bytes:
        self._writer.write_table(table)
        return self._take()

    def footer(self) -> bytes:
        self._writer.close()
        return self._take()

    def _take(self) -> bytes:
        data = self._sink.getvalue()
        self._sink.seek(0)  # pyarrow counts the file's offsets by itself
        self._sink.truncate()
        return data


def read_records(
    file: BufferedIOBase,
    rows_at_once: int,
    to_records: Callable[[Any], list[bytes]],
    columns: list[str] | None = None,
) -> Iterator[bytes]:
    try:
        stored = pyarrow.parquet.ParquetFile(
            file, pre_buffer=False, page_checksum_verification=True
        )
        for batch in stored.iter_batches(rows_at_once, columns=columns, use_threads=False):
            yield from to_records(batch)
    except (pyarrow.ArrowException, KeyError, ValueError) as error:
        raise DamagedRecordError(f"cannot be read ({str(error).strip():.200})") from None
