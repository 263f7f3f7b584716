"""Conversations to records, with an account of every reply."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from corpusmill import histograms
from corpusmill.batch import Batch, Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import FieldError
from corpusmill.records.features import LENGTH, Table
from corpusmill.records.packing import POSITIONS_PER_BATCH
from corpusmill.rows import Rows
from corpusmill.steps.step import Step
from corpusmill.tasks.chat.model import ChatModel, as_saved
from corpusmill.tasks.chat.packing import Sample, SamplePacker, table_of
from corpusmill.tasks.chat.samples import Findings, SampleMaker
from corpusmill.tasks.chat.template import Template
from corpusmill.tasks.chat.turns import TurnFinder
from corpusmill.tokens.tokenizer import Tokenizer

_EXCERPT = 200


@dataclass
class _Tools:
    """One thread's."""

    find_turns: TurnFinder
    maker: SampleMaker
    tokenizer: Tokenizer
    settings: Mapping[str, Any]
    packers: dict[str, SamplePacker]  # by split


@dataclass(frozen=True, kw_only=True)
class ChatRecords(Step):
    """It `needs` the tokenizer and the chat model."""

    keeps_state: ClassVar[bool] = True

    sequence_length: int
    packing: str
    train_on: str
    no_split: bool

    def prepare(self, _: None, tokenizer: Tokenizer, model: ChatModel) -> _Tools:
        for_text, splits = Tokenizer.from_text(model.with_stand_ins), not self.no_split
        maker = SampleMaker(for_text, model.controls, self.sequence_length, splits=splits)
        template, only_last = (
            Template(model.name, model.sources, model.tokens),
            self.train_on == "last",
        )
        find_turns = TurnFinder(template, maker.controls, only_last=only_last, splits=splits)
        flags = {
            name: value for name, value in vars(self).items() if name not in ("needs", "loaded")
        }
        settings = {
            "task": "chat",
            "framing": "article",
            **flags,
            **model.facts,
            **tokenizer.settings,
        }
        return _Tools(find_turns, maker, as_saved(tokenizer, model), settings, {})

    def outputs(self, batch: Batch[Rows], tools: _Tools) -> Iterator[Batch[Table]]:
        if batch.first:
            tools.packers.clear()
        batch, samples = _samples_of(batch.noting(**tools.settings), tools)
        tools.packers.setdefault(batch.split, SamplePacker(self.sequence_length))
        for child, (split, table) in batch.children(self._tables(batch, samples, tools)):
            used = np.asarray(table.features[LENGTH])[:, 0]
            padding = len(table) * self.sequence_length - int(used.sum())
            part = replace(child, split=split).holding(
                table, {"records_per_pass": len(table), "padding": padding}
            )
            fill = histograms.by_fill(used.astype(np.int64), self.sequence_length)
            yield part.with_histograms({histograms.RECORD_FILL: fill})

    def _tables(
        self, batch: Batch[Any], samples: list[Sample], tools: _Tools
    ) -> Iterator[tuple[str, Table]]:
        """At least one, which may be empty."""
        step = POSITIONS_PER_BATCH // self.sequence_length + 1
        for split in [*tools.packers] if batch.last else [batch.split]:
            own = samples if split == batch.split else []
            records = [[each] for each in own]
            if self.packing == "dense":
                records = tools.packers[split].pack(own, last=batch.last)
            for first in range(0, len(records) or 1, step):
                yield (
                    split,
                    table_of(records[first : first + step], self.sequence_length, tools.tokenizer),
                )


def _samples_of(batch: Batch[Rows], tools: _Tools) -> tuple[Batch[Rows], list[Sample]]:
    rows, maker, rejects, found = batch.data, tools.maker, [], list[Findings | None]()
    counts: Counter[str] = Counter()
    for number, row in enumerate(rows.rows):
        (conversation, texts), left_out = row.value, Counter[str]()
        conversation = conversation if row.texts == texts else conversation.with_texts(row.texts)
        found.append(findings := Findings())
        try:
            maker.add(tools.find_turns(conversation, left_out), findings)
        except FieldError as error:
            excerpt = "" if batch.settings.mask_pii else row.texts[row.preamble][:_EXCERPT]
            rejects.append(Reject(row.file, row.line, error.reason, str(error), excerpt))
            found[-1] = None
        except InputError as error:
            raise InputError(f"{batch.place_of(number)}{error}") from None
        else:
            counts.update(left_out or None)
    maker.flush()

    places = zip(rows.files, (row.line for row in rows.rows), strict=True)
    samples = [
        Sample(sum(map(len, parts)), parts, place)
        for each, place in zip(found, places, strict=True)
        for parts in (each.samples if each else ())
    ]
    accepted = [each for each in found if each]
    sizes = np.array([size for each in accepted for size in each.sizes], np.int64)
    counts += _counts(accepted, samples, int(sizes.sum())) + maker.counts
    tallies = {histograms.SAMPLE_TOKENS: histograms.rounded_up(sizes)}
    tallies[histograms.UNKNOWN_CHARACTERS] = maker.unknown_characters
    maker.counts, maker.unknown_characters = Counter(), Counter()
    is_too_long = np.array([bool(each and not each.samples) for each in found], bool)
    batch = batch.rejecting(rejects).dropping(is_too_long, "no_reply_fits")
    return batch.counting(counts).with_histograms(tallies), samples


def _counts(found: list[Findings], samples: list[Sample], tokens: int) -> Counter[str]:
    replies = [reply for each in samples for reply in each.parts[1::2]]
    return Counter(
        tokens=tokens,
        tokens_truncated=tokens - sum(each.size for each in samples),
        trained_tokens=sum(map(len, replies)),
        replies=len(replies),
        replies_too_long=sum(each.replies for each in found) - len(replies),
        replies_differing=sum(each.differing for each in found),
        samples=len(samples),
        samples_shortened=sum(each.shortened for each in found),
        samples_dropped=sum(len(each.sizes) for each in found) - len(samples),
        conversations_split=sum(len(each.sizes) > 1 for each in found),
    )
