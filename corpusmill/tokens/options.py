"""The flags that choose a tokenizer's special tokens."""

from dataclasses import dataclass

from corpusmill.errors import UsageError
from corpusmill.flags import changed_fields, flag

NO_TOKEN = "none"  # as --bos_token


@dataclass(frozen=True, kw_only=True)
class SpecialTokenOptions:
    """Tokens to use in place of the tokenizer's own choice."""

    eos_token: str | None = flag(None, "token that ends an article (default: the tokenizer's)")
    bos_token: str | None = flag(None, "token that starts one, or none (default: the tokenizer's)")
    pad_token: str | None = flag(
        None, "token that pads (default: the tokenizer's, or the end token)"
    )

    def __post_init__(self) -> None:
        for name, token in changed_fields(self).items():
            if not token.strip() or (token.lower() == NO_TOKEN and name != "bos_token"):
                raise UsageError(f"--{name} must name a special token, got {token!r}")
            if any("\ud800" <= each <= "\udfff" for each in token):
                raise UsageError(f"--{name} is not UTF-8. Check the terminal's encoding.")

    def refuse_any(self, why: str) -> None:
        for name in changed_fields(self):
            raise UsageError(f"{why}. Pass a tokenizer to --vocab, or leave --{name} out.")
