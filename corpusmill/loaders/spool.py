"""Random access to shards, which have no index and may be gzip or far away.

Their values are copied once into temporary files, which are mapped into memory. The files have no
name, so they vanish however the process ends.
"""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import chain, islice
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import Ragged, offsets_of
from corpusmill.errors import CorpusmillError
from corpusmill.loaders.batches import Request
from corpusmill.loaders.decoding import check_valid
from corpusmill.loaders.order import damaged, read_stretch
from corpusmill.loaders.shares import stretches_of
from corpusmill.records.examples import decode_lists
from corpusmill.storage import reason

_RECORDS_AT_ONCE = 256


class Spool:
    """`limits` names the features to keep, each with a number above all its values."""

    def __init__(self, request: Request, limits: Mapping[str, int]) -> None:
        self._request, self._limits = request, limits
        try:
            with ExitStack() as stack:
                files = {name: stack.enter_context(tempfile.TemporaryFile()) for name in limits}
                self.features = self._copy(files)
        except OSError as error:
            raise CorpusmillError(
                f"{tempfile.gettempdir()}: cannot hold a copy of the tokens ({reason(error)}). Set "
                "TMPDIR to a folder with more room."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A forked worker shares the files. A spawned one makes its own."""
        return Spool, (self._request, self._limits)

    def _copy(self, files: Mapping[str, IO[bytes]]) -> dict[str, Ragged]:
        folder, manifest = self._request.folder, self._request.manifest
        types = {name: np.min_scalar_type(limit - 1) for name, limit in self._limits.items()}
        widths = {name: manifest.features[name] for name in files}
        lengths: dict[str, list[NDArray[Any]]] = {name: [] for name in files}
        stretches = stretches_of(self._request.shards)
        numbered = chain.from_iterable(read_stretch(folder, each) for each in stretches)
        while records := [record for _, record in islice(numbered, _RECORDS_AT_ONCE)]:
            features, valid = decode_lists(records, widths)
            check_valid(folder, valid, widths)
            for name, rows in features.items():
                if rows.values.min() < 0 or rows.values.max() >= self._limits[name]:
                    raise damaged(folder, f"a record's {name} are out of range")
                files[name].write(rows.values.astype(types[name]).tobytes())
                lengths[name].append(rows.lengths.astype(np.int32))
        for file in files.values():
            file.flush()
        return {
            name: Ragged(
                np.asarray(np.memmap(file, types[name], "r")),
                offsets_of(np.concatenate(lengths[name])),
            )
            for name, file in files.items()
        }
