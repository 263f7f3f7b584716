"""Finding the input files that paths, folders and globs name, on disk or in an object store."""

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpusmill.errors import InputError
from corpusmill.object_store import client
from corpusmill.reading.input_file import InputFile, OwnOutput
from corpusmill.storage import Status, location, reason

if TYPE_CHECKING:
    from upath import UPath

WILDCARD = re.compile(r"[*?[]")

_ANY_DEPTH = re.compile(r"(?<![^/])\*\*(?:/+|$)")
_FROM_FIRST_WILDCARD = re.compile(r"/[^/]*[*?[].*", re.DOTALL)


def find_files(
    names: Sequence[str], output: OwnOutput | None = None
) -> tuple[list[InputFile], int]:
    """Each file once, sorted by path, and how many hidden files and markers folders held."""
    finder = _Finder(output if output and isinstance(output.folder, Path) else None)
    for name in names:
        if isinstance(path := location(name, "--input"), Path):
            finder.add_matches(name, path)
        else:
            objects, skipped = find_objects(path, output)
            finder.found += [(each, each.path) for each in objects]
            finder.skipped |= skipped
    finder.found.sort(key=lambda each: (os.path.normpath(each[0].path), len(each[0].path)))
    by_target: dict[str, InputFile] = {}
    for file, target in finder.found:
        first = by_target.setdefault(target, file)
        if file.depth < first.depth:
            by_target[target] = first._replace(depth=file.depth)
    if not by_target:
        raise InputError(f"{', '.join(names[:3])}: no file to read there. Check the path.")
    files = sorted(by_target.values(), key=lambda file: os.path.normpath(file.path))
    return files, len(finder.skipped)


class _Finder:
    """It works on strings: with many small files, `Path`s would take longer than the reading."""

    def __init__(self, output: OwnOutput | None) -> None:
        self._output = f"{str(output.folder.resolve()).rstrip('/')}/" if output else None
        self._may_write = output.may_write if output else bool
        self._root_in_output = False
        self._absolute = cache(lambda folder: str(Path(folder).absolute()).rstrip("/"))
        self._resolved = cache(lambda folder: os.path.realpath(folder or "/").rstrip("/") + "/")
        self._visited: set[str] = set()  # the folders under the name that is being matched
        # Each file under the path by which it was reached, and where its links lead.
        self.found: list[tuple[InputFile, str]] = []
        self.skipped: set[str] = set()

    def add_matches(self, name: str, path: Path) -> None:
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
        self._visited.clear()
        for match in matches:
            folder, slash, last = match.rstrip("/").rpartition("/")
            self._walk(self._absolute(folder + slash), last, depth=0)

    def _walk(self, folder: str, name: str, *, depth: int) -> None:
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
            self.found.append((InputFile(path, *Status.of_local(status), depth), target))
        elif not stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path}: a pipe or a device, not a file. Save its content to a file.")
        elif target not in self._visited:  # links may form a loop
            self._visited.add(target)
            for child in _children(path):
                if not child.startswith("."):
                    self._walk(path, child, depth=depth + 1)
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


def find_objects(path: "UPath", output: OwnOutput | None) -> tuple[list[InputFile], set[str]]:
    """What a URL, prefix or glob names, and the hidden objects and markers that were skipped.

    The rules are those that hold for local files.
    """
    try:
        with client(path.protocol) as store:
            root, matches = _matching_objects(store, path.path)
            found = [*_objects_in(store, matches)]
    except OSError as error:
        raise InputError(
            f"{path}: {reason(error)}. Check the path, the credentials and the endpoint."
        ) from None
    if not matches:
        raise InputError(f"{path}: no such object, and no object matches it. Check the path.")
    ours = f"{str(output and output.folder).rstrip('/')}/"
    root_in_output = f"{path.protocol}://{root}/".startswith(ours)
    files, skipped = [], set()
    for match, info in found:
        url = f"{path.protocol}://{info['name']}"
        if (
            output
            and url.startswith(ours)
            and (not root_in_output or output.may_write(url.removeprefix(ours).partition("/")[0]))
        ):
            continue
        if hidden := re.search(r"/\.[^/]*", info["name"][len(match) :]):
            skipped.add(info["name"][: len(match) + hidden.end()])
        elif url.endswith("/_SUCCESS"):
            skipped.add(info["name"])
        else:
            depth = 0 if info["name"] in matches else info["name"][len(match) :].count("/")
            files.append(_describe(url, info, depth))
    return files, skipped


def _matching_objects(store: Any, key: str) -> tuple[str, dict[str, Any]]:
    """The prefix before any wildcard, and what the path names, by key."""
    key = key.rstrip("/").removesuffix("/**")  # all that is in a folder
    try:
        return key, {key: store.info(key)}
    except FileNotFoundError:
        root = _FROM_FIRST_WILDCARD.sub("", key)
    matches = store.glob(key, detail=True) if root != key else {}
    names_hidden = "/." in key[len(root) :]
    return root, {
        name.rstrip("/"): info
        for name, info in matches.items()
        if names_hidden or "/." not in name[len(root) :]
    }


def _objects_in(store: Any, matches: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each object's description, with the match that led to it."""
    listed = None
    for match, info in sorted(matches.items(), key=lambda item: item[0].split("/")):
        if info["type"] == "file" and not info["name"].endswith("/"):
            yield match, info
        elif listed is None or not match.startswith(f"{listed}/"):
            listed = match
            for each in store.find(match, detail=True).values():
                if each["type"] == "file" and not each["name"].endswith("/"):  # a folder's marker
                    yield match, each


def _describe(url: str, info: dict[str, Any], depth: int) -> InputFile:
    if info.get("contentEncoding", "").lower() == "gzip":
        raise InputError(
            f"{url}: it has Content-Encoding: gzip, so Cloud Storage unpacks it as it serves it, "
            "and it is longer than its listed size. Clear that with `gcloud storage objects update "
            "--clear-content-encoding`, and give it a name that ends in .gz."
        )
    return InputFile(url, *Status.of_object(info), depth)
