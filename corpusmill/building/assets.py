"""What the launcher stages for the workers, so that the graph need not carry it.

All of it is plain data: whoever can write to the output cannot make a worker run code.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from corpusmill.building.staging import KEPT, Staging
from corpusmill.curating.exclusion import EvaluationSet, sets_from_text, sets_to_text
from corpusmill.curating.options import EarlierDataset
from corpusmill.curating.user_function import FunctionSource
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.input_plan import Unit
from corpusmill.reading.source import Slice
from corpusmill.reuse import reused
from corpusmill.spill import reading_back
from corpusmill.storage import Location, read_bytes, write_atomically
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.tokens.vocabulary import Counted, Vocabulary
from corpusmill.vocab import vocab_from_text, vocab_to_text
from corpusmill.words.segmenter import Segmenter, segmenter_from_text, segmenter_to_text

Value = TypeVar("Value")


@dataclass(frozen=True)
class Staged(Generic[Value]):
    """A value in the staging folder. A step holds this small handle, and its worker loads it."""

    staging: Staging
    name: str
    to_text: Callable[[Value], str]
    from_text: Callable[[str], Value]

    @property
    def path(self) -> Location:
        return self.staging.folder / f"{self.name}{KEPT}"

    def save(self, value: Value) -> None:
        with self.staging.writing():
            write_atomically(self.path, self.to_text(value))

    def read(self) -> str:
        with reading_back(self.path):
            return read_bytes(self.path).decode()

    def load(self) -> Value:
        return self.from_text(self.read())


class Deferred:
    """The function that `make(*arguments)` gives, with each Staged argument loaded.

    It is made at its first call, on the worker. A DoFn's setup would be too early: a runner may
    call that before a prepass has counted the vocabulary.
    """

    def __init__(self, make: Callable[..., Callable[[Any], Any]], *arguments: object) -> None:
        self._make, self._arguments = make, arguments
        self._made: Callable[[Any], Any] | None = None

    def __call__(self, batch: Any) -> Any:
        if self._made is None:
            stored = [each.read() if isinstance(each, Staged) else each for each in self._arguments]
            self._made = reused(self._make, stored, partial(self._make_from, stored))
        return self._made(batch)

    def _make_from(self, stored: Sequence[Any]) -> Callable[[Any], Any]:
        pairs = zip(self._arguments, stored, strict=True)
        return self._make(*[a.from_text(text) if isinstance(a, Staged) else a for a, text in pairs])


@dataclass(frozen=True)
class Criteria:
    """What the flags that drop articles name."""

    functions: Sequence[FunctionSource] = ()
    blocked_words: Sequence[str] = ()
    evaluation_sets: Sequence[EvaluationSet] = ()
    earlier: Sequence[EarlierDataset] = ()


@dataclass(frozen=True)
class Loaded:
    """What a task's flags name, loaded and checked by the launcher."""

    vocabulary: Vocabulary | None = None
    segmenter: Segmenter | None = None
    criteria: Criteria = Criteria()

    @property
    def tokenizer(self) -> Tokenizer | None:
        return self.vocabulary if isinstance(self.vocabulary, Tokenizer) else None

    @property
    def digests(self) -> tuple[Any, ...]:
        return (
            self.vocabulary.settings if self.vocabulary else None,
            self.tokenizer.kept_settings if self.tokenizer else None,
            self.segmenter.user_dict_sha256 if self.segmenter else None,
            hashlib.sha256(repr(self.criteria).encode(errors="surrogatepass")).hexdigest(),
        )


class Assets:
    """All that a run can stage. The launcher saves what it loaded, and a prepass what it finds."""

    def __init__(self, staging: Staging) -> None:
        self.staging = staging
        self.units = Staged[Sequence[Unit]](staging, "units", units_to_text, _UnitsFromText)
        self.segmenter = Staged(staging, "user_words", segmenter_to_text, segmenter_from_text)
        self.vocabulary = Staged(staging, "tokenizer", _vocabulary_to_text, _vocabulary_from_text)
        # The same file, for the tasks that take only a Tokenizer.
        self.tokenizer = Staged(staging, "tokenizer", Tokenizer.to_text, Tokenizer.from_text)
        self.facts = Staged[Any](staging, "facts", json.dumps, json.loads)  # about all the input
        self.blocked_words = Staged[Sequence[str]](staging, "blocklist", json.dumps, json.loads)
        self.evaluation_sets = Staged(staging, "exclude", sets_to_text, sets_from_text)

    def save(self, units: Sequence[Unit], loaded: Loaded) -> None:
        self.units.save(units)
        if loaded.segmenter:
            self.segmenter.save(loaded.segmenter)
        if loaded.vocabulary:
            self.vocabulary.save(loaded.vocabulary)
        if words := loaded.criteria.blocked_words:
            self.blocked_words.save(words)
        if sets := loaded.criteria.evaluation_sets:
            self.evaluation_sets.save(sets)


def units_to_text(units: Sequence[Unit]) -> str:
    rows = (
        (unit.split, [(*file, start, end) for file, start, end in unit.slices]) for unit in units
    )
    return "\n".join(map(json.dumps, rows))


class _UnitsFromText(Sequence[Unit]):
    """Each is parsed when it is asked for, since a worker needs only its own."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: Any) -> Any:
        split, rows = json.loads(self._lines[index])
        return Unit(index, tuple(Slice(InputFile(*row[:-2]), *row[-2:]) for row in rows), split)


def _vocabulary_to_text(vocabulary: Vocabulary) -> str:
    if isinstance(vocabulary, Counted):
        return vocab_to_text(vocabulary.vocab)
    return vocabulary.to_text()


def _vocabulary_from_text(text: str) -> Vocabulary:
    return Counted(vocab_from_text(text)) if text.startswith("{") else Tokenizer.from_text(text)
