"""Arrow: the stream that `datasets`' `save_to_disk` writes, or the file that Feather is.

A slice holds the record batches that begin in it.
"""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

from etils import epy

from corpusmill.reading.fields import Wanted
from corpusmill.reading.formats.columnar import Columnar, NumberedRows, columns_for
from corpusmill.reading.source import Source

with epy.lazy_imports():
    import pyarrow
    from pyarrow import ipc

_FILE_MAGIC = b"ARROW1"
_CONTINUATION = b"\xff" * 4


class Arrow(Columnar):
    suffixes = ".arrow", ".arrows", ".feather"
    magic = rb"ARROW1\0\0|\xff{4}..\0\0", "Arrow data. Pass --format arrow."

    def group_starts(self, source: Source) -> list[int]:
        with self.explaining_damage(source):
            reader = _open(source)
            if isinstance(reader, ipc.RecordBatchFileReader):
                return _even_starts(source, reader)
            if any("dictionary<" in str(kind) for kind in reader.schema.types):
                return []  # a later batch needs the dictionaries that came before it
            return [*_message_starts(source.raw)]

    def count_rows(self, source: Source) -> int:
        """It has to read the slice."""
        with self.explaining_damage(source):
            return sum(map(len, _batches(source)))

    def record_batches(self, source: Source, wanted: Wanted) -> Iterator[NumberedRows]:
        with self.explaining_damage(source):
            names = _open(source).schema.names
            columns = columns_for(wanted, names, source)
            for batch in _batches(source, included_fields=[*map(names.index, columns)]):
                _check_offsets(batch)
                first = source.line_count + 1
                source.line_count += len(batch)
                yield first, batch


def _batches(source: Source, **options: Any) -> Iterator[Any]:
    reader = _open(source, **options)
    is_file = isinstance(reader, ipc.RecordBatchFileReader)
    return (_file_batches if is_file else _stream_batches)(source, reader)


def _open(source: Source, **options: Any) -> Any:
    source.raw.seek(0)
    is_file = source.raw.read(len(_FILE_MAGIC)) == _FILE_MAGIC
    source.raw.seek(0)
    open_reader = ipc.open_file if is_file else ipc.open_stream
    return open_reader(source.raw, options=ipc.IpcReadOptions(use_threads=False, **options))


def _even_starts(source: Source, reader: Any) -> list[int]:
    """A file has an index, so any rule that gives each batch one offset will do."""
    count = reader.num_record_batches
    return [source.part.file.size * index // count for index in range(count)]


def _file_batches(source: Source, reader: Any) -> Iterator[Any]:
    for index, start in enumerate(_even_starts(source, reader)):
        if source.part.start <= start < source.part.end:
            yield reader.get_batch(index)


def _stream_batches(source: Source, reader: Any) -> Iterator[Any]:
    """pyarrow would take a stream that stops between batches for whole, and ignore a second."""
    raw, part = source.raw, source.part
    if part.start:
        raw.seek(part.start)  # the reader has read the schema, and no further
    while (position := raw.tell()) < part.end or part.end == part.file.size:
        try:
            yield reader.read_next_batch()
        except StopIteration:
            if raw.tell() == position:
                raise pyarrow.ArrowInvalid("it is cut short before its end mark") from None
            if raw.read(1):
                raise pyarrow.ArrowInvalid("more follows its end mark") from None
            return


def _message_starts(raw: BinaryIO) -> Iterator[int]:
    """From here on. pyarrow cannot pass over a message without fetching all of it."""
    while raw.read(4) == _CONTINUATION and (size := int.from_bytes(raw.read(4), "little")):
        yield raw.tell() - 8
        raw.seek(_body_length(raw.read(min(size, 1 << 24))), 1)


def _body_length(message: bytes) -> int:
    """The fourth field of the FlatBuffers table that heads a message."""
    (table,) = struct.unpack_from("<I", message)
    vtable = table - struct.unpack_from("<i", message, table)[0]
    vtable_size, field = struct.unpack_from("<H8xH", message, vtable)
    return struct.unpack_from("<Q", message, table + field)[0] if field and vtable_size > 10 else 0


def _check_offsets(batch: Any) -> None:
    """A damaged offset would be followed out of its buffer. Bad UTF-8 costs only its own row."""
    for column in batch.columns:
        try:
            column.validate(full=True)
        except pyarrow.ArrowInvalid as error:
            if "Invalid UTF8" not in str(error):
                raise
