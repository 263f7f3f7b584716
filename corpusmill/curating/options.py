"""Temporary."""

from dataclasses import dataclass
from typing import NamedTuple

from corpusmill.errors import UsageError
from corpusmill.flags import check_choice, check_range, flag
from corpusmill.settings import Dedup, Script

DEFAULT_DEDUP_THRESHOLD = 0.8


def check_validation_fraction(fraction: float) -> None:
    if not 0 <= fraction < 1:
        raise UsageError(f"--validation_fraction must be at least 0 and below 1, got {fraction}")


class EarlierDataset(NamedTuple):
    """One that --dedup_against names."""

    name: str
    folder: str
    digest: str  # of its signatures
    # A source of the same recipe. Its digest is of what it is built from, which is known sooner.
    is_of_this_run: bool = False


def check_dedup(mode: Dedup | None, threshold: float | None) -> None:
    check_choice("dedup", mode, Dedup)
    if threshold is not None:
        if mode != "near":
            raise UsageError("--dedup_threshold is for --dedup near. Add that, or leave it out.")
        check_range("dedup_threshold", threshold, 0.5, 1)


@dataclass(frozen=True, kw_only=True)
class CleanPolicy:
    """How articles are rewritten, and which are dropped."""

    normalize: bool = flag(False, "NFKC, HTML entities, and characters that the vocabulary lacks")
    script: Script | None = flag(None, "convert Chinese characters with OpenCC")
    min_chars: int = flag(0, "drop articles with fewer characters, white space aside")
    min_chinese_share: float = flag(0.0, "drop articles with a smaller share of Chinese characters")
    max_repetition: float = flag(1.0, "drop articles of which a larger share repeats itself")

    def __post_init__(self) -> None:
        check_choice("script", self.script, Script)
        check_range("min_chars", self.min_chars, 0)
        check_range("min_chinese_share", self.min_chinese_share, 0, 1)
        check_range("max_repetition", self.max_repetition, 0, 1)
