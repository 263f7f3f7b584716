"""Which tokenizers the kernels can stand in for. All others go to the `tokenizers` library."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from corpusmill.tokens.bpe.spelling import byte_tokens

Document: TypeAlias = dict[str, Any]  # a tokenizer.json as the library writes it, or part of one

DIGIT = r"\d"  # in a split rule: what the library's Digits step takes for one

_ENDINGS = "'s|'t|'re|'ve|'m|'ll|'d"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

# Each is tested against the library. Another takes a line here, if `automaton.py` can parse it.
SPLIT_RULES = {
    "GPT-2": _ENDINGS + r"| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "Qwen2": rf"(?i:{_ENDINGS})|{_PREFIX}" + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES,
    "Qwen3.5": rf"(?i:{_ENDINGS})|{_PREFIX}"
    + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|"
    + _SPACES,
    "Llama 3": rf"(?i:{_ENDINGS})|{_PREFIX}"
    + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|"
    + _SPACES,
    "o200k": f"{_PREFIX}{_UPPER}*{_LOWER}+(?i:{_ENDINGS})?|"
    + f"{_PREFIX}{_UPPER}+{_LOWER}*(?i:{_ENDINGS})?|"
    + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|"
    + _SPACES,
    "Tekken": f"{_PREFIX}{_UPPER}*{_LOWER}+|{_PREFIX}{_UPPER}+{_LOWER}*|"
    + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|"
    + _SPACES,
    "DeepSeek's numbers": r"\p{N}{1,3}",
    "DeepSeek's Chinese and Japanese": "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "DeepSeek's words": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|"""
    + "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|"
    + "\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
}


def steps_of(stage: Document | None) -> Iterator[Document]:
    """A normalizer's or a pre-tokenizer's steps, out of any sequences that hold them."""
    if stage and stage["type"] == "Sequence":
        for each in stage.get("normalizers") or stage.get("pretokenizers") or ():
            yield from steps_of(each)
    elif stage:
        yield stage


def split_rules(document: Document) -> list[str] | None:
    """The patterns that cut text into pieces, in order, or None unless all are known."""
    *splits, last = [*steps_of(document["pre_tokenizer"])] or [{"type": None}]
    if last["type"] != "ByteLevel" or last["add_prefix_space"]:
        return None
    rules = []
    for step in splits:
        match step:
            case {"type": "Digits", "individual_digits": singly}:
                rules.append(DIGIT if singly else DIGIT + "+")
            case {"pattern": {"Regex": rule}, "behavior": "Isolated", "invert": False} if (
                rule in SPLIT_RULES.values()
            ):
                rules.append(rule)
            case _:
                return None
    return [*rules, SPLIT_RULES["GPT-2"]] if last["use_regex"] else rules


def obstacle(document: Document) -> str | None:
    """Why the kernels cannot tokenize with it, if they cannot."""
    model = document["model"]
    if model["type"] != "BPE":
        return f"its model is {model['type']}"
    kinds = [step["type"] for step in steps_of(document["pre_tokenizer"])]
    marks = model["continuing_subword_prefix"] or model["end_of_word_suffix"]
    if "ByteLevel" not in kinds or marks or model["byte_fallback"]:
        return "it is not a plain byte-level BPE"
    if model["unk_token"] and not all(each in model["vocab"] for each in byte_tokens()):
        return "it has an unknown token for some bytes"
    if any(step["type"] != "NFC" for step in steps_of(document["normalizer"])):
        return "its normalizer is not NFC"
    if split_rules(document) is None:
        return "its split rule is not a known one"
    for token in document["added_tokens"]:
        if not token["special"] and (token["lstrip"] or token["rstrip"] or token["single_word"]):
            return "one of its added words depends on the text around it"
    return None
