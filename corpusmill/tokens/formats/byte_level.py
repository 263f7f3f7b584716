"""Byte-level BPEs that come without their split rule: vocab.json with merges.txt, and .tiktoken."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson
import tokenizers

from corpusmill.errors import InputError, UsageError
from corpusmill.tokens.fast.spelling import byte_tokens
from corpusmill.tokens.formats.added import added_token, added_tokens, named_as_special, numbered
from corpusmill.tokens.options import TokenizerOptions
from corpusmill.tokens.roles import LOOKS_RESERVED, Configs
from corpusmill.tokens.sources import TOKENIZER_CONFIG
from corpusmill.tokens.split_rules import WHOLE_RULES
from corpusmill.tokens.support import Document

# By the tokenizer's class, less "Tokenizer", or the model's type, in lower case.
_RULES_BY_MODEL = (
    dict.fromkeys(["gpt2", "gpt_neo", "gptj", "opt", "codegen", "roberta", "bart"], "gpt2")
    | dict.fromkeys(["qwen", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe"], "qwen")
    | {"chatglm4": "llama3"}
)
_FRAMED = "roberta", "bart"  # between <s> and </s>
_COMPOSING = "qwen", "qwen3.5"  # whose tokenizers put a text in NFC first
_QWEN_SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_QWEN_SPECIALS += [f"<|extra_{n}|>" for n in range(205)]
_MOST_UNMADE = 16  # tokens that two others spell, and no merge makes
_FEWEST_BYTES = 128  # that have a token, in a vocabulary that is spelled in bytes


def from_vocab_and_merges(
    name: str,
    text: str,
    merges: tuple[str, Sequence[str]],
    configs: Configs,
    flags: TokenizerOptions,
) -> Document:
    """A token that merging never makes, and that looks like `<s>`, is a special one."""
    vocab = _ids_in(name, text)
    pairs: list[list[str]] = []
    for number, line in enumerate(merges[1], 1):
        if (pair := line.split()) and not (line.startswith("#version") and not pairs):
            if len(pair) != 2 or not all(each in vocab for each in (*pair, "".join(pair))):
                raise InputError(
                    f"{merges[0]}:{number}: not two tokens that make a "
                    "third in vocab.json. Download both files again, from the same model."
                )
            pairs.append(pair)
    is_marked = any(second.endswith("</w>") for _, second in pairs[:100])
    if is_marked or len(vocab.keys() & {*byte_tokens()}) < _FEWEST_BYTES:
        raise InputError(f"{name}: not a byte-level BPE. Pass the model's tokenizer.json.")
    named, made = named_as_special(configs), {*map("".join, pairs), *byte_tokens()}
    added = added_tokens(name, configs, flags)
    unmade = (token for token in vocab.keys() - made if vocab[token] not in added)
    lost = [t for t in unmade if any({t[:n], t[n:]} <= vocab.keys() for n in range(1, len(t)))]
    if len(lost) > _MOST_UNMADE:
        raise InputError(
            f"{merges[0]}: cut short, or another model's: no line makes {len(lost):,} tokens of "
            f"vocab.json, such as {min(lost)!r}. Download both files again."
        )
    special = [t for t in vocab.keys() - made if t in named or LOOKS_RESERVED.fullmatch(t)]
    added = {vocab[token]: added_token(vocab[token], token) for token in special} | added
    tokens = {n: token for token, n in vocab.items()}
    return _document(name, tokens, added, {"merges": pairs}, configs, flags)


def from_ranks(
    name: str, lines: Sequence[str], configs: Configs, flags: TokenizerOptions
) -> Document:
    """tiktoken's file, in which a line has a token in base64, and its rank, which is its id."""
    spelling, ids = dict(enumerate(byte_tokens())), dict[str, int]()
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                token, rank = line.split()
                data = base64.b64decode(token, validate=True)
                ids[data.decode("latin-1").translate(spelling)] = int(rank)
        except ValueError:
            raise InputError(
                f"{name}:{number}: not a token in base64 and its rank. Download the file again."
            ) from None
    tokens = {rank: token for token, rank in sorted(ids.items(), key=lambda each: each[1])}
    if len(tokens) < len(ids) or not ids.keys() >= {*byte_tokens()}:
        raise InputError(f"{name}: it repeats a rank, or lacks some bytes. Download it again.")
    # tiktoken merges any two that make a token, and takes a word that is a token as it is.
    cuts = ((token[:n], token[n:]) for token in tokens.values() for n in range(1, len(token)))
    model = {
        "merges": [cut for cut in cuts if cut[0] in ids and cut[1] in ids],
        "ignore_merges": True,
    }
    added = added_tokens(name, configs, flags)
    if _model_name(configs) == "qwen":  # its code has them, and its settings do not
        added = {n: added_token(n, t) for n, t in enumerate(_QWEN_SPECIALS, len(ids))} | added
    return _document(name, tokens, added, model, configs, flags)


