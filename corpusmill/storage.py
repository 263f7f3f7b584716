"""Local paths and object-store URLs behind one type, and the operations in which they differ.

A store has no folders and no rename, and each request takes tens of milliseconds.
"""

import errno
import io
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from corpusmill import object_store
from corpusmill.concurrency import Item, Result, ahead, in_parallel
from corpusmill.errors import CorpusmillError, InputError, UsageError
from corpusmill.object_store import ObjectReader, ObjectWriter, client
from corpusmill.sizes import MB

if TYPE_CHECKING:
    from upath import UPath

# Only the functions here may reach a UPath's store: see `object_store.client`.
Location: TypeAlias = "Path | UPath"

CLIENTS = {"s3": "s3fs", "gs": "gcsfs"}  # by scheme: the library through which fsspec reaches it

_EXTRAS = {"s3": "s3", "gs": "gcp"}
BLOCK_BYTES = 8 << 20  # of one request; a writer holds one for each pass
_BUFFER_BYTES = 1 << 17

MAX_BYTES = 100 * MB  # of a file that an option names


def scheme_of(name: str) -> str:
    """
    >>> scheme_of("s3://bucket/key"), scheme_of("corpus/a.jsonl")
    ('s3', '')
    """
    scheme, separator, _ = name.partition("://")
    return scheme if separator else ""


def location(name: "str | os.PathLike[str] | Location", flag: str = "a path") -> Location:
    text = os.fspath(name) if isinstance(name, os.PathLike) else str(name)
    scheme = scheme_of(text)
    if text and "://" not in text:
        return Path(text).expanduser().absolute()
    if scheme not in CLIENTS or not text.split("/")[2]:
        raise UsageError(f"{flag} must be local, s3://BUCKET/... or gs://BUCKET/..., got {text!r}")
    if not find_spec(CLIENTS[scheme]):
        raise UsageError(
            f"{text} needs {CLIENTS[scheme]}. In a clone of corpusmill, run "
            f'pip install ".[{_EXTRAS[scheme]}]".'
        )
    from upath import UPath

    return UPath(text.rstrip("/"), use_listings_cache=False)  # for a user who lists `Dataset.path`


def in_store(*paths: "str | Location") -> bool:
    """Whether any of them is. Only then do threads help: the time goes in waiting for answers."""
    return any(scheme_of(str(path)) for path in paths)


def for_each(
    request: Callable[[Item], Result], items: Iterable[Item], *paths: "str | Location"
) -> list[Result]:
    """Makes the requests, which go to these `paths`: many at once for a store, or else in turn."""
    return in_parallel(request, items) if in_store(*paths) else [*map(request, items)]


def one_by_one(
    request: Callable[[Item], Result], items: Iterable[Item], folder: Location, most_ahead: int
) -> Iterator[Result]:
    """The same, for answers too large to hold together. A store is asked for some in advance."""
    return ahead(request, items, most_ahead) if in_store(folder) else map(request, items)


def reason(error: OSError) -> str:
    """The system's words for a failure. A store's client often leaves them out."""
    missing = isinstance(error, FileNotFoundError) and not error.strerror
    return "No such file or bucket" if missing else str(error.strerror or error)


@contextmanager
def explaining_writes(folder: Location) -> Iterator[None]:
    """Explain a full disk, or any other failure to write."""
    try:
        yield
    except OSError as error:
        raise CorpusmillError(
            f"{folder}: cannot write ({reason(error)}). Mend that, and run the same command: "
            "finished work is kept."
        ) from None


class Status(NamedTuple):
    """What a file is at one moment. Its revision is another after any change to its content."""

    size: int
    revision: str

    @classmethod
    def of_local(cls, status: os.stat_result) -> "Status":
        # `cp -p` and rsync carry a modification time over, but nothing can set the other one.
        return cls(status.st_size, f"{status.st_mtime_ns}.{status.st_ctime_ns}")

    @classmethod
    def of_object(cls, info: Mapping[str, Any]) -> "Status":
        return cls(info["size"], str(info.get("ETag") or info.get("generation")))


def status_of(path: Location) -> Status:
    if isinstance(path, Path):
        return Status.of_local(path.stat())
    with client(path.protocol) as store:
        return Status.of_object(store.info(path.path))


def status_of_open(file: io.BufferedReader) -> Status:
    """Of the file that was opened, whatever its name leads to by now."""
    raw: Any = file.raw
    if isinstance(raw, io.FileIO):
        return Status.of_local(os.fstat(raw.fileno()))
    return Status.of_object(raw.details)


def statuses(folder: Location) -> dict[str, Status | None]:
    """That of each file in a folder, and None for all else. A missing folder is empty."""
    found: dict[str, Status | None] = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        if isinstance(folder, Path):
            for entry in list(os.scandir(folder)):
                with suppress(FileNotFoundError):
                    found[entry.name] = Status.of_local(entry.stat()) if entry.is_file() else None
        else:
            with client(folder.protocol) as store:
                listing = store.ls(folder.path, detail=True)
            for each in listing:
                if each["name"].rstrip("/") != folder.path.rstrip("/"):
                    name = each["name"].rstrip("/").rpartition("/")[2]
                    found[name] = Status.of_object(each) if each["type"] == "file" else None
    return found


def entries(folder: Location) -> dict[str, int | None]:
    """The same with sizes alone."""
    return {name: status.size if status else None for name, status in statuses(folder).items()}


