"""Finding input in an object store, by the rules that hold for local files."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from corpusmill.errors import InputError
from corpusmill.object_store import client
from corpusmill.reading.input_file import InputFile, OwnOutput
from corpusmill.storage import Status, reason

if TYPE_CHECKING:
    from upath import UPath

_FROM_FIRST_WILDCARD = re.compile(r"/[^/]*[*?[].*", re.DOTALL)


def find_objects(path: "UPath", output: OwnOutput | None) -> tuple[list[InputFile], set[str]]:
    """What a URL, prefix or glob names, and the hidden objects and markers that were skipped."""
    try:
        with client(path.protocol) as store:
            root, matches = _matches(store, path.path)
            found = [*_contents(store, matches)]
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


def _matches(store: Any, key: str) -> tuple[str, dict[str, Any]]:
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


def _contents(store: Any, matches: dict[str, Any]) -> Iterator[tuple[str, Any]]:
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
