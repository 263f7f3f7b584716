"""`corpusmill build classify`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from etils import epy

from corpusmill.batch import TEST, TRAIN, VALIDATION
from corpusmill.errors import UsageError
from corpusmill.flags import check_range, flag, group
from corpusmill.reading.input_file import InputFile, OwnOutput
from corpusmill.reading.options import InputOptions
from corpusmill.records.options import check_sequence_length
from corpusmill.shards.options import OutputOptions
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import LOWER_CASE, GivenVocabulary
from corpusmill.tokens.options import TokenizerOptions
from pipeline.tasks.task import PATHS, Task, input_flag

with epy.lazy_imports():
    from corpusmill import listing
    from corpusmill.reading import input_plan
    from corpusmill.tasks.classify import labels, pickles, records
    from corpusmill.tasks.classify import reader as labelled

_MOST = 10**9  # so that a label less the offset still fits 32 bits


@dataclass(frozen=True, kw_only=True)
class Classify(Task):
    """labelled texts or id sequences, in train, validation and test splits"""

    train: list[str] = input_flag(help=f"{PATHS}; or two pickles, of x and of y")
    valid: list[str] | None = input_flag(None, "the same, for the validation split")
    test: list[str] | None = input_flag(None, "the same, for the test split")
    text_pair_field: str | None = flag(None, "field or column with the second text of a pair")
    label_field: str = flag("label", "field or column with the label")
    label_offset: int = flag(
        0, "taken from each label; 1 makes 1-based labels 0-based", within=(-_MOST, _MOST)
    )
    renumber_labels: bool = flag(False, "number the labels from 0 without gaps, in rising order")
    unlabelled_value: int | None = flag(
        None, "y of a row with no label (default: -1)", within=(-_MOST, _MOST)
    )
    vocab: str | None = flag(
        None, "for text: a tokenizer, or what `corpusmill vocab` wrote", is_path=True
    )
    lower_case: bool | None = flag(None, LOWER_CASE)
    tokens: TokenizerOptions = group(TokenizerOptions)
    special_tokens: bool | None = flag(None, "put text between [CLS] and [SEP] (default: yes)")
    sequence_length: int = flag(1000, "positions in a record")
    pad_id: int | None = flag(
        None, "(default: the vocabulary's, or the largest id plus one)", within=(0, _MOST)
    )

    def check(self) -> None:
        if not self.vocab:
            self.tokens.refuse_any("ids are stored as they are")
        if self.text_pair_field is not None and not (self.vocab and self.text_pair_field.strip()):
            raise UsageError("--text_pair_field needs a field's name, and --vocab.")
        if self.renumber_labels and self.label_offset:
            raise UsageError("--renumber_labels begins at 0 by itself. Leave --label_offset out.")
        if self.vocab and self.special_tokens is not False:
            check_sequence_length(self.sequence_length)
            if self.text_pair_field:  # a token of each, and up to four special ones
                check_range("sequence_length", self.sequence_length, 6)
        check_range("sequence_length", self.sequence_length, 1, 1 << 20)

    def own_steps(self) -> list[Step]:
        vocabulary = GivenVocabulary(self.vocab, self.lower_case, self.tokens)
        if vocabulary.tokenizer:
            vocabulary.tokenizer.require_end_token()
        classes = labels.NumberLabels(
            self.label_offset, self.renumber_labels, self.unlabelled_value
        )
        new_maker = partial(
            records.LabelledRecords,
            length=self.sequence_length,
            pad_id=self.pad_id,
            unlabelled=self.unlabelled_value,
            framed=self.special_tokens is not False,
            pairs=self.text_pair_field is not None,
        )
        make_records = self.records("classify", new_maker, vocabulary, classes)
        return [vocabulary, classes, *self.folding(vocabulary), make_records]

    def plan_input(
        self, reading: InputOptions, writing: OutputOptions, output: OwnOutput
    ) -> input_plan.InputPlan:
        found = {}
        label_files: dict[str, InputFile] = {}
        for split, names in (TRAIN, self.train), (VALIDATION, self.valid), (TEST, self.test):
            if names:
                listed = listing.list_input(names, reading, output, split)
                files, pairs = pickles.pair_pickles(listed.files)
                found[split] = replace(listed, files=files)
                label_files |= pairs
        has_vocab, pair_field = bool(self.vocab), self.text_pair_field
        reader = self.with_fields(
            labelled.LabelledReader(reading, self.label_field, pair_field, has_vocab, label_files)
        )
        input = input_plan.plan_files(found.pop(TRAIN), reader, writing.num_shards)
        for split, others in found.items():
            input = input.followed_by(input_plan.plan_files(others, reader, None), split)
        return input
