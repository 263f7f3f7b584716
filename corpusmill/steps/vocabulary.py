"""The steps whose value is a vocabulary: one that the user names, or one counted from the input."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

from etils import epy

from corpusmill.errors import UsageError, warn
from corpusmill.flags import check_range, flag, group
from corpusmill.settings import TokenKind
from corpusmill.steps.step import Prepass, Scratch, Step
from corpusmill.tokens.options import TokenizerOptions

with epy.lazy_imports():
    from corpusmill import vocab as vocabs
    from corpusmill.tokens import loading, vocabulary
    from corpusmill.tokens import tokenizer as tokenizers

LOWER_CASE = "lower-case (default: if the vocabulary has no capitals)"


@dataclass(frozen=True)
class VocabularyStep(Step):
    @property
    def tokenizer(self) -> tokenizers.Tokenizer | None:
        """None if there is none yet, or if the vocabulary is of the kind that `vocab` counts."""
        return self.loaded if isinstance(self.loaded, tokenizers.Tokenizer) else None

    @property
    def is_counted(self) -> bool:
        return False

    def contents(self) -> dict[str, Any]:
        kept = self.tokenizer and self.tokenizer.kept_settings
        return {"tokenizer": self.loaded and self.loaded.settings, "tokenizer's settings": kept}

    @staticmethod
    def to_text(value: vocabulary.Vocabulary) -> str:
        if isinstance(value, vocabulary.Counted):
            return vocabs.vocab_to_text(value.vocab)
        return value.to_text()

    @staticmethod
    def from_text(text: str) -> vocabulary.Vocabulary:
        if text.startswith("{"):
            return vocabulary.Counted(vocabs.vocab_from_text(text))
        return tokenizers.Tokenizer.from_text(text)

    def unknown_from_sample(self, *, is_whole: bool) -> str | None:
        if is_whole or not self.is_counted:
            return None
        return "the vocabulary that would be counted. The figures are for that of the sample."


@dataclass(frozen=True, kw_only=True)
class Tokenizing(VocabularyStep):
    """A pretrained model's tokenizer, or else one like BERT's that is counted from the input."""

    vocab: str | None = flag(
        None,
        "a tokenizer's file, folder or Hugging Face name (default: count one from the input)",
        is_path=True,
    )
    lower_case: bool | None = flag(None, LOWER_CASE)
    tokens: TokenizerOptions = group(TokenizerOptions)
    for_masks: bool = False

    def check(self) -> None:
        if self.is_counted:
            self.tokens.refuse_any("a vocabulary that is counted has BERT's special tokens")

    @property
    def is_counted(self) -> bool:
        return self.vocab is None

    def load(self) -> tokenizers.Tokenizer | None:
        if self.vocab is None:
            return None
        found = loading.read_tokenizer(self.vocab, self.lower_case, self.tokens)
        found.require_end_token()
        if self.for_masks:
            found.require_mask_id()
        return found

    def prepass(self, scratch: Scratch) -> Prepass | None:
        if not self.is_counted:
            return None
        warn(
            "no --vocab, so one is counted from the input and saved with the dataset. It fits "
            "no published checkpoint: train from scratch, or pass that checkpoint's --vocab."
        )
        conclude = partial(vocabulary.character_tokenizer, lower_case=self.lower_case is not False)
        return Prepass(vocabulary.count_characters, conclude)


@dataclass(frozen=True)
class GivenVocabulary(VocabularyStep):
    """A tokenizer, or what `corpusmill vocab` wrote."""

    vocab: str | None
    lower_case: bool | None
    tokens: TokenizerOptions = group(TokenizerOptions)
    token: TokenKind | None = None  # that it must have

    def load(self) -> vocabulary.Vocabulary | None:
        if not self.vocab:
            return None
        given = vocabulary.load_vocabulary(self.vocab, self.lower_case, self.tokens)
        if self.token not in (None, given.settings.get("token")):
            raise UsageError(f"{self.vocab} has no {self.token} tokens. Leave --token out.")
        return given


@dataclass(frozen=True, kw_only=True)
class CountTokens(VocabularyStep):
    """A vocabulary of the input's commonest characters or words."""

    token: TokenKind | None = flag(
        None, "characters, jieba's words or spaced words (default: char)"
    )
    min_freq: int = flag(1, "keep the tokens that appear at least this often", within=(0,))
    max_size: int | None = flag(None, "most tokens, with <unk> and the reserved ones")
    reserved_tokens: list[str] | None = flag(None, "tokens to put after <unk>, such as '<pad>'")

    def check(self) -> None:
        if self.max_size is not None:
            check_range("max_size", self.max_size, len({"<unk>", *(self.reserved_tokens or ())}))

    @property
    def is_counted(self) -> bool:
        return True

    def prepass(self, scratch: Scratch) -> Prepass:
        kind, reserved = self.token or "char", self.reserved_tokens or ()
        return Prepass(
            count=partial(vocabulary.count_tokens, kind=kind),
            add=vocabulary.add_frequencies,
            conclude=partial(vocabulary.ranked, kind, reserved, self.min_freq, self.max_size),
            is_exact=True,
        )
