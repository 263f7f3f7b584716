"""The flags that choose a tokenizer's special tokens, and say what its file does not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from corpusmill.errors import UsageError
from corpusmill.flags import changed_fields, flag

NO_TOKEN = "none"  # as --bos_token

_TOKEN_AND_ID = re.compile(r"(.*\S)\s*=\s*([0-9]{1,9})", re.DOTALL)
_FOR_BARE_FILES = "split_rule", "special_ids"


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions:
    eos_token: str | None = flag(None, "token that ends an article (default: the tokenizer's)")
    bos_token: str | None = flag(None, "token that starts one, or none (default: the tokenizer's)")
    pad_token: str | None = flag(
        None, "token that pads (default: the tokenizer's, or the end token)"
    )
    split_rule: str | None = flag(
        None, "for vocab.json and .tiktoken: gpt2, qwen, llama3, cl100k, o200k, or a regex"
    )
    special_ids: list[str] | None = flag(
        None, "special tokens that a vocabulary file lacks, each as TOKEN=ID"
    )

    def __post_init__(self) -> None:
        for name, value in changed_fields(self).items():
            if any("\ud800" <= each <= "\udfff" for each in "".join(value)):
                raise UsageError(f"--{name} is not UTF-8. Check the terminal's encoding.")
            if name.endswith("_token") and (
                not value.strip() or (value.lower() == NO_TOKEN and name != "bos_token")
            ):
                raise UsageError(f"--{name} must name a special token, got {value!r}")
        if len({*self.ids_by_token.values()}) < len({*(self.special_ids or ())}):
            raise UsageError("--special_ids names a token or an id twice.")

    @property
    def ids_by_token(self) -> dict[str, int]:
        """
        >>> TokenizerOptions(special_ids=["<|endoftext|>=100257"]).ids_by_token
        {'<|endoftext|>': 100257}
        """
        ids = {}
        for each in self.special_ids or ():
            if not (parts := _TOKEN_AND_ID.fullmatch(each.strip())):
                raise UsageError(f"--special_ids takes TOKEN=ID, as in '</s>=2', got {each!r}")
            ids[parts[1]] = int(parts[2])
        return ids

    def refuse_any(self, why: str) -> None:
        for name in changed_fields(self):
            raise UsageError(f"{why}. Pass a tokenizer to --vocab, or leave --{name} out.")

    def refuse_what_is_told(self, file: str, names: Sequence[str] = _FOR_BARE_FILES) -> None:
        for name in changed_fields(self).keys() & names:
            raise UsageError(f"{file} needs no --{name}, and would ignore it. Leave it out.")
