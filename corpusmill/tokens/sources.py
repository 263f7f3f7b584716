"""Finding a tokenizer's files, in a folder, a store or on the Hugging Face hub."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpusmill.errors import InputError, warn
from corpusmill.storage import (
    Location,
    entries,
    exists,
    is_folder,
    location,
    read_lines,
    read_text,
    reason,
    scheme_of,
)

VOCAB = "vocab.txt"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
CHAT_TEMPLATE = "chat_template"  # a key of that file
MERGES = "merges.txt"
ADDED_TOKENS = "added_tokens.json"

_TOKENS_MAP = "special_tokens_map.json"
_MODEL_CONFIG = "config.json"
# In a model's folder, the first of these is its tokenizer. After them comes any .tiktoken file.
_FILES = TOKENIZER, VOCAB, "tokenizer.model", "spiece.model", "vocab.json"
_TIKTOKEN_FILES = "qwen.tiktoken", "tiktoken.model"  # which a hub can be asked for by name
_SUFFIXES = ".txt", ".json", ".model", ".tiktoken"
_HUB_NAME = re.compile(
    r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.txt)(?<!\.json)(?<!\.model)(?<!\.tiktoken)", re.ASCII
)
_NOT_FOUND = 404


@dataclass(frozen=True)
class TokenizerFile:
    path: Location
    hub_name: str | None = None

    def configs(self, *, decide_ids: bool) -> dict[str, dict[str, Any]]:
        """The settings beside it, by file, in the order that `transformers` obeys.

        If they `decide_ids`, a hub that does not answer is an error: we would have to guess.
        """
        found = {}
        if path := self._beside(TOKENIZER_CONFIG, is_needed=decide_ids):
            found[TOKENIZER_CONFIG] = _read_config(path)
        if not decide_ids:
            return found
        is_recent = "added_tokens_decoder" in found.get(TOKENIZER_CONFIG, ())
        if path := self._beside(_TOKENS_MAP, is_needed=not is_recent):
            found[_TOKENS_MAP] = _read_config(path)
        if path := self._beside(f"{CHAT_TEMPLATE}.jinja", is_needed=False):
            found.setdefault(TOKENIZER_CONFIG, {})[CHAT_TEMPLATE] = read_text(path, "--vocab")
        order = (TOKENIZER_CONFIG, _TOKENS_MAP) if is_recent else (_TOKENS_MAP, TOKENIZER_CONFIG)
        return {name: found[name] for name in order if name in found}

    def configs_of_bare_file(self) -> dict[str, dict[str, Any]]:
        """With two more, which matter where there is no tokenizer.json."""
        found = self.configs(decide_ids=True)
        if path := self._beside(ADDED_TOKENS, is_needed=True):
            found[ADDED_TOKENS] = _read_config(path)
        if path := self._beside(_MODEL_CONFIG, is_needed=True):
            config = _read_config(path)
            found[_MODEL_CONFIG] = {"model_type": config.get("model_type")}
        return found

    def merges(self) -> tuple[str, list[str]]:
        """The name and the lines of the file that goes with a vocab.json."""
        if not (path := self._beside(MERGES, is_needed=True)):
            raise InputError(
                f"{self.hub_name or self.path}: a vocab.json needs the model's {MERGES} beside it. "
                "Put it there, or pass the model's tokenizer.json."
            )
        return str(path), read_lines(path, "--vocab")

    def _beside(self, file_name: str, *, is_needed: bool) -> "Location | None":
        if self.hub_name:
            return _download_if_there(self.hub_name, file_name, is_needed)
        path = self.path.with_name(file_name)
        try:
            return path if exists(path) else None
        except OSError as error:
            raise InputError(f"{path}: {reason(error)}. Check --vocab.") from None


def is_hub_name(name: str) -> bool:
    return _HUB_NAME.fullmatch(name) is not None


def locate(name: str) -> TokenizerFile:
    path = location(name, "--vocab") if scheme_of(name) else Path(name)
    if scheme_of(name) and path.suffix.lower() in _SUFFIXES:
        return TokenizerFile(path)  # unasked, so that a store's refusal is explained on reading
    if is_folder(path):
        for file_name in *_FILES, *_TIKTOKEN_FILES:
            if exists(path / file_name):
                return TokenizerFile(path / file_name)
        match sorted(each for each in entries(path) if each.endswith(_SUFFIXES[2:])):
            case [only] if only != "sentencepiece.bpe.model":  # whose models renumber its tokens
                return TokenizerFile(path / only)
        raise InputError(
            f"{name}: no tokenizer.json or vocab.txt in this folder, and no single "
            "tokenizer.model, vocab.json or .tiktoken file. Check --vocab."
        )
    if exists(path) or not is_hub_name(name):
        return TokenizerFile(path)
    return TokenizerFile(_download(name), hub_name=name)


def _read_config(path: Location) -> dict[str, Any]:
    remedy = "Mend it, or download it again."
    try:
        config = json.loads(read_text(path, "--vocab"))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not JSON ({error.msg}). {remedy}") from None
    except (RecursionError, ValueError):  # nested too deeply, or a number of thousands of digits
        config = None
    if not isinstance(config, dict):
        raise InputError(f"{path}: not an object of settings. {remedy}")
    return config


def _download(name: str) -> Path:
    import huggingface_hub

    causes, are_absent = [], True
    for file_name in *_FILES, *_TIKTOKEN_FILES:
        try:
            return Path(huggingface_hub.hf_hub_download(name, file_name))
        except Exception as error:  # the hub's, the HTTP client's or the disk's
            causes.append(str(error).partition("\n")[0])
            are_absent = are_absent and _is_absent(name, file_name, error)
        # A later file may give other ids, so it will do only if the earlier surely are not there.
        if file_name != TOKENIZER and not are_absent:
            break
    raise InputError(
        f"{name}: no such file, and Hugging Face gave no tokenizer of that name ({causes[0]}). "
        "Check --vocab."
    )


def _download_if_there(name: str, file_name: str, is_needed: bool) -> Path | None:
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(name, file_name))
    except Exception as error:  # as above
        if _is_absent(name, file_name, error):
            return None
    problem = f"{name}: could not ask Hugging Face for its {file_name}"
    if is_needed:
        raise InputError(
            f"{problem}, which names the special tokens. Try again, or pass --vocab a folder with "
            "all of the model's tokenizer files."
        )
    warn(f"{problem}, so the saved tokenizer lacks any settings that are there.")
    return None


def _is_absent(name: str, file_name: str, error: Exception) -> bool:
    import huggingface_hub

    answer = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    known = huggingface_hub.try_to_load_from_cache(name, file_name)  # it notes absences too
    return getattr(answer, "status_code", None) == _NOT_FOUND or known is not None
