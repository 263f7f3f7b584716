"""Doing the slow steps once, in a build that reads its input several times.

The first reading keeps each unit's batches in the staging folder, as those steps leave them. They
are encrypted with a key that is only in the job's graph. So whoever can write to the output cannot
make a worker unpickle anything, and a run that is killed leaves no readable personal data.

Any batch that cannot be read back is made again, as after a run is resumed.
"""

import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from isal import isal_zlib

from corpusmill.batch import Batch
from corpusmill.building.running import RunningStep
from corpusmill.building.staging import Staging
from corpusmill.reading.input_plan import Unit
from corpusmill.steps.read import ReadUnits
from corpusmill.storage import Location, create_file, open_file

_SIZE_BYTES, _NONCE_BYTES = 4, 12


@dataclass(frozen=True)
class ReadOnce:
    """Stands for `read` and the `steps` that follow it."""

    read: ReadUnits
    steps: Sequence[RunningStep]
    staging: Staging
    keeps_removals: bool  # which only --save_dropped needs
    is_first: bool = True
    key: bytes = field(default_factory=lambda: AESGCM.generate_key(128), repr=False)

    def again(self) -> "ReadOnce":
        return replace(self, is_first=False)

    def outputs(self, unit: Unit, _: None) -> Iterator[Batch[Any]]:
        made: Iterable[Batch[Any]] = self.read.outputs(unit, None)
        for step in self.steps:
            made = chain.from_iterable(map(step, made))
        if self.is_first:
            yield from self._keeping(made, unit)
            return
        done = 0
        for batch in self._kept(unit):
            yield batch
            if batch.last:
                return
            done += 1
        yield from islice(made, done, None)

    def _path(self, unit: Unit) -> Location:
        return self.staging.folder / f"{unit.index:05}.batches"

    def _keeping(self, batches: Iterable[Batch[Any]], unit: Unit) -> Iterator[Batch[Any]]:
        with self.staging.writing():
            file = create_file(self._path(unit))
        try:
            for number, batch in enumerate(batches):
                ledger = batch.ledger if self.keeps_removals else replace(batch.ledger, removals=[])
                packed = isal_zlib.compress(pickle.dumps(replace(batch, ledger=ledger)), 1)
                nonce = os.urandom(_NONCE_BYTES)
                sealed = AESGCM(self.key).encrypt(nonce, packed, _place(unit, number))
                with self.staging.writing():
                    file.writelines([len(sealed).to_bytes(_SIZE_BYTES), nonce, sealed])
                yield batch
        finally:
            with self.staging.writing():
                file.close()

    def _kept(self, unit: Unit) -> Iterator[Batch[Any]]:
        number = 0
        with suppress(OSError, ValueError, InvalidTag), open_file(self._path(unit)) as file:
            while size := int.from_bytes(file.read(_SIZE_BYTES)):
                nonce, sealed = file.read(_NONCE_BYTES), file.read(size)
                packed = AESGCM(self.key).decrypt(nonce, sealed, _place(unit, number))
                yield pickle.loads(isal_zlib.decompress(packed))
                number += 1


def _place(unit: Unit, number: int) -> bytes:
    return b"%d.%d" % (unit.index, number)
