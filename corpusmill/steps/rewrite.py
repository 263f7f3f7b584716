"""--normalize and --script: rewriting each text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from etils import epy

from corpusmill.batch import Batch
from corpusmill.flags import changed_fields, flag
from corpusmill.settings import Script
from corpusmill.steps.step import Step

with epy.lazy_imports():
    from importlib import metadata

    from corpusmill import articles
    from corpusmill.curating import filters, normalizing, scripts


@dataclass(frozen=True)
class Rewrite(Step):
    reasons: ClassVar[Sequence[str]] = ("invisible",)

    normalize: bool = flag(False, "NFKC, HTML entities, and characters that the vocabulary lacks")
    script: Script | None = flag(None, "convert Chinese characters with OpenCC")

    @staticmethod
    def among(steps: Sequence[Step]) -> Rewrite | None:
        return next((each for each in reversed(steps) if isinstance(each, Rewrite)), None)

    def contents(self) -> dict[str, Any]:
        return {"version of opencc": metadata.version("opencc")}

    def prepare(self, _: None) -> tuple[normalizing.Normalizer, dict[str, Any]]:
        settings = changed_fields(self) | {"opencc": metadata.version("opencc")}
        return normalizing.Normalizer(), settings

    def process(self, batch: Batch[Any], prepared: tuple[Any, dict[str, Any]]) -> Batch[Any]:
        normalize, settings = prepared
        if self.normalize:
            before, visible = batch.data.parts, filters.visible_characters
            after = normalize(before)
            if (is_emptied := visible(after) == 0).any():
                is_emptied &= visible(before) > 0
            batch = batch.rewriting(after, "articles_normalized", (is_emptied, "invisible"))
        if self.script:
            converted = scripts.in_script(batch.data.parts, self.script)
            batch = batch.rewriting(converted, "articles_converted")
        return batch.noting(**settings)

    def rewritten(self, texts: articles.Articles) -> articles.Articles:
        """What the same texts would look like in a row that has been through this step."""
        texts = normalizing.Normalizer()(texts) if self.normalize else texts
        return scripts.in_script(texts, self.script) if self.script else texts


@dataclass(frozen=True)
class AfterRewriting(Step):
    """A step that compares rows with other texts, and so must know how the rows were rewritten."""

    rewriting: Rewrite | None = field(default=None, kw_only=True)

    def after(self, earlier: Sequence[Step]) -> Self:
        return replace(self, rewriting=Rewrite.among(earlier))
