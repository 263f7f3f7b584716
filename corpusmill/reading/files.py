"""Finding the input files that paths, folders and globs name."""

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from corpusmill.errors import InputError
from corpusmill.reading.input_file import InputFile, OwnOutput
from corpusmill.reading.objects import find_objects
from corpusmill.storage import Status, location

WILDCARD = re.compile(r"[*?[]")

_ANY_DEPTH = re.compile(r"(?<![^/])\*\*(?:/+|$)")


def find_files(
    names: Sequence[str], output: OwnOutput | None = None
) -> tuple[list[InputFile], int]:
    """Each file once, sorted by path, and how many hidden files and markers folders held."""
    finder = _Finder(output if output and isinstance(output.folder, Path) else None)
    found: list[tuple[InputFile, str]] = []
    skipped_objects: set[str] = set()
    for name in names:
        if isinstance(path := location(name, "--input"), Path):
            found += finder.matches(name, path)
        else:
            objects, skipped = find_objects(path, output)
            found += [(each, each.path) for each in objects]
            skipped_objects |= skipped
    found.sort(key=lambda each: (os.path.normpath(each[0].path), len(each[0].path)))
    by_target: dict[str, InputFile] = {}
    for file, target in found:
        first = by_target.setdefault(target, file)
        if file.depth < first.depth:
            by_target[target] = first._replace(depth=file.depth)
    if not by_target:
        raise InputError(f"{', '.join(names[:3])}: no file to read there. Check the path.")
    files = sorted(by_target.values(), key=lambda file: os.path.normpath(file.path))
    return files, len(finder.skipped) + len(skipped_objects)


class _Finder:
    """It works on strings: with many small files, `Path`s would take longer than the reading."""

    def __init__(self, output: OwnOutput | None) -> None:
        self._output = f"{str(output.folder.resolve()).rstrip('/')}/" if output else None
        self._may_write = output.may_write if output else bool
        self._root_in_output = False
        self._absolute = cache(lambda folder: str(Path(folder).absolute()).rstrip("/"))
        self._resolved = cache(lambda folder: os.path.realpath(folder or "/").rstrip("/") + "/")
        self.skipped: set[str] = set()

    def matches(self, name: str, path: Path) -> list[tuple[InputFile, str]]:
        """Each file under the path by which it was reached, and where its links lead."""
        if os.path.lexists(path):
            root, matches = str(path), [str(path)]
        else:
            # Matched as typed: the current folder's own name may hold wildcard characters.
            pattern = os.path.expanduser(name)  # noqa: PTH111 (Path would drop a trailing slash)
            root = WILDCARD.split(pattern)[0].rpartition(os.sep)[0] or "."
            matches = sorted(expand_pattern(pattern))
        if not matches:
            raise InputError(f"{name}: no such file, and no file matches it. Check the path.")
        self._root_in_output = bool(self._output and self._resolved(root).startswith(self._output))
        found: list[tuple[InputFile, str]] = []
        visited: set[str] = set()
        for match in matches:
            folder, slash, last = match.rstrip("/").rpartition("/")
            self._walk(self._absolute(folder + slash), last, found, visited, depth=0)
        return found

    def _walk(
        self,
        folder: str,
        name: str,
        found: list[tuple[InputFile, str]],
        visited: set[str],
        *,
        depth: int,
    ) -> None:
        """The rules hold for named paths too, since a shell may have expanded a glob."""
        path, target = f"{folder}/{name}", self._resolved(folder) + name
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode) or name in (".", ".."):
                target = os.path.realpath(path)
            if self._is_output(folder, name, target):
                return
            if name == "_SUCCESS":
                self.skipped.add(path)
                return
            status = Path(path).stat() if stat.S_ISLNK(status.st_mode) else status
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Is it a broken link?") from None
        if stat.S_ISREG(status.st_mode):
            found.append((InputFile(path, *Status.of_local(status), depth), target))
        elif not stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path}: a pipe or a device, not a file. Save its content to a file.")
        elif target not in visited:  # links may form a loop
            visited.add(target)
            for child in _children(path):
                if not child.startswith("."):
                    self._walk(path, child, found, visited, depth=depth + 1)
                elif not self._is_output(path, child, os.path.realpath(f"{path}/{child}")):
                    self.skipped.add(f"{path}/{child}")

    def _is_output(self, folder: str, name: str, target: str) -> bool:
        if self._output is None:
            return False
        if self._root_in_output:  # the input lives there too, so leave out only our own files
            top = target.removeprefix(self._output).partition("/")[0]  # empty if it is elsewhere
            return self._may_write(name if self._resolved(folder) == self._output else top)
        return f"{target}/".startswith(self._output)


def _children(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check the path.") from None


def expand_pattern(pattern: str) -> set[str]:
    """What `glob.glob(recursive=True)` finds, but `**` follows no link in a circle.

    A pattern that ends in `**` gives folders, which stand for all that is in them.
    """
    above, *below = _ANY_DEPTH.split(pattern, maxsplit=1)
    matches = glob.glob(above or "./")  # noqa: PTH207 (Path.glob differs)
    if not below or not below[0]:
        return {*matches}
    visited: set[str] = set()
    folders = [folder for top in sorted(matches) for folder in _folders_from(top, visited)]
    return {match for each in folders for match in expand_pattern(glob.escape(each) + below[0])}


def _folders_from(top: str, visited: set[str]) -> Iterator[str]:
    """In the order of their paths, so that each is reached by the first of its names."""
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        if (target := os.path.realpath(folder)) not in visited:
            visited.add(target)
            yield folder
            with suppress(OSError), os.scandir(folder) as children:
                names = [each.name for each in children if _is_visible_folder(each)]
                waiting += sorted((f"{folder}{name}/" for name in names), reverse=True)


def _is_visible_folder(entry: os.DirEntry[str]) -> bool:
    with suppress(OSError):  # a link that leads to itself
        return not entry.name.startswith(".") and entry.is_dir()
    return False
