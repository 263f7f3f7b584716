"""The hidden folder in which a dataset is built, and from which an interrupted run goes on.

DIR/.corpusmill-staging/
    launch                          names the one launch that may write here
    owned.json                      files in DIR that are ours though no manifest lists them
    RUN/                            named for the build's identity
        launch                      in place of the one above, for a user's own pipeline
        *.keep                      each step's value, such as the tokenizer
        00012.ATTEMPT.train.3.0     a shard; attempts at one unit never share a name
        00012.receipt               written last: the unit is finished
        STEP/, shuffle/             the spills of a step's prepass, and of --shuffle global
        progress/READING.00012      bytes of input read so far, for each unit that has begun
        progress/*.claimed          by a worker of the local runner
        manifest.json, moves.json   written when publishing begins
"""

import uuid
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from corpusmill import storage
from corpusmill.building.receipts import Receipt
from corpusmill.concurrency import in_parallel
from corpusmill.dataset.names import MANIFEST, STAGING
from corpusmill.errors import CorpusmillError
from corpusmill.storage import Location

LAUNCH = "launch"
KEPT = ".keep"  # ends the name of a file that belongs to no unit, and that a resumed run keeps
SHARING_ADVICE = (
    "Every worker must see the same folder as the launcher: use a file system that is mounted at "
    "one path on all of them, or an s3:// or gs:// URL."
)

_RECEIPT = ".receipt"


@dataclass(frozen=True)
class Staging:
    output: Location
    run: str
    launch: str = field(default_factory=lambda: uuid.uuid4().hex)
    # A user's own pipeline. It may never run, so it leaves other builds' work and launch alone.
    is_guest: bool = False
    # Only for a recipe's source: a folder, and what to write there under the dataset's identity.
    source_note: tuple[Location, str] | None = None

    @property
    def root(self) -> Location:
        return self.output / STAGING

    @property
    def folder(self) -> Location:
        return self.root / self.run

    @property
    def launch_path(self) -> Location:
        return (self.folder if self.is_guest else self.root) / LAUNCH

    @property
    def moves_path(self) -> Location:
        """Holds the staged name of each file of the new dataset."""
        return self.folder / "moves.json"

    @property
    def progress_folder(self) -> Location:
        return self.folder / "progress"

    @property
    def progress_seconds(self) -> float:
        """Between two updates of a unit's progress. Stores limit the writes to one object."""
        return 0.1 if isinstance(self.output, Path) else 5.0

    def reading_done_path(self, reading: str) -> Location:
        """It is there once all that the reading's prepasses found has been staged."""
        return self.folder / f"{reading}.done{KEPT}"

    def receipt_path(self, unit: int) -> Location:
        return self.folder / f"{unit:05}{_RECEIPT}"

    def progress_path(self, reading: str, unit: int) -> Location:
        return self.progress_folder / f"{reading}.{unit:05}"

    def writing(self) -> AbstractContextManager[None]:
        return storage.explaining_writes(self.output)

    def begin(self) -> None:
        """Let this launch's workers write. An earlier launch's then no longer may."""
        with self.writing():
            storage.make_folder(self.folder)
            storage.write_atomically(self.launch_path, self.launch)

    def current_launch(self) -> str | None:
        try:
            return storage.read_bytes(self.launch_path).decode()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def has_no_launch(self) -> bool:
        return self.current_launch() is None

    def is_open(self) -> bool:
        """For workers: False in a retry that comes after publishing. Raises if it is not ours."""
        with self.writing():
            launch = self.current_launch()
            if launch is None and not storage.exists(self.output / MANIFEST):
                raise CorpusmillError(
                    f"{self.output}: a worker does not share this --output. {SHARING_ADVICE}"
                )
        if launch not in (None, self.launch):
            raise CorpusmillError(
                f"{self.output}: a later build has taken over this --output, or a worker does not "
                f"share it. {SHARING_ADVICE}"
            )
        return launch is not None

    def clear_late_files(self) -> None:
        """For a worker that was cut off, and went on after others had published the dataset."""
        if self.has_no_launch():
            storage.delete_folder(self.folder, only_if=self.has_no_launch)

    def claim(self, reading: str, unit: int) -> bool:
        """In a local folder: whether this worker is the first to ask for the unit."""
        with self.writing():
            try:
                Path(f"{self.progress_path(reading, unit)}.claimed").touch(exist_ok=False)
            except FileExistsError:
                return False
        return True

    def finished_units(self) -> set[int]:
        with self.writing():
            names = storage.entries(self.folder)
        return {int(name.removesuffix(_RECEIPT)) for name in names if name.endswith(_RECEIPT)}

    def receipts(self, units: Iterable[int] | None = None) -> list[Receipt]:
        """Those that these units, or any, have left."""
        units = sorted(self.finished_units()) if units is None else units
        return [*filter(None, in_parallel(self._receipt, units))]

    def _receipt(self, unit: int) -> Receipt | None:
        try:
            return Receipt.from_json(storage.read_bytes(self.receipt_path(unit)))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):  # emptied by a power cut, or another release's: done again
            return None
