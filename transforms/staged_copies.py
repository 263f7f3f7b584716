"""De-duplication in the command, where the findings are staged so that a run can be resumed."""

from contextlib import suppress
from dataclasses import replace

import apache_beam as beam
from apache_beam.transforms.combiners import Count

from corpusmill.batch import Batch
from corpusmill.curating.copies import Parcel
from corpusmill.dataset.staging import KEPT, Staging
from corpusmill.storage import Location, read_bytes, write_atomically
from corpusmill.text.articles import Articles
from transforms.step import Collection, Transform


class StageCopies(Transform):
    """What `FindCopies` gives in. One element out, once all of it is staged."""

    def __init__(self, staging: Staging) -> None:
        super().__init__()
        self._staging = staging

    def expand(self, copies: Collection) -> Collection:
        return copies | beam.Map(_stage, self._staging) | Count.Globally()


class LoadCopies(Transform):
    """Gives each unit's first batch its `copies`."""

    def __init__(self, staging: Staging) -> None:
        super().__init__()
        self._staging = staging

    def expand(self, articles: Collection) -> Collection:
        return articles | beam.Map(_load, self._staging)


def _path(staging: Staging, unit: int) -> Location:
    return staging.folder / f"{unit:05}.copies{KEPT}"


def _stage(copies: Parcel, staging: Staging) -> None:
    if staging.is_open():
        with staging.writing():
            write_atomically(_path(staging, copies[0]), copies[1].hex())


def _load(batch: Batch[Articles], staging: Staging) -> Batch[Articles]:
    if batch.first:
        with staging.writing(), suppress(FileNotFoundError):  # a unit with no copies has no file
            return replace(
                batch, copies=bytes.fromhex(read_bytes(_path(staging, batch.unit)).decode())
            )
    return batch