def _ids_in(name: str, text: str) -> dict[str, int]:
    try:
        vocab: dict[str, int] = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"{name}:{error.lineno}: not JSON ({error.msg}). Download it again."
        ) from None
    if (
        not isinstance(vocab, dict)
        or {*map(type, vocab.values())} != {int}
        or len({*vocab.values()}) < len(vocab)
    ):
        raise InputError(f"{name}: not a different number for each token. Check --vocab.")
    return vocab


def _model_name(configs: Configs) -> str:
    named = [
        each.get(key) for key in ("tokenizer_class", "model_type") for each in configs.values()
    ]
    first = next((each for each in named if each and isinstance(each, str)), "")
    return re.sub("tokenizer(fast)?$", "", first.lower())


def _document(
    name: str,
    tokens: Mapping[int, str],
    added: Mapping[int, Document],
    model: Mapping[str, Any],
    configs: Configs,
    flags: TokenizerOptions,
) -> Document:
    rule = flags.split_rule or _RULES_BY_MODEL.get(_model_name(configs))
    _ask_for_what_is_untold(name, rule, added, max(tokens) + 1)
    assert rule
    vocab = {token: n for n, token in enumerate(numbered(name, tokens, added))}
    has_space = configs.get(TOKENIZER_CONFIG, {}).get("add_prefix_space") is True
    is_gpt2 = rule.lower() == "gpt2"
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    steps = [to_bytes | {"use_regex": is_gpt2, "add_prefix_space": is_gpt2 and has_space}]
    if not is_gpt2:
        split = {"type": "Split", "pattern": {"Regex": _regex(rule)}, "behavior": "Isolated"}
        steps.insert(0, split | {"invert": False})
    framing = to_bytes
    if _model_name(configs) in _FRAMED and {"<s>", "</s>"} <= vocab.keys():
        ends = {"cls": ["<s>", vocab["<s>"]], "sep": ["</s>", vocab["</s>"]]}
        framing = to_bytes | {"type": "RobertaProcessing", **ends}
    return {
        "added_tokens": [added[n] for n in sorted(added)],
        "normalizer": {"type": "NFC"} if rule.lower() in _COMPOSING else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "post_processor": framing,
        "decoder": to_bytes,
        "model": {"type": "BPE", "vocab": vocab, **model},
    }


def _ask_for_what_is_untold(
    name: str, rule: str | None, added: Mapping[int, Document], next_id: int
) -> None:
    untold = {}
    if not rule:
        untold["its split rule"] = (
            f"--split_rule with {', '.join(WHOLE_RULES)} or the model's regex"
        )
    if not any(each["special"] for each in added.values()):
        untold["its special tokens"] = (
            f"--special_ids with each as TOKEN=ID, such as '<|endoftext|>={next_id}'. The model's "
            "code has the ids, which need not follow the file's last"
        )
    if untold:
        raise InputError(
            f"{name}: this file does not tell {' or '.join(untold)}. Pass "
            f"{', and '.join(untold.values())}."
        )


def _regex(rule: str) -> str:
    """A rule's name, or a regex as tiktoken reads it, in the library's dialect.

    >>> print(_regex(r"\\p{N}{1,3}+|\\s++$"))
    (?>\\p{N}{1,3})|\\s++\\z
    """
    if rule.lower() in WHOLE_RULES:
        return WHOLE_RULES[rule.lower()]
    if re.fullmatch(r"[\w.-]+", rule):
        raise UsageError(f"--split_rule must be {', '.join(WHOLE_RULES)} or a regex, got {rule!r}")
    # There, `{1,3}+` would repeat the three, and `$` would match at the end of each line.
    regex = re.sub(r"(\\p\{\w+\}|\\\w|\[[^\]]*\])(\{\d+(?:,\d*)?\})\+", r"(?>\1\2)", rule)
    regex = re.sub(r"(?<!\\)\$(?=\||$)", r"\\z", regex)
    try:
        tokenizers.Regex(regex)
    except Exception as error:  # the library raises nothing narrower
        raise UsageError(
            f"--split_rule is not a regex ({error}). Put it in single quotes."
        ) from None
    return regex
