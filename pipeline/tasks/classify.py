"""`corpusmill build classify`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from corpusmill.batch import TEST, TRAIN, VALIDATION
from corpusmill.errors import UsageError
from corpusmill.reading.fields import same_name
from corpusmill.settings import (
    REQUIRED,
    InputOptions,
    OutputOptions,
    SpecialTokenOptions,
    check_range,
    check_sequence_length,
    flag,
)
from pipeline.tasks.task import LOWER_CASE, PATHS, Task

if TYPE_CHECKING:
    from corpusmill.dataset.briefing import Briefing
    from corpusmill.dataset.staging import Staging
    from corpusmill.reading.input_file import InputFile
    from corpusmill.reading.plan import Plan
    from corpusmill.storage import Location

_MOST = 10**9  # so that a label less the offset still fits 32 bits


@dataclass(frozen=True, kw_only=True)
class Classify(SpecialTokenOptions, Task):
    """labelled texts or id sequences, in train, validation and test splits"""

    train: list[str] = flag(REQUIRED, f"{PATHS}; or two pickles, of x and of y", is_path=True)
    valid: list[str] | None = flag(None, "the same, for the validation split", is_path=True)
    test: list[str] | None = flag(None, "the same, for the test split", is_path=True)
    columns: str | None = flag(None, "names for a table that has no header, such as text,label")
    label_field: str = flag("label", "field or column with the label")
    label_offset: int = flag(0, "taken from each label; 1 makes 1-based labels 0-based")
    unlabelled_value: int | None = flag(None, "y of a row with no label (default: -1)")
    vocab: str | None = flag(
        None, "for text: a tokenizer, or what `corpusmill vocab` wrote", is_path=True
    )
    lower_case: bool | None = flag(None, LOWER_CASE)
    special_tokens: bool | None = flag(None, "put text between [CLS] and [SEP] (default: yes)")
    sequence_length: int = flag(1000, "positions in a record")
    pad_id: int | None = flag(None, "(default: the vocabulary's, or the largest id plus one)")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.vocab:
            self.refuse_any("ids are stored as they are")
        if self.vocab and self.special_tokens is not False:
            check_sequence_length(self.sequence_length)
        check_range("sequence_length", self.sequence_length, 1, 1 << 20)
        check_range("pad_id", self.pad_id or 0, 0, _MOST)
        check_range("label_offset", self.label_offset, -_MOST, _MOST)
        check_range("unlabelled_value", self.unlabelled_value or 0, -_MOST, _MOST)

    @property
    def _splits(self) -> dict[str, list[str]]:
        splits = {TRAIN: self.train, VALIDATION: self.valid, TEST: self.test}
        return {split: names for split, names in splits.items() if names}

    @property
    def inputs(self) -> list[str]:
        return [name for names in self._splits.values() for name in names]

    def plan(self, reading: InputOptions, writing: OutputOptions, output: Location) -> Plan:
        from corpusmill.reading.files import find_files
        from corpusmill.reading.labelled_reader import LabelledReader
        from corpusmill.reading.pickles import pair_pickles
        from corpusmill.reading.plan import plan_files

        columns = [name.strip() for name in self.columns.split(",")] if self.columns else None
        for field in reading.fields:
            if columns and not any(same_name(name, field) for name in columns):
                raise UsageError(f'--columns names no "{field}". Add it, or pass --text_field.')
        found = {}
        label_files: dict[str, InputFile] = {}
        for split, names in self._splits.items():
            files, skipped = find_files(names, output)
            files, pairs = pair_pickles(files)
            found[split] = files, skipped
            label_files |= pairs
        reader = LabelledReader(reading, self.label_field, columns, bool(self.vocab), label_files)
        plan = plan_files(*found.pop(TRAIN), reader, writing.num_shards)
        for split, others in found.items():
            plan = plan.followed_by(plan_files(*others, reader, None), split)
        return plan

    def briefing(self) -> Briefing:
        from corpusmill.dataset.briefing import Briefing
        from corpusmill.tokens.tokenizer import Tokenizer
        from corpusmill.tokens.vocabulary import load_vocabulary

        if not self.vocab:
            return Briefing()
        vocabulary = load_vocabulary(self.vocab, self.lower_case, self)
        if isinstance(vocabulary, Tokenizer):
            vocabulary.require_end_token()
        return Briefing(vocabulary)

    def surveys(self, staging: Staging) -> list[Any]:
        from corpusmill.dataset.briefing import staged_facts
        from corpusmill.records.classes import add_census, facts_of, take_census
        from transforms.survey import Survey

        conclude = partial(
            facts_of, label_offset=self.label_offset, unlabelled=self.unlabelled_value
        )
        target = staged_facts(staging)
        return [Survey(staging, target, look=take_census, add=add_census, conclude=conclude)]

    def records(self, rows: Any, staging: Staging) -> Any:
        from corpusmill.dataset.briefing import staged_facts, staged_vocabulary
        from corpusmill.records.labelled import LabelledRecords
        from transforms.make_records import MakeRecords

        def load() -> LabelledRecords:
            return LabelledRecords(
                staged_vocabulary(staging).load() if self.vocab else None,
                staged_facts(staging).load(),
                length=self.sequence_length,
                pad_id=self.pad_id,
                unlabelled=self.unlabelled_value,
                framed=self.special_tokens is not False,
            )

        return rows | MakeRecords(load, task="classify", **self.settings)
