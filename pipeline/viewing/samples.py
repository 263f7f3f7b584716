"""Stored records as text, for people to read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from corpusmill.dataset.manifest import Manifest
from corpusmill.kernel import interpreted
from corpusmill.loaders.decoding import DynamicMasker, random_states
from corpusmill.loaders.order import damaged, read_stretch
from corpusmill.loaders.shares import between, stretches_of
from corpusmill.records.bert_format import from_bert
from corpusmill.records.example_message import parse_example
from corpusmill.storage import Location
from corpusmill.tokens.special import SpecialIds
from pipeline.viewing.spelling import speller


@dataclass(frozen=True)
class Span:
    text: str
    is_special: bool = False
    shown: str | None = None  # what the model sees, where the text is masked


@dataclass(frozen=True)
class Sample:
    number: int  # in its split, from 0
    shard: str
    spans: list[Span]
    padding: int
    features: dict[str, list[int]]
    caption: str


class Sampler:
    def __init__(self, folder: Location, manifest: Manifest, split: str) -> None:
        self._folder, self._manifest, self._split = folder, manifest, split
        self._stretches = stretches_of(manifest.shards_of(split, folder))
        self._masker: DynamicMasker | None = None
        self._text = speller(folder, manifest)
        special = manifest.tokenizer.get("special_ids")
        self._special = SpecialIds(**special) if special else None

    def read(self, start: int, count: int) -> Iterator[Sample]:
        for stretch in between(self._stretches, start, start + count):
            for number, record in read_stretch(self._folder, stretch):
                features = self._features(number, record)
                ids, used = features[self._manifest.text_feature], self._used(features)
                mask_ids = features.get("mask_ids", [0] * used)
                if "masked_lm_ids" in features:
                    own = from_bert({name: np.array([row]) for name, row in features.items()})
                    ids, mask_ids = own["token_ids"][0].tolist(), own["mask_ids"][0].tolist()
                spans = self._spans(ids[:used], mask_ids[:used])
                padding, caption = len(ids) - used, self._caption(features)
                yield Sample(number, stretch.shard.name, spans, padding, features, caption)

    def _used(self, features: dict[str, list[int]]) -> int:
        name = self._manifest.text_feature
        if "mask" in features:
            return sum(features["mask"])
        if self._manifest.is_framed_by_article:
            return features["length"][0]
        if self._special and self._manifest.features[name]:
            return int(self._special.lengths(np.array([features[name]])).item())
        return len(features[name])

    def _caption(self, features: dict[str, list[int]]) -> str:
        """The features that are one number, by name where they have one."""
        manifest = self._manifest
        names = {
            "y": manifest.labels,
            "source": {str(n): s for n, s in enumerate(manifest.sources)},
        }
        parts = []
        for name, width in [*manifest.features.items()][1:]:
            if width == 1:
                value = str(features[name][0])
                meaning = names.get(name, {}).get(value, value)
                parts.append(f", {name} {value}" + f" ({meaning})" * (meaning != value))
        return "".join(parts)

    def _features(self, number: int, record: bytes) -> dict[str, list[int]]:
        features, widths = parse_example(record), self._manifest.features
        if {name: widths.get(name) and len(values) for name, values in features.items()} != widths:
            raise damaged(self._folder, f"record {number:,} lacks the features {widths}")
        if not self._manifest.has_dynamic_masks:
            return features
        self._masker = self._masker or DynamicMasker(self._folder, self._manifest)
        states = random_states(np.array([number]), self._split, seed=0, epoch=0)
        rows = {name: np.array([values]) for name, values in features.items()}
        with interpreted():
            drawn = self._masker(rows, states)
        return features | {"mask_ids": drawn[0].tolist()}

    def _spans(self, token_ids: list[int], mask_ids: list[int]) -> list[Span]:
        framing = (self._special.cls, self._special.sep) if self._special else ()

        def kind(column: int) -> tuple[bool, bool]:
            return token_ids[column] in framing, mask_ids[column] != 0

        spans: list[Span] = []
        for (is_special, is_masked), group in groupby(range(len(token_ids)), kind):
            columns = [*group]
            before = spans[-1].text if spans and not (is_special or spans[-1].is_special) else ""
            text = self._text([token_ids[column] for column in columns], before)
            if is_masked and text[:1] == " " and before:  # the space is not what was masked
                spans[-1], text = Span(before + " ", shown=spans[-1].shown), text[1:]
            shown = self._text([mask_ids[each] - 1 for each in columns], "") if is_masked else None
            spans.append(Span(text, is_special, shown))
        return spans
