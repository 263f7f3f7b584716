"""Random access to shards, which have no index and may be gzip or far away.

Their values are copied once into temporary files, which are mapped into memory. The files have no
name, so they vanish however the process ends.
"""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import islice
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import Ragged, offsets_of
from corpusmill.batching.batches import Request
from corpusmill.batching.decoding import stored_lists
from corpusmill.batching.order import damaged, read_stretches
from corpusmill.batching.shares import stretches_of
from corpusmill.errors import CorpusmillError
from corpusmill.records.features import Feature
from corpusmill.storage import reason

_RECORDS_AT_ONCE = 256


class Spool:
    """`limits` names the features to keep, each with a number above all its values."""

    def __init__(self, request: Request, limits: Mapping[Feature, int]) -> None:
        self._request, self._limits = request, limits
        try:
            with ExitStack() as stack:
                files = {
                    feature: stack.enter_context(tempfile.TemporaryFile()) for feature in limits
                }
                self.features = self._copy(files)
        except OSError as error:
            raise CorpusmillError(
                f"{tempfile.gettempdir()}: cannot hold a copy of the tokens ({reason(error)}). Set "
                "TMPDIR to a folder with more room."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A forked worker shares the files. A spawned one makes its own."""
        return Spool, (self._request, self._limits)

    def _copy(self, files: Mapping[Feature, IO[bytes]]) -> dict[Feature, Ragged]:
        folder, manifest = self._request.folder, self._request.manifest
        types = {feature: np.min_scalar_type(limit - 1) for feature, limit in self._limits.items()}
        schema = {feature: manifest.schema[feature] for feature in files}
        lengths: dict[Feature, list[NDArray[Any]]] = {feature: [] for feature in files}
        numbered = read_stretches(folder, manifest, stretches_of(self._request.shards))
        while records := [record for _, record in islice(numbered, _RECORDS_AT_ONCE)]:
            for feature, rows in stored_lists(self._request, records, schema).items():
                if rows.values.min() < 0 or rows.values.max() >= self._limits[feature]:
                    raise damaged(folder, f"a record's {feature.name} are out of range")
                files[feature].write(rows.values.astype(types[feature]).tobytes())
                lengths[feature].append(rows.lengths.astype(np.int32))
        for file in files.values():
            file.flush()
        return {
            feature: Ragged(
                np.asarray(np.memmap(file, types[feature], "r")),
                offsets_of(np.concatenate(lengths[feature])),
            )
            for feature, file in files.items()
        }
