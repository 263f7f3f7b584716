"""The thresholds of --rules, in the form of FineWeb-2's files for each language."""

import math
import re
from collections.abc import Mapping
from typing import Any

import yaml

from corpusmill.errors import InputError, UsageError
from corpusmill.storage import exists, location, read_text

BUILT_IN: Mapping[str, Mapping[str, Any]] = {
    # FineWeb-2's, for cmn_Hani.
    "zh": {
        "dup_line_frac": 0.287,
        "top_n_grams": [[2, 0.256], [3, 0.201], [4, 0.171]],
        "dup_n_grams": [[5, 0.198], [6, 0.182], [7, 0.167], [8, 0.154], [9, 0.14], [10, 0.127]],
        "line_punct_thr": 0.106,
        "new_line_ratio": 0.178,
        "min_avg_word_length": 1,
        "max_avg_word_length": 5,
        "max_non_alpha_words_ratio": 0.735,
        "stopwords": [*"的年在月是和日了於·為有被人中为他與後也而由"],
    },
    # FineWeb-2 has no English, so these are Gopher's and FineWeb's own.
    "en": {
        "dup_line_frac": 0.3,
        "top_n_grams": [[2, 0.2], [3, 0.18], [4, 0.16]],
        "dup_n_grams": [[5, 0.15], [6, 0.14], [7, 0.13], [8, 0.12], [9, 0.11], [10, 0.1]],
        "line_punct_thr": 0.12,
        "new_line_ratio": 0.3,
        "min_avg_word_length": 3,
        "max_avg_word_length": 10,
        "max_non_alpha_words_ratio": 0.8,
        "stopwords": ["the", "be", "to", "of", "and", "that", "have", "with"],
    },
}
LONGEST_N_GRAM = 20
_UNUSED = "language_score"  # which is for another model's scores than --language gives
_MAX_BYTES = 100_000
_NEEDS_ITS_OWN_CUTTER = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff]")


def read_rules(name: str) -> dict[str, Any]:
    if name.lower() in BUILT_IN:
        return dict(BUILT_IN[name.lower()])
    if not exists(path := location(name, "--rules")):
        raise UsageError(f"--rules must be zh, en or a file like FineWeb-2's, got {name!r}")
    try:
        root = yaml.compose(read_text(path, "--rules", _MAX_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise InputError(f"{path}:{line}: not YAML. Mend it.") from None
    keys, rules = BUILT_IN["zh"], dict[str, Any]()
    for key, node in root.value if isinstance(root, yaml.MappingNode) else ():
        where, known = f"{path}:{key.start_mark.line + 1}", f"{key.value!s:.50}".strip().lower()
        if known not in (*keys, _UNUSED) or known in rules:
            raise InputError(f"{where}: {known} is unknown or repeated. Use {', '.join(keys)}.")
        rules[known] = _value(where, known, node)
    if missing := [key for key in keys if key not in rules]:
        raise InputError(f"{path}: it lacks {', '.join(missing)}. Add them.")
    if _NEEDS_ITS_OWN_CUTTER.search("".join(rules["stopwords"])):
        raise InputError(
            f"{path}: --rules can cut only Chinese, and languages with spaces, into words. Leave "
            "it out for this language."
        )
    return {key: rules[key] for key in keys}


def _value(where: str, key: str, node: Any) -> Any:
    """From text alone, so that a stop word such as `no` or `1` stays a word."""
    wanted = "a number, with a dot for decimals"
    try:
        if key == "stopwords":
            wanted = "a list of words"
            return [each.value.strip() for each in _items(node)]
        if key.endswith("n_grams"):
            wanted = f"a list of pairs such as [2, 0.25], with lengths from 1 to {LONGEST_N_GRAM}"
            pairs = [(int(n.value), _number(most)) for n, most in map(_items, _items(node))]
            if not len(pairs) <= LONGEST_N_GRAM or not all(
                0 < n <= LONGEST_N_GRAM for n, _ in pairs
            ):
                raise ValueError
            return [*map(list, pairs)]
        return _number(node)
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{where}: {key} must be {wanted}. Mend it.") from None


def _items(node: Any) -> list[Any]:
    if not isinstance(node, yaml.SequenceNode):
        raise TypeError
    return [*node.value]


def _number(node: Any) -> float:
    if not math.isfinite(number := float(node.value)):
        raise ValueError
    return int(number) if number.is_integer() else number
