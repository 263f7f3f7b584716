"""The flags that say how records are framed, packed and masked, and the rules among them."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal

from corpusmill.errors import UsageError
from corpusmill.flags import Checked, changed_fields, check_range, flag
from corpusmill.settings import Compat, Framing, Packing, Settings

MaskUnit = Literal["word", "token", "ngram"]
DEFAULT_PASSES = 10
MAX_SEQUENCE_LENGTH = 1 << 20
MAX_PASSES = 100  # a worker holds one open file for each


def check_sequence_length(length: int) -> None:
    check_range("sequence_length", length, 4, MAX_SEQUENCE_LENGTH)  # [CLS], a token, two [SEP]


def check_framing(framing: Framing | None, *, unilm: bool, compat: Compat | None) -> None:
    if framing == "article" and (unilm or compat):
        why = "--compat" if compat else "unilm"
        raise UsageError(f"{why} needs each record between [CLS] and [SEP]. Leave --framing out.")


def check_packing(
    packing: Packing | None, *, unilm: bool, compat: Compat | None, framing: Framing | None = None
) -> None:
    if packing not in (None, "greedy") and (unilm or compat):
        why = "--compat" if compat else "unilm"
        raise UsageError(f"{why} needs the text in order, in whole sentences. Leave --packing out.")
    if packing == "none" and framing == "record":
        raise UsageError("--packing none is for gpt records that are framed by article.")


@dataclass(frozen=True, kw_only=True)
class MaskPolicy(Checked):
    """Each word is masked with probability `mask_rate`.

    With `compat="bert4keras"`, a record may have no mask, and a random token may be a special one.
    """

    mask_rate: float = flag(0.15, "probability that a word is masked")
    compat: Compat | None = None
    mask_unit: MaskUnit = flag("word", "ngram: spans of one to four words")
    mask_split: str = flag("80,10,10", "per cent shown as [MASK], unchanged, random")
    max_predictions: int | None = flag(
        None, "most masked tokens in a record, in whole words", within=(1, MAX_SEQUENCE_LENGTH)
    )

    def check(self) -> None:
        if not 0 < self.mask_rate < 1:
            raise UsageError(f"--mask_rate must be between 0 and 1, got {self.mask_rate}")
        if self.mask_unit == "ngram":  # an unmasked word follows each span
            check_range("mask_rate", self.mask_rate, 0, 0.66)
        parts = self.percentages
        if len(parts) != 3 or min(parts) < 0 or not math.isclose(sum(parts), 100):
            raise UsageError(
                "--mask_split must be three percentages that make 100, for [MASK], unchanged and "
                f"random, such as 80,10,10, got {self.mask_split!r}"
            )

    @property
    def percentages(self) -> list[float]:
        try:
            return [*map(float, self.mask_split.split(","))]
        except (ValueError, AttributeError):
            return []

    @property
    def settings(self) -> dict[str, Any]:
        """For the manifest, from which a loader makes the policy again."""
        changed = changed_fields(self)
        changed.pop("compat", None)  # an earlier step notes that
        return {"mask_rate": self.mask_rate, **changed}

    @classmethod
    def from_settings(cls, settings: Settings) -> "MaskPolicy":
        names = {each.name for each in fields(cls)} & settings.stated.keys()
        return cls(**{name: settings.stated[name] for name in names})
