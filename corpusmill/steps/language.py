"""--language: keeping the rows in some languages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar

from etils import epy

from corpusmill import extras
from corpusmill.batch import Batch
from corpusmill.dataset.manifest import Manifest
from corpusmill.errors import UsageError
from corpusmill.flags import flag
from corpusmill.steps.step import Step

with epy.lazy_imports():
    import numpy as np

    from corpusmill.curating import languages

_REASON, _SHOWN = "other_language", 8


@dataclass(frozen=True)
class KeepLanguages(Step):
    """Drops the rows in other languages. The rest get `language` and `language_score` as fields."""

    is_slow: ClassVar[bool] = True
    reasons: ClassVar[Sequence[str]] = (_REASON,)
    modules: ClassVar[Sequence[str]] = ("pycld2",)

    language: str | None = flag(None, "keep the articles in these languages, such as zh,en")

    @property
    def fields_written(self) -> Sequence[str]:
        return ("language", "language_score") if self.is_asked_for else ()

    def load(self) -> list[str]:
        extras.require("pycld2", "--language")
        codes = {code.strip().lower() for code in (self.language or "").split(",")}
        for code in sorted(codes - languages.known_languages()):
            is_variant = code.startswith(("zh", "cn", "cmn", "chi"))
            advice = "Pass zh, which covers both scripts" if is_variant else "Pass codes like zh,en"
            raise UsageError(f"--language does not know {code!r}. {advice}.")
        return sorted(codes)

    def contents(self) -> dict[str, Any]:
        return {"languages": self.loaded}

    def prepare(self, wanted: list[str]) -> tuple[list[str], languages.LanguageFinder]:
        return wanted, languages.LanguageFinder()

    def process(self, batch: Batch[Any], prepared: tuple[list[str], Any]) -> Batch[Any]:
        wanted, find = prepared
        found, scores = find(batch.data.as_articles)
        fields = dict(zip(self.fields_written, (found, scores), strict=True))
        batch = batch.holding(batch.data.with_fields(fields)).noting(language=",".join(wanted))
        unwanted = np.array([each not in wanted for each in found], bool)
        unwanted &= batch.judged.lengths > 0
        others = [*compress(found, unwanted)]
        details = [{"language": each} for each in others]
        return batch.dropping(unwanted, _REASON, by=Counter(others), details=details)

    @staticmethod
    def summary(manifest: Manifest) -> Iterator[tuple[str, str]]:
        if others := Counter[str](manifest.dropped.get(_REASON, {}).get("by")):
            told = ", ".join(f"{count:,} {code}" for code, count in others.most_common(_SHOWN))
            more = f", and {len(others) - _SHOWN:,} more languages" * (len(others) > _SHOWN)
            yield "language", f"dropped {told}{more}"
