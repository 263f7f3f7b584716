"""The errors that reach users. Each message is one line: where, what, and what to do."""

import unicodedata
import warnings
from collections.abc import Callable
from functools import reduce

_censors: set[Callable[[str], str]] = set()


def censor_messages(censor: Callable[[str], str]) -> None:
    """From now on, for this process's errors and warnings, any of which may quote the input."""
    _censors.add(censor)


def _censored(message: str) -> str:
    return reduce(lambda text, censor: censor(text), _censors, message)


def printable(text: str) -> str:
    r"""Escape control characters, so that a file name or a field cannot drive a terminal.

    Spaces of every width stay, since a path that is printed may be pasted.

    >>> print(printable("新闻\x1b[2J\n"))
    新闻\x1b[2J\n
    """
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


class CorpusmillError(Exception):
    """A failure that is explained by its message and needs no traceback."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(printable(_censored(message)))


class UsageError(CorpusmillError, ValueError):
    """An option or argument is wrong."""

    exit_status = 2


class InputError(CorpusmillError):
    """An input file cannot be used as it is."""

    exit_status = 2


class UnreadableError(InputError):
    """The system did not hand an input file over, which may pass."""


class DatasetError(CorpusmillError):
    """A folder does not hold a whole dataset that this version can read."""

    exit_status = 2


class CorpusmillWarning(UserWarning):
    """The run can go on, but its result may not be what the user meant."""


def warn(message: str) -> None:
    warnings.warn(_censored(message), CorpusmillWarning, stacklevel=2)
