"""The split rules that we know: the regexes by which byte-level BPEs cut a text into words."""

DIGIT = r"\d"  # in a rule: what the library's Digits step takes for one

_ENDINGS = "'s|'t|'re|'ve|'m|'ll|'d"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA = rf"(?i:{_ENDINGS})|{_PREFIX}" + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|"

# By their names in --split_rule. Each matches every character of a text.
WHOLE_RULES = {
    "gpt2": _ENDINGS + r"| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "qwen": rf"(?i:{_ENDINGS})|{_PREFIX}" + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES,
    "qwen3.5": rf"(?i:{_ENDINGS})|{_PREFIX}"
    + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|"
    + _SPACES,
    "llama3": _LLAMA + _SPACES,
    "cl100k": _LLAMA + r"\s+(?![\s\S])|" + _SPACES,
    "o200k": f"{_PREFIX}{_UPPER}*{_LOWER}+(?i:{_ENDINGS})?|"
    + f"{_PREFIX}{_UPPER}+{_LOWER}*(?i:{_ENDINGS})?|"
    + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|"
    + _SPACES,
    "tekken": f"{_PREFIX}{_UPPER}*{_LOWER}+|{_PREFIX}{_UPPER}+{_LOWER}*|"
    + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|"
    + _SPACES,
}

# The kernels take these. Each is tested against the library. Another needs only a line here, if
# `fast/automaton.py` can parse it.
SPLIT_RULES = WHOLE_RULES | {
    "DeepSeek's numbers": r"\p{N}{1,3}",
    "DeepSeek's Chinese and Japanese": "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "DeepSeek's words": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|"""
    + "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|"
    + "\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
}
