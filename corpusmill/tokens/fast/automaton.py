"""Turning a split rule into a table of states, which finds the matches that the regex would.

Only the rule's structure is read here. Which characters a class such as `\\p{L}` holds is left to
the library's own regex engine, so that the two cannot disagree about Unicode.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from corpusmill.arrays import IdArray

_ATOM = r"\[(?:\\.|[^\]\\])+\]|\\p\{\w+\}|\\.|[^()|?*+{]"  # matches one character
_LEXEME = re.compile(rf"\(\?!(?:{_ATOM})\)|\(\?i:|\{{\d,\d\}}|{_ATOM}|[)|?*+]", re.DOTALL)

DEAD, START = 0, 1  # states
NOTHING = 0  # the kind of character that no part of a rule matches, and of a text's end


class _Atom(NamedTuple):
    pattern: str
    repeats: bool = False  # any number of times, as many as it can
    forbids: bool = False  # `(?!x)`: it takes no character, and the next must not be this


class _Choice(NamedTuple):
    branches: "tuple[_Thread, ...]"  # the preferred one first


_Thread: TypeAlias = tuple[_Atom | _Choice, ...]  # what one way of matching has still to match
_State: TypeAlias = tuple[_Thread, ...]  # the ways that are still open, the preferred one first


class Automaton:
    r"""A regex made of characters, classes, `|`, `?*+{m,n}`, `(?i:...)` and `(?!x)`.

    A row is a state, and a column a kind of character. An entry is twice the next state, plus one
    if a match ends before that character.

    >>> rule = Automaton(r"ab+")
    >>> rule.table([frozenset(), frozenset("a"), frozenset("b")])
    array([[0, 0, 0],
           [0, 4, 0],
           [0, 0, 6],
           [1, 1, 7]], dtype=int32)
    """

    def __init__(self, pattern: str) -> None:
        self.atoms: set[str] = set()
        self._whole = self._parse(iter(_LEXEME.findall(pattern)), "{}")

    def table(self, kinds: Sequence[frozenset[str]]) -> IdArray:
        """A kind of character is the set of the atoms that match it."""
        states: list[_State] = [(), ((self._whole,),)]
        rows = []
        for state in states:  # which grows as new ones are reached
            row = []
            for kind in kinds:
                following, ends = _advance(state, kind)
                if following not in states:
                    states.append(following)
                row.append(2 * states.index(following) + ends)
            rows.append(row)
        return np.array(rows, np.int32)

    def _parse(self, lexemes: Iterator[str], mode: str) -> _Choice:
        """Up to the end of a group. `mode` is the group's flag, to put around each atom."""
        branches: list[list[_Atom | _Choice]] = [[]]
        for lexeme in lexemes:
            if lexeme == ")":
                break
            if lexeme == "|":
                branches.append([])
            elif lexeme == "(?i:":
                branches[-1].append(self._parse(lexemes, "(?i:{})"))
            elif lexeme[0] in "?*+{":
                branches[-1][-1:] = _repeated(branches[-1][-1], lexeme)
            else:
                forbids = lexeme.startswith("(?!")
                pattern = mode.format(lexeme[3:-1] if forbids else lexeme)
                self.atoms.add(pattern)
                branches[-1].append(_Atom(pattern, forbids=forbids))
        return _Choice(tuple(map(tuple, branches)))


def _repeated(part: _Atom | _Choice, quantifier: str) -> _Thread:
    if quantifier in "*+":
        assert isinstance(part, _Atom), "no known rule repeats a group without limit"
        return (part,) * (quantifier == "+") + (part._replace(repeats=True),)
    least, most = (0, 1) if quantifier == "?" else map(int, quantifier[1:-1].split(","))
    return (_Choice(tuple((part,) * count for count in range(most, least - 1, -1))),)


def _advance(state: _State, kind: frozenset[str]) -> tuple[_State, bool]:
    """The state after a character, and whether a match ends before it.

    A backtracking engine takes the first way that succeeds. So once one does, the ways after it
    are dropped, and those before it go on, since they would still win.
    """
    following: list[_Thread] = []
    waiting = [*reversed(state)]
    while waiting and (thread := waiting[-1]):
        first, rest = thread[0], waiting.pop()[1:]
        if isinstance(first, _Choice):
            waiting += [branch + rest for branch in reversed(first.branches)]
            continue
        matches = first.pattern in kind
        if matches and not first.forbids:
            following.append(thread if first.repeats else rest)
        if first.repeats or (first.forbids and not matches):
            waiting.append(rest)
    return tuple(dict.fromkeys(following)), bool(waiting)