def exists(path: Location) -> bool:
    if isinstance(path, Path):
        return path.exists()
    with client(path.protocol) as store:
        return bool(store.exists(path.path))


def is_folder(path: Location) -> bool:
    if isinstance(path, Path):
        return path.is_dir()
    with client(path.protocol) as store:
        return bool(store.isdir(path.path))


def read_bytes(path: Location) -> bytes:
    if isinstance(path, Path):
        return path.read_bytes()
    with client(path.protocol) as store:
        return bytes(store.cat_file(path.path))


def read_range(path: Location, start: int, stop: int) -> bytes:
    """Raises EOFError if the file ends sooner."""
    if isinstance(path, Path):
        with path.open("rb") as file:
            file.seek(start)
            data = file.read(stop - start)
    else:
        with client(path.protocol) as store:
            data = store.cat_file(path.path, start=start, end=stop)
    if len(data) != stop - start:
        raise EOFError
    return data


def open_file(
    path: Location, block_bytes: int = BLOCK_BYTES, blocks_ahead: int = 0
) -> io.BufferedReader:
    """From a store, it fetches a block at a time, and may ask for some before they are read."""
    if isinstance(path, Path):
        return path.open("rb")
    raw = ObjectReader(path.protocol, path.path, block_bytes, blocks_ahead)
    return io.BufferedReader(raw, min(block_bytes, _BUFFER_BYTES))


def create_file(path: Location) -> io.BufferedIOBase:
    if isinstance(path, Path):
        return path.open("wb")
    return ObjectWriter(path.protocol, path.path, BLOCK_BYTES)


def write_atomically(path: Location, text: str, *, via: "Location | None" = None) -> None:
    """`via` is the folder for a local file's temporary copy, if not its own."""
    write_pieces_atomically(path, [text.encode(errors="backslashreplace")], via=via)


def write_pieces_atomically(
    path: Location, pieces: Iterable[bytes | memoryview], *, via: "Location | None" = None
) -> None:
    if isinstance(path, Path):
        temporary = Path(str(via or path.parent), f"{path.name}.{uuid.uuid4().hex}.tmp")
        with temporary.open("wb", buffering=1 << 18) as file:
            file.writelines(pieces)
        temporary.replace(path)
    else:
        with client(path.protocol) as store:
            store.pipe_file(path.path, b"".join(pieces))


def copy_file(original: Location, copy: Location) -> None:
    with open_file(original) as source, create_file(copy) as target:
        shutil.copyfileobj(source, target, BLOCK_BYTES)


def make_folder(folder: Location) -> None:
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)


def move(old: Location, new: Location) -> None:
    if isinstance(old, Path) or isinstance(new, Path):
        Path(str(old)).replace(str(new))
    else:
        object_store.copy(old.protocol, old.path, new.path, size=None)
        delete(old)


class Move(NamedTuple):
    old_name: str
    new_name: str
    size: int | None


def move_files(old_folder: Location, new_folder: Location, moves: Sequence[Move]) -> None:
    """From one folder to another. Somebody else may be making the same moves."""

    def place(each: Move) -> None:
        old, new = old_folder / each.old_name, new_folder / each.new_name
        try:
            if isinstance(old, Path) or isinstance(new, Path):
                move(old, new)
            else:
                object_store.copy(old.protocol, old.path, new.path, each.size)
        except OSError:
            if exists(old) or not exists(new):
                raise

    for_each(place, moves, new_folder)
    if not isinstance(old_folder, Path):
        delete_files(old_folder, [each.old_name for each in moves])


def delete(path: Location) -> None:
    if isinstance(path, Path):
        path.unlink(missing_ok=True)
    else:
        object_store.delete(path.protocol, [path.path])


def delete_files(folder: Location, names: Iterable[str]) -> None:
    if isinstance(folder, Path):
        in_parallel(delete, [folder / name for name in names])
    else:
        prefix = folder.path.rstrip("/")
        object_store.delete(folder.protocol, [f"{prefix}/{name}" for name in names])


def delete_folder(folder: Location, only_if: Callable[[], bool] = lambda: True) -> None:
    """A store is listed before `only_if` is asked, so what is written after that is kept."""
    if isinstance(folder, Path):
        # rmtree gives up if somebody else deletes a file before it, or adds one.
        while folder.exists() and only_if():
            try:
                shutil.rmtree(folder)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                    raise
    else:
        with suppress(FileNotFoundError), client(folder.protocol) as store:
            keys = store.find(folder.path)
            if keys and only_if():
                object_store.delete(folder.protocol, keys)


def read_small_file(path: Location, flag: str, max_bytes: int = MAX_BYTES) -> bytes:
    """One that a flag names, such as a vocabulary."""
    try:
        if status_of(path).size > max_bytes:
            raise InputError(f"{path}: over {max_bytes // MB} MB. Is this the file for {flag}?")
        return read_bytes(path)
    except OSError as error:
        raise InputError(f"{path}: {reason(error)}. Check {flag}.") from None


def read_text(path: Location, flag: str, max_bytes: int = MAX_BYTES) -> str:
    """The same in UTF-8."""
    try:
        return io.TextIOWrapper(
            io.BytesIO(read_small_file(path, flag, max_bytes)), "utf-8-sig"
        ).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8. Save the {flag} file as UTF-8.") from None


def read_lines(path: Location, flag: str) -> list[str]:
    # Not splitlines(): U+2028 is a token in Google's Chinese vocabulary.
    return read_text(path, flag).split("\n")
