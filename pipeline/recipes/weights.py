"""A recipe's weights. A key is a source's name, or a pattern whose sources share it by size."""

import difflib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from fnmatch import fnmatchcase

from yaml import ScalarNode

from corpusmill.dataset.mixing import shares_of
from corpusmill.errors import UsageError
from pipeline.recipes.document import Entry, described

_EXAMPLE = 'weights: {wiki: 0.7, "news-*": 0.3}'

Weights = Sequence[tuple[Decimal, Sequence[str]]]  # each weight, and the sources that share it


def shares_by_source(weights: Weights, tokens: Mapping[str, int]) -> list[float]:
    """The share of each source in `tokens`. Any other is not mixed, and its weight lapses.

    >>> weights = [(Decimal(6), ["wiki"]), (Decimal(4), ["a", "b"])]
    >>> shares_by_source(weights, {"wiki": 1, "a": 10, "b": 10})
    [0.6, 0.2, 0.2]
    >>> shares_by_source(weights, {"b": 10})
    [1.0]
    """
    groups = [(w, mixed) for w, names in weights if (mixed := tokens.keys() & names)]
    if not any(weight for weight, _ in groups):
        raise UsageError(
            "every source with a weight is all copies of earlier ones. Give a weight to "
            f"{next(iter(tokens))}, or move it below them."
        )
    shares: dict[str, float] = {}
    for share, (_, names) in zip(shares_of([w for w, _ in groups]), groups, strict=True):
        total = sum(tokens[name] for name in names)
        shares |= {name: share * (tokens[name] / total) for name in names}
    return [shares[name] for name in tokens]


def read_weights(block: Entry, names: Sequence[str]) -> Weights:
    """A source's own name comes before a pattern that matches it too."""
    entries = block.document.entries(block.value, "weights", _EXAMPLE)
    named, groups = {entry.key for entry in entries}, []
    given: dict[str, Entry] = {}
    for entry in entries:
        matches = [name for name in names if fnmatchcase(name, entry.key)]
        sharers = matches if entry.key in names else [n for n in matches if n not in named]
        if not sharers:
            close = difflib.get_close_matches(entry.key.lower(), names, n=1)
            advice = f"Did you mean {close[0]}?" if close and not matches else "Remove it."
            raise entry.error(f"the weight {entry.key!r} is for no source. {advice}")
        for name in sharers:
            if (other := given.setdefault(name, entry)) is not entry:
                raise entry.error(
                    f"{name} has a weight already, from {other.key!r} on line {other.line}. Give "
                    "it one weight."
                )
        groups.append((_number(entry), sharers))
    if missing := [name for name in names if name not in given]:
        raise block.error(
            f"no weight for {missing[0]}. Give it one, which may be 0, or remove weights to mix "
            "by size."
        )
    if not any(weight for weight, _ in groups):
        raise block.error("all the weights are 0. Raise one.")
    return groups


def _number(entry: Entry) -> Decimal:
    """Not a float, which would take a tiny weight for 0."""
    if isinstance(entry.value, ScalarNode):
        text = entry.value.value.strip()
        with suppress(ArithmeticError):
            weight = Decimal(text.removesuffix("%"))
            if weight.is_finite() and weight >= 0:
                return weight / 100 if text.endswith("%") else weight
    raise entry.error(
        f"the weight of {entry.key} must be a number, at least 0, got {described(entry.value)}. "
        "Write it as in 0.7."
    )
