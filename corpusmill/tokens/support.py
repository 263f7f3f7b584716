"""Reading a tokenizer.json as a list of our stages. If we lack one, the library must do."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import orjson
import tokenizers

from corpusmill.tokens.fast.added_tokens import PASSED_OVER
from corpusmill.tokens.fast.normalizing import NORMALIZERS
from corpusmill.tokens.fast.spelling import byte_tokens, fallback_token
from corpusmill.tokens.split_rules import DIGIT, SPLIT_RULES, WHOLE_RULES

Document: TypeAlias = dict[str, Any]  # a tokenizer.json as the library writes it, or part of one
StageCall: TypeAlias = list[Any]  # the name of a stage's class, and its arguments

LEADING_SPACES, SPACES, TRAILING_MARKS = r"\A +", " {2,}", r"▁+\z"  # as SentencePiece removes them

_SPECIAL_IN_REGEX = re.compile(r"[\\.^$|?*+()\[\]{}]")
_LITERAL = re.compile(r"(?:\\[\\.^$|?*+()\[\]{}]|[^\\.^$|?*+()\[\]{}])+")


class _UnsupportedError(Exception):
    """Its message says why."""


def obstacle(document: Document) -> str | None:
    """Why the kernels cannot tokenize with it, if they cannot."""
    try:
        _check_model(document)
        stages_of(document)
    except _UnsupportedError as error:
        return str(error)
    return None


def stages_of(document: Document) -> list[StageCall]:
    """All that comes before the model."""
    stages = _added_words(document, normalized=False)
    later_words = _added_words(document, normalized=True)
    if document["model"]["type"] == "WordPiece":  # whose kernel can also normalize and split
        return stages + [["Normalize", document["normalizer"]], *later_words] * len(later_words)
    stages += [*map(_normalizing, steps_of(document["normalizer"])), *later_words]
    steps = [*steps_of(document["pre_tokenizer"])]
    while steps:
        stages += _splitting(steps, stages, document)
    return stages


def is_byte_level(document: Document) -> bool:
    return any(step["type"] == "ByteLevel" for step in steps_of(document["pre_tokenizer"]))


def steps_of(stage: Document | None) -> Iterator[Document]:
    """A normalizer's or a pre-tokenizer's steps, out of any sequences that hold them."""
    if stage and stage["type"] == "Sequence":
        for each in stage.get("normalizers") or stage.get("pretokenizers") or ():
            yield from steps_of(each)
    elif stage:
        yield stage


def any_of(texts: list[str]) -> str:
    r"""A regex for the longest of them that matches.

    >>> print(any_of(["a", "[b]"]))
    \[b\]|a
    """
    ordered = sorted(texts, key=lambda text: (-len(text), text))
    return "|".join(_SPECIAL_IN_REGEX.sub(r"\\\g<0>", text) for text in ordered)


def _check_model(document: Document) -> None:
    model, in_bytes = document["model"], is_byte_level(document)
    if model["type"] == "WordPiece":
        stages = document["normalizer"], document["pre_tokenizer"]
        if [stage and stage["type"] for stage in stages] != ["BertNormalizer", "BertPreTokenizer"]:
            raise _UnsupportedError("its normalizer or its split rule is not BERT's")
        return
    if model["type"] not in ("BPE", "Unigram") or (in_bytes and model["type"] != "BPE"):
        raise _UnsupportedError(f"its model is {model['type']}" + " on bytes" * in_bytes)
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise _UnsupportedError("its tokens mark where a word goes on or ends")
    if in_bytes:
        has_all = all(each in model["vocab"] for each in byte_tokens())
        if not has_all and (model["unk_token"] or model["byte_fallback"]):
            raise _UnsupportedError("it has an unknown token for some bytes")
        return
    stand_ins = {model.get("unk_token")}
    if model["byte_fallback"]:
        tokens, stand_ins = dict(model["vocab"]), {*map(fallback_token, range(256))}
        lacking = [byte for byte in range(256) if fallback_token(byte) not in tokens]
        if any(byte >= 0x80 or chr(byte) not in tokens for byte in lacking):
            raise _UnsupportedError("it has tokens for only some bytes")
    if model["type"] == "Unigram":
        has_stand_in = model["unk_id"] is not None
    else:
        has_stand_in = model["byte_fallback"] or model["unk_token"] in model["vocab"]
    if not has_stand_in:
        raise _UnsupportedError("it has no token for an unknown character")
    if not all(map(stand_ins.isdisjoint, model.get("merges", ()))):
        raise _UnsupportedError("it merges the tokens that stand for unknown characters")


def _added_words(document: Document, *, normalized: bool) -> list[StageCall]:
    """A special token in the text stays text, but it hides any added word that overlaps it."""
    tokens = [each for each in document["added_tokens"] if each["normalized"] == normalized]
    words = [each for each in tokens if not each["special"]]
    if any(each["lstrip"] or each["rstrip"] or each["single_word"] for each in words):
        raise _UnsupportedError("one of its added words depends on the text around it")
    if not words:
        return []
    spell = str
    if normalized and document["normalizer"]:
        model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
        alone = orjson.dumps({"normalizer": document["normalizer"], "model": model})
        spell = tokenizers.Tokenizer.from_buffer(alone).normalizer.normalize_str
    ids = {
        spell(each["content"]): PASSED_OVER if each["special"] else each["id"] for each in tokens
    }
    if "" in ids or len(ids) < len(tokens):
        raise _UnsupportedError("its normalizer erases an added word, or makes two the same")
    return [["AddedTokens", ids]]


def _normalizing(step: Document) -> StageCall:
    match step:
        case {"type": kind} if kind in NORMALIZERS:
            return ["Normalize", step]
        case {"type": "Prepend", "prepend": content}:
            return ["Prepend", content]
        case {"type": "Strip", "strip_left": left, "strip_right": right}:
            return ["Strip", left, right, None]
        case {"pattern": {"String": old}, "content": new} if old:
            if len(old) == len(new) == 1:
                return ["Swap", old, new]
            return ["Replace", any_of([old]), new]
        case {"pattern": {"Regex": regex}, "content": new} if regex == SPACES:
            return ["Replace", "  +", new]
        case {"pattern": {"Regex": regex}, "content": ""} if regex == LEADING_SPACES:
            return ["Strip", True, False, " "]
        case {"pattern": {"Regex": regex}, "content": ""} if regex == TRAILING_MARKS:
            return ["Strip", False, True, "▁"]
    raise _UnsupportedError("its normalizer is not a known one")


def _splitting(
    steps: list[Document], earlier: list[StageCall], document: Document
) -> list[StageCall]:
    """Takes the first of the pre-tokenizer's steps, or the first two."""
    rewriting = [stage for stage in earlier if stage[0] != "AddedTokens"]
    match step := steps.pop(0):
        case {"type": "ByteLevel", "add_prefix_space": False, "use_regex": splits} if not steps:
            return [["Split", SPLIT_RULES["gpt2"]]] * splits
        case {"type": "Digits", "individual_digits": singly}:
            return [["Split", DIGIT if singly else DIGIT + "+"]]
        case {"pattern": {"Regex": rule}, "behavior": "Isolated"} if rule in SPLIT_RULES.values():
            return [["Split", rule]]
        case {"pattern": {"Regex": rule}, "behavior": "Removed", "invert": True} if (
            rule in WHOLE_RULES.values()  # it keeps only the matches, and they are all the text
        ):
            return [["Split", rule]]
        case {"pattern": {"Regex": rule}, "behavior": "Isolated"} if not steps:
            if (ids := _whole_tokens(rule, document["model"])) is not None:
                return [["AddedTokens", ids]] * bool(ids)
        case {"pattern": {"String": " "}, "invert": False} if rewriting[-1:] == [
            ["Swap", " ", "▁"]
        ]:
            return []  # Gemma's, which finds no space left to cut at
        case {"type": "WhitespaceSplit"} if steps and steps[0].get("prepend_scheme") == "always":
            step = steps.pop(0)
            return [["Metaspace", step["replacement"], "always", step["split"], True]]
        case {"type": "Metaspace", "prepend_scheme": scheme}:
            if scheme != "first" or all(map(_keeps_the_start, earlier)):
                return [["Metaspace", step["replacement"], scheme, step["split"], False]]
    raise _UnsupportedError("its split rule is not a known one")


def _keeps_the_start(stage: StageCall) -> bool:
    match stage:
        case ["Normalize", {"type": kind}]:
            return kind not in ("BertNormalizer", "StripAccents", "Nmt")
        case ["Replace", pattern, content]:
            return pattern == "  +" and content in (" ", "▁")
        case ["Strip", left, *_]:
            return not left
    return stage[0] in ("AddedTokens", "Swap", "Prepend")


def _whole_tokens(rule: str, model: Document) -> dict[str, int] | None:
    """If the rule only lists texts that the BPE gives one token each, their ids."""
    texts = [re.sub(r"\\(.)", r"\1", each) for each in _LITERAL.findall(rule)]
    if model["type"] != "BPE" or any_of(texts) != rule:
        return None
    if not model["ignore_merges"] and len(texts[0]) > 1:
        return None
    return {text: model["vocab"][text] for text in texts if text in model["vocab"]}
