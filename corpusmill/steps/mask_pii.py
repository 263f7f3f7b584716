"""--mask_pii: replacing personal data, in the rows and in all that a build quotes of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from etils import epy

from corpusmill.batch import SAMPLE_CHARACTERS, Batch, Ledger, Removal
from corpusmill.dataset.manifest import Manifest
from corpusmill.errors import censor_messages
from corpusmill.flags import flag
from corpusmill.steps.step import Step

with epy.lazy_imports():
    import numpy as np

    from corpusmill import arrays, articles, histograms
    from corpusmill.curating import personal_data

_FEWEST_DIGITS, _WIDEST_SPAN = 11, 18  # of a mobile number, with its gaps
_ZERO, _WIDE_ZERO, _AT, _WIDE_AT, _PERCENT, _FOUR = map(ord, "0０@＠%4")


@dataclass(frozen=True)
class MaskPii(Step):
    """Puts [EMAIL], [PHONE], [ID] and [CARD] in place of personal data."""

    mask_pii: bool = flag(False, "replace e-mail addresses, and mobile, ID and bank card numbers")

    def check(self) -> None:
        if self.mask_pii:
            censor_messages(personal_data.masked)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.check()  # since a worker's errors go to the cluster's logs

    def process(self, batch: Batch[Any], _: None) -> Batch[Any]:
        counts: Counter[str] = Counter()
        batch = replace(batch, ledger=_masked_ledger(batch.ledger)).noting(mask_pii=True)
        parts = _masked_texts(batch.data.parts, counts)
        if counts:
            batch = batch.rewriting(parts, "articles_masked")
        fields = {
            name: [_masked_value(value, counts) for value in values]
            for name, values in batch.data.origins.fields.items()
        }
        data = batch.data.with_fields(fields) if fields else batch.data
        return batch.holding(data, {f"masked_{kind}s": count for kind, count in counts.items()})

    @staticmethod
    def summary(manifest: Manifest) -> Iterator[tuple[str, str]]:
        if manifest.settings.mask_pii:
            counts = ((k, manifest.counts.get(f"masked_{k}s", 0)) for k in personal_data.KINDS)
            yield "personal", ", ".join(f"{count:,} [{kind.upper()}]" for kind, count in counts)


def _masked_texts(texts: articles.Articles, counts: Counter[str] | None) -> articles.Articles:
    """Only those with an at sign, or many digits close together, are searched."""
    codes = texts.codes
    digits = np.flatnonzero((codes - _ZERO < 10) | (codes - _WIDE_ZERO < 10))
    firsts, lasts = digits[: 1 - _FEWEST_DIGITS], digits[_FEWEST_DIGITS - 1 :]
    places = [
        firsts[lasts - firsts < _WIDEST_SPAN],
        np.flatnonzero((codes == _AT) | (codes == _WIDE_AT)),
        np.flatnonzero((codes[:-1] == _PERCENT) & (codes[1:] == _FOUR)),
    ]
    suspects = arrays.distinct(texts.offsets.searchsorted(np.concatenate(places), "right") - 1)
    if not len(suspects):
        return texts
    each = texts.texts()
    for row in suspects.tolist():
        each[row] = personal_data.masked(each[row], counts)
    return replace(articles.Articles.from_texts(each), origins=texts.origins)


def _masked_value(value: Any, counts: Counter[str] | None) -> Any:
    """Numbers stay, since a column must keep its type, and most are ids or times."""
    if isinstance(value, str):
        return personal_data.masked(value, counts)
    if isinstance(value, dict):
        return {_masked_value(k, counts): _masked_value(v, counts) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_masked_value(each, counts) for each in value)
    return value


def _masked_ledger(ledger: Ledger) -> Ledger:
    """A reject's excerpt goes, since damage and escapes would hide what is in it."""
    tallies = dict(ledger.histograms)
    if histograms.REPEATED_LINES in tallies:
        examples: Counter[str] = Counter()
        for line, count in tallies[histograms.REPEATED_LINES].items():
            examples[_masked_sample(line)] += count
        tallies[histograms.REPEATED_LINES] = examples
    return replace(
        ledger,
        histograms=tallies,
        rejects=[
            replace(each, message=personal_data.masked(each.message), excerpt="")
            for each in ledger.rejects
        ],
        dropped={
            reason: each | {"samples": [*map(_masked_sample, each["samples"])]}
            for reason, each in ledger.dropped.items()
        },
        removals=[
            Removal(reason, _masked_texts(gone, None), [*map(_masked_details, details)])
            for reason, gone, details in ledger.removals
        ],
    )


def _masked_sample(text: str) -> str:
    return personal_data.masked_excerpt(text, is_cut=len(text) >= SAMPLE_CHARACTERS)


def _masked_details(details: Any) -> Any:
    return (
        details | {"word": personal_data.masked(details["word"])} if "word" in details else details
    )
