"""Local paths and object-store URLs behind one type, and the operations in which they differ.

A store has no folders and no rename, and each request takes tens of milliseconds.
"""

import errno
import io
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeAlias, TypeVar

from corpusmill.errors import CorpusmillError, InputError, UsageError
from corpusmill.settings import MB

if TYPE_CHECKING:
    from upath import UPath

Location: TypeAlias = "Path | UPath"
Item = TypeVar("Item")
Result = TypeVar("Result")

CLIENTS = {"s3": "s3fs", "gs": "gcsfs"}  # by scheme: the library through which fsspec reaches it

_EXTRAS = {"s3": "s3", "gs": "gcp"}
BLOCK_BYTES = 8 << 20  # of one request; a writer holds one for each pass
_REQUESTS_AT_ONCE = 32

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

    return UPath(text.rstrip("/"), use_listings_cache=False)  # other machines write there too


def reason(error: OSError) -> str:
    """The system's words for a failure. A store's client often leaves them out."""
    missing = isinstance(error, FileNotFoundError) and not error.strerror
    return "No such file or bucket" if missing else str(error.strerror or error)


@contextmanager
def client_errors() -> Iterator[None]:
    """Around a request: each client has its own errors for a missing key or a dead server."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(errno.EIO, str(error)) from error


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


def in_parallel(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return [*pool.map(request, items)]
    finally:
        pool.shutdown(cancel_futures=True)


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
    with client_errors():
        return Status.of_object(path.fs.info(path.path))


def status_of_open(file: io.BufferedReader) -> Status:
    """Of the file that was opened, whatever its name leads to by now."""
    raw: Any = file.raw
    if isinstance(raw, io.FileIO):
        return Status.of_local(os.fstat(raw.fileno()))
    return Status.of_object(raw.details)


def statuses(folder: Location) -> dict[str, Status | None]:
    """That of each file in a folder, and None for all else. A missing folder is empty."""
    found: dict[str, Status | None] = {}
    with suppress(FileNotFoundError, NotADirectoryError), client_errors():
        if isinstance(folder, Path):
            for entry in list(os.scandir(folder)):
                with suppress(FileNotFoundError):
                    found[entry.name] = Status.of_local(entry.stat()) if entry.is_file() else None
        else:
            for each in folder.fs.ls(folder.path, detail=True):
                if each["name"].rstrip("/") != folder.path.rstrip("/"):
                    name = each["name"].rstrip("/").rpartition("/")[2]
                    found[name] = Status.of_object(each) if each["type"] == "file" else None
    return found


def entries(folder: Location) -> dict[str, int | None]:
    """The same with sizes alone."""
    return {name: status.size if status else None for name, status in statuses(folder).items()}


def read_bytes(path: Location) -> bytes:
    with client_errors():
        return path.read_bytes()


def read_range(path: Location, start: int, stop: int) -> bytes:
    """Raises EOFError if the file ends sooner."""
    if isinstance(path, Path):
        with path.open("rb") as file:
            file.seek(start)
            data = file.read(stop - start)
    else:
        with client_errors():
            data = path.fs.cat_file(path.path, start=start, end=stop)
    if len(data) != stop - start:
        raise EOFError
    return data


def open_file(path: Location, block_bytes: int = BLOCK_BYTES) -> io.BufferedReader:
    if isinstance(path, Path):
        return path.open("rb")
    with client_errors():
        raw: Any = path.fs.open(path.path, "rb", block_size=block_bytes)
    return io.BufferedReader(raw)  # fsspec's own readline takes no limit


def create_file(path: Location) -> BinaryIO:
    if isinstance(path, Path):
        return path.open("wb")
    file: BinaryIO = path.fs.open(path.path, "wb", block_size=BLOCK_BYTES)
    return file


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
        with client_errors():
            path.fs.pipe_file(path.path, b"".join(pieces))


def make_folder(folder: Location) -> None:
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)


# Below, fsspec's mv and rm are avoided: they would take a [ or * in a name for a pattern.
def move(source: Location, target: Location) -> None:
    if isinstance(source, Path) or isinstance(target, Path):
        Path(str(source)).replace(str(target))
    else:
        source.fs.cp_file(source.path, target.path)
        delete(source)


def delete(path: Location) -> None:
    with suppress(FileNotFoundError):
        if isinstance(path, Path):
            path.unlink()
        else:
            path.fs.rm_file(path.path)


def delete_folder(folder: Location) -> None:
    if isinstance(folder, Path):
        while folder.exists():  # rmtree gives up if another attempt deletes a file before it
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
    else:
        with suppress(FileNotFoundError):
            in_parallel(folder.fs.rm_file, folder.fs.find(folder.path))


def read_text(path: Location, flag: str, max_bytes: int = MAX_BYTES) -> str:
    """A small UTF-8 file that a flag names, such as a vocabulary."""
    try:
        with client_errors():
            size = path.stat().st_size
        if size > max_bytes:
            raise InputError(f"{path}: over {max_bytes // MB} MB. Is this the file for {flag}?")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {reason(error)}. Check {flag}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8. Save the {flag} file as UTF-8.") from None


def read_lines(path: Location, flag: str) -> list[str]:
    # Not splitlines(): U+2028 is a token in Google's Chinese vocabulary.
    return read_text(path, flag).split("\n")
