"""The sentences of `cut_sent`, the function that many Chinese data scripts pass around."""

import re
from collections.abc import Iterator
from itertools import pairwise

_STOP, _CLOSER = "。！？?", "”’"
# Each rule's group ends where a sentence does.
_RULES = [
    re.compile(rule)
    for rule in (
        f"([{_STOP}])(?=[^{_STOP}{_CLOSER}])",
        f"([{_STOP}][{_CLOSER}])(?=[^{_STOP}，])",
        # A quirk that its users' data has: the last of several marks stands alone here.
        f"([{_STOP}])(?=[{_STOP}](?:[{_CLOSER}]|\\Z))",
        f"([.]{{6}})[^{_CLOSER}]",
        f"(……)[^{_CLOSER}]",
    )
]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence. Only white space lies between them.

    >>> [*sentence_spans(" 走吧。“好！”他说\\n嗯 ")]
    [(1, 4), (4, 8), (8, 10), (11, 12)]
    """
    start = len(text) - len(text.lstrip())
    for paragraph in text.strip().split("\r"):
        cuts = {match.end(1) for rule in _RULES for match in rule.finditer(paragraph)}
        cuts.update(place for line_end in re.finditer("\n", paragraph) for place in line_end.span())
        end = len(paragraph.rstrip())
        for low, high in pairwise([0, *sorted(cut for cut in cuts if cut < end), end]):
            if low < high and paragraph[low] != "\n":
                yield start + low, start + high
        start += len(paragraph) + 1
