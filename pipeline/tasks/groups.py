"""The groups of flags that several tasks hold, each with the steps that its flags ask for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from operator import iadd
from typing import TYPE_CHECKING, Any

from etils import epy

from corpusmill.curating.options import check_validation_fraction
from corpusmill.errors import warn
from corpusmill.flags import check_range, flag, group
from corpusmill.records.options import check_packing, check_sequence_length
from corpusmill.reuse import reused
from corpusmill.settings import Compat, Packing
from corpusmill.tokens.options import SpecialTokenOptions

with epy.lazy_imports():
    from corpusmill.tokens import loading, vocabulary
    from pipeline.stages import prepass

if TYPE_CHECKING:
    from corpusmill.building.assets import Assets
    from corpusmill.tokens.tokenizer import Tokenizer
    from transforms.step import Transform

LOWER_CASE = "lower-case (default: if the vocabulary has no capitals)"


@dataclass(frozen=True, kw_only=True)
class Tokenizing:
    """A pretrained model's tokenizer, or else one like BERT's that is counted from the input."""

    vocab: str | None = flag(
        None,
        "vocab.txt, tokenizer.json or Hugging Face name (default: count one from the input)",
        is_path=True,
    )
    lower_case: bool | None = flag(None, LOWER_CASE)
    tokens: SpecialTokenOptions = group(SpecialTokenOptions)

    def __post_init__(self) -> None:
        if self.vocab is None:
            self.tokens.refuse_any("a vocabulary that is counted has BERT's special tokens")

    def load(self, *, for_masks: bool = False, compat: Compat | None = None) -> Tokenizer | None:
        """None if it is still to be counted."""
        if (vocab := self.vocab) is None:
            return None
        load = partial(self._load, vocab, for_masks, compat)
        return reused(Tokenizing, (self, for_masks, compat), load)

    def _load(self, vocab: str, for_masks: bool, compat: Compat | None) -> Tokenizer:
        lower_case = True if compat and self.lower_case is None else self.lower_case
        tokenizer = loading.read_tokenizer(vocab, lower_case, self.tokens)
        tokenizer.require_end_token()
        if for_masks:
            tokenizer.require_mask_id()
        if compat:
            tokenizer.require_word_piece()
        return tokenizer

    def steps(self, assets: Assets) -> list[Transform]:
        if self.vocab is not None:
            return []
        warn(
            "no --vocab, so one is counted from the input and saved with the dataset. It fits "
            "no published checkpoint: train from scratch, or pass that checkpoint's --vocab."
        )
        lower_case = self.lower_case is not False
        count = vocabulary.count_characters
        conclude = partial(vocabulary.character_tokenizer, lower_case=lower_case)
        return [prepass.CountFirst(assets.tokenizer, count=count, add=iadd, conclude=conclude)]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How articles become pretraining records."""

    sequence_length: int = flag(512, "positions in a record")
    articles_per_paragraph: int = flag(10, "consecutive articles that are packed together")
    validation_fraction: float = flag(0.0, "share of the articles to hold out for validation")
    packing: Packing | None = flag(
        None,
        "greedy: whole sentences in order; dense: best fit; stream (gpt): fill every record; none "
        "(gpt): one article a record (default: stream if framed by article, and otherwise greedy)",
    )
    compat: Compat | None = flag(None, "give the records of bert4keras's pretraining script")

    def __post_init__(self) -> None:
        check_packing(self.packing, unilm=False, compat=self.compat)
        check_sequence_length(self.sequence_length)
        check_range("articles_per_paragraph", self.articles_per_paragraph, 1)
        check_validation_fraction(self.validation_fraction)

    @property
    def record_shape(self) -> dict[str, Any]:
        """Dense records have a feature more. The other packings give the same kind."""
        packing = "dense" if self.packing == "dense" else "not dense"
        return {"sequence_length": self.sequence_length, "packing": packing}
