"""Stored records as text, for people to read."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from corpusmill.arrays import IntArray
from corpusmill.batching.decoding import DynamicMasker
from corpusmill.batching.order import damaged, random_states, read_stretches
from corpusmill.batching.shares import between, stretches_of
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.origins import Origin, StoredOrigins
from corpusmill.dataset.stored_tokenizer import stored_library, stored_vocab
from corpusmill.kernel import interpreted
from corpusmill.records.bert_format import own_features
from corpusmill.records.converters import apply_masks
from corpusmill.records.features import IGNORED, LOSS_MASK, MASK_IDS, TEXT, Feature
from corpusmill.storage import Location
from corpusmill.tokens.sources import TOKENIZER
from corpusmill.tokens.special import SpecialIds, is_word_piece
from corpusmill.vocab import COUNTED_VOCAB

Features = dict[Feature, list[int]]  # of one record
Speller = Callable[[list[int], str], str]  # from ids, and the text before them

_ORIGINS_SHOWN = 100


@dataclass(frozen=True)
class Span:
    text: str
    is_special: bool = False
    shown: str | None = None  # what the model sees, where the text is masked
    is_trained: bool = False  # a chat's reply


@dataclass(frozen=True)
class Sample:
    number: int  # in its split, from 0
    shard: str
    spans: list[Span]
    padding: int
    features: dict[str, Any]
    caption: str
    origins: list[Origin] | None = None  # of its articles, if the dataset has them


def origins_text(origins: Sequence[Origin]) -> str:
    """
    >>> origins_text([{"file": "a.jsonl", "line": 7}, {"file": "b.txt", "line": 1}])
    'from a.jsonl:7, b.txt:1'
    """
    shown = ", ".join(f"{each['file']}:{each['line']}" for each in origins[:_ORIGINS_SHOWN])
    more = len(origins) - _ORIGINS_SHOWN
    rest = f" and {more:,} more, which inspect --json lists" if more > 0 else ""
    return f"from {shown}{rest}" if origins else "from no file"


class Sampler:
    def __init__(self, folder: Location, manifest: Manifest, split: str) -> None:
        self._folder, self._manifest, self._split = folder, manifest, split
        self._stretches = stretches_of(manifest.shards_of(split, folder))
        self._masker: DynamicMasker | None = None
        self._text = speller(folder, manifest)
        special = manifest.settings.tokenizer.get("special_ids")
        self._special = SpecialIds(**special) if special else None

    def read(self, start: int, count: int) -> Iterator[Sample]:
        stored = StoredOrigins(self._folder) if self._manifest.has_origins else None
        for stretch in between(self._stretches, start, start + count):
            shard = stretch.shard.name
            origins = stored and iter(stored.of_records(shard, stretch.start, stretch.stop))
            for number, record in read_stretches(self._folder, self._manifest, [stretch], 1):
                make = self._text_sample if self._manifest.is_text else self._token_sample
                sample = make(number, shard, record)
                yield replace(sample, origins=next(origins)) if origins else sample

    def _text_sample(self, number: int, shard: str, record: bytes) -> Sample:
        if not (row := self._manifest.shard_format.decode_one(record)):
            raise damaged(self._folder, f"record {number:,} has no text")
        others = (f", {name} {value!s:.80}" for name, value in row.items() if name != TEXT.name)
        return Sample(number, shard, [Span(row[TEXT.name])], 0, row, "".join(others))

    def _token_sample(self, number: int, shard: str, record: bytes) -> Sample:
        features = self._features(number, record)
        ids, used = features[self._manifest.text_feature], self._used(features)
        shown, labels = ids, [IGNORED] * used
        own = own_features(_as_matrices(features), self._manifest.settings)
        if MASK_IDS in own:
            token_ids = next(iter(own.values()))[0]
            with interpreted():
                masked = apply_masks(token_ids, own[MASK_IDS][0])
            ids, shown, labels = (each.tolist() for each in (token_ids, *masked))
        spans = (
            self._replies(features, used)
            if LOSS_MASK in own
            else self._spans(ids[:used], shown, labels)
        )
        caption = self._caption(features)
        by_name = {feature.name: values for feature, values in features.items()}
        return Sample(number, shard, spans, len(ids) - used, by_name, caption)

    def _used(self, features: Features) -> int:
        """The positions before the padding."""
        for feature, values in features.items():
            if feature.kind in ("attention", "length"):
                return sum(values)
        ids = features[self._manifest.text_feature]
        if self._special and self._manifest.width:
            return int(self._special.lengths(np.array([ids])).item())
        return len(ids)

    def _caption(self, features: Features) -> str:
        """The features that are one number, by name where they have one."""
        manifest = self._manifest
        sources = {str(number): name for number, name in enumerate(manifest.settings.sources)}
        names = {"label": manifest.settings.labels, "source": sources}
        parts = []
        for feature, width in [*manifest.schema.items()][1:]:
            if width == 1:
                value = str(features[feature][0])
                meaning = names.get(feature.kind, {}).get(value, value)
                parts.append(f", {feature.name} {value}" + f" ({meaning})" * (meaning != value))
        return "".join(parts)

    def _features(self, number: int, record: bytes) -> Features:
        manifest = self._manifest
        found, widths = manifest.shard_format.decode_one(record), manifest.features
        if {name: widths.get(name) and len(values) for name, values in found.items()} != widths:
            raise damaged(self._folder, f"record {number:,} lacks the features {widths}")
        features = {feature: found[feature.name] for feature in manifest.schema}
        if not manifest.has_dynamic_masks:
            return features
        self._masker = self._masker or DynamicMasker(self._folder, manifest)
        states = random_states(np.array([number]), self._split, seed=0, epoch=0)
        with interpreted():
            drawn = self._masker(_as_matrices(features), states)
        return features | {MASK_IDS: drawn[0].tolist()}

    def _replies(self, features: Features, used: int) -> list[Span]:
        ids, columns = features[self._manifest.text_feature], range(used)
        return [
            Span(self._text([ids[each] for each in group], ""), is_trained=bool(is_trained))
            for is_trained, group in groupby(columns, features[LOSS_MASK].__getitem__)
        ]

    def _spans(self, token_ids: list[int], input_ids: list[int], labels: list[int]) -> list[Span]:
        framing = (self._special.cls, self._special.sep) if self._special else ()

        def kind(column: int) -> tuple[bool, bool]:
            return token_ids[column] in framing, labels[column] != IGNORED

        spans: list[Span] = []
        for (is_special, is_masked), group in groupby(range(len(token_ids)), kind):
            columns = [*group]
            before = spans[-1].text if spans and not (is_special or spans[-1].is_special) else ""
            text = self._text([token_ids[column] for column in columns], before)
            if is_masked and text[:1] == " " and before:  # the space is not what was masked
                spans[-1], text = Span(before + " ", shown=spans[-1].shown), text[1:]
            shown = self._text([input_ids[each] for each in columns], "") if is_masked else None
            spans.append(Span(text, is_special, shown))
        return spans


def _as_matrices(features: Features) -> dict[Feature, IntArray]:
    return {feature: np.array([values]) for feature, values in features.items()}


def speller(folder: Location, manifest: Manifest) -> Speller:
    """Ids as text, by whichever kind of vocabulary the dataset has."""
    stored = {file.name for file in manifest.files}
    if COUNTED_VOCAB in stored:
        vocab = stored_vocab(folder, manifest)
        return lambda ids, _: vocab.decode(ids)
    if TOKENIZER not in stored:
        return lambda ids, _: " ".join(map(str, ids))
    library = stored_library(folder, manifest)
    if is_word_piece(library):
        return lambda ids, before: _join_pieces([*map(library.id_to_token, ids)], before)
    return lambda ids, _: library.decode(ids, skip_special_tokens=False)


def _join_pieces(tokens: list[str | None], before: str) -> str:
    """The library would put a space after every Chinese character."""
    parts = [before]
    for token in tokens:
        piece = (token or "").removeprefix("##") or token or ""
        if piece == token and _is_narrow_word(parts[-1][-1:]) and _is_narrow_word(piece[:1]):
            parts.append(" ")
        parts.append(piece)
    return "".join(parts[1:])


def _is_narrow_word(character: str) -> bool:
    return character.isalnum() and unicodedata.east_asian_width(character) not in "WF"
