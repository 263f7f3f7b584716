"""The public name of each step. Most take the step's own arguments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ParamSpec

from corpusmill.flags import flags_of
from corpusmill.settings import Compat, Script
from corpusmill.steps import (
    bert_format,
    exclude,
    fold,
    frame,
    hold_out,
    keep_if,
    mask,
    pack,
    pairs,
    paragraphs,
    save_dropped,
    sentences,
    tokenize,
)
from corpusmill.steps.function import ApplyFunction as _ApplyFunction
from corpusmill.steps.function import TextFunction
from corpusmill.steps.rewrite import Rewrite
from corpusmill.steps.step import Step
from corpusmill.steps.text_filters import FilterTexts
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.words.segmenter import Segmenter
from transforms.adapter import Apply, Collection, Transform, running_before
from transforms.read import Paths, path_names

__all__ = [
    "ApplyFunction",
    "CleanArticles",
    "CleanPolicy",
    "CutSentences",
    "Exclude",
    "FoldCharacters",
    "FormatForBert",
    "FrameArticles",
    "GroupArticles",
    "HoldOut",
    "KeepIf",
    "MakePairs",
    "MarkWords",
    "MaskWholeWords",
    "Pack",
    "SaveDropped",
    "Tokenize",
]

Arguments = ParamSpec("Arguments")


def public(
    step: Callable[Arguments, Step], base: type[Apply] = Apply
) -> Callable[Arguments, Apply]:
    """A transform of the step's name. A flag that names several files also takes one, or a Path."""

    def initialize(self: Apply, *arguments: Any, **named: Any) -> None:
        made = step(*arguments, **named)
        named_files = [each for _, each in flags_of(made) if each.metadata["is_path"]]
        lists = [each.name for each in named_files if "list" in str(each.type)]
        paths: Any = {name: path_names(getattr(made, name) or ()) for name in lists}
        base.__init__(self, replace(made, **paths))

    members = {"__init__": initialize, "__doc__": step.__doc__, "__module__": "transforms"}
    return type(step.__name__, (base,), members)


class _Masking(Apply):
    def expand(self, records: Collection) -> Collection:
        """Masks need each record between [CLS] and [SEP], so that is the default of a `Pack`."""
        before = next(running_before(records), None)
        if before and isinstance(step := before.step, pack.Pack) and step.packing != "none":
            before.step = replace(step, framing=step.framing or "record")
        return super().expand(records)


CutSentences = public(sentences.CutSentences)
FormatForBert = public(bert_format.FormatForBert)
FrameArticles = public(frame.FrameArticles)
GroupArticles = public(paragraphs.GroupArticles)
MakePairs = public(pairs.MakePairs)
MarkWords = public(mask.MarkWords, _Masking)
MaskWholeWords = public(mask.MaskWholeWords, _Masking)
Pack = public(pack.Pack)
SaveDropped = public(save_dropped.SaveDropped)


class KeepIf(Apply):
    """Keeps the articles that meet all the conditions. `ReadArticles` must read its `fields`."""

    def __init__(self, *conditions: str) -> None:
        super().__init__(keep_if.KeepIf([*conditions]))


class ApplyFunction(Apply):
    """Calls a function, or the one that "FILE.py:NAME" names, on each article's text."""

    def __init__(self, function: str | TextFunction) -> None:
        if isinstance(function, str):
            super().__init__(_ApplyFunction([function]))
        else:
            super().__init__(_ApplyFunction(), [[function]])


class Exclude(Apply):
    """Drops the articles that have text from the evaluation sets in these files or folders."""

    def __init__(self, paths: Paths) -> None:
        super().__init__(exclude.Exclude(path_names(paths)))


@dataclass(frozen=True, kw_only=True)
class CleanPolicy:
    """How articles are rewritten, and which are dropped."""

    normalize: bool = Rewrite.normalize
    script: Script | None = Rewrite.script
    min_chars: int = FilterTexts.min_chars
    min_chinese_share: float = FilterTexts.min_chinese_share
    max_repetition: float = FilterTexts.max_repetition

    def __post_init__(self) -> None:
        self.steps()

    def steps(self) -> list[Step]:
        rewrite = Rewrite(self.normalize, self.script)
        filters = FilterTexts(self.min_chars, self.min_chinese_share, self.max_repetition)
        return [each for each in (rewrite, filters) if each.is_asked_for]


class CleanArticles(Transform):
    """With a `tokenizer`, `normalize` also does at once what `FoldCharacters` does."""

    def __init__(self, policy: CleanPolicy, tokenizer: Tokenizer | None = None) -> None:
        super().__init__()
        self._policy, self._tokenizer = policy, tokenizer

    def expand(self, articles: Collection) -> Collection:
        for step in self._policy.steps():
            articles |= step.name >> Apply(step)
        if self._policy.normalize and self._tokenizer:
            articles |= FoldCharacters(self._tokenizer, self._policy.script)
        return articles


class HoldOut(Apply):
    """Moves about `fraction` of the articles, chosen by their text, to the validation split."""

    def __init__(self, fraction: float) -> None:
        super().__init__(hold_out.HoldOut(fraction))


class FoldCharacters(Apply):
    """Replaces each character that the tokenizer lacks by a plainer one that it has."""

    def __init__(self, tokenizer: Tokenizer, script: Script | None = None) -> None:
        super().__init__(fold.FoldCharacters(script), [None, tokenizer])


class Tokenize(Apply):
    """Tokenizes paragraphs. Words are the segmenter's, or without one, the tokenizer's own.

    If the text is `segmented`, white space parts them instead.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        segmenter: Segmenter | None = None,
        *,
        compat: Compat | None = None,
        segmented: bool = False,
    ) -> None:
        step = tokenize.Tokenize(compat=compat, uses_jieba=bool(segmenter), segmented=segmented)
        super().__init__(step, [segmenter, tokenizer])
