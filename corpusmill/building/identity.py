"""A build's identity: all that shapes its data, known before it starts.

A run goes on from an interrupted one only if their identities are equal, and a recipe builds a
source again only if they differ. The manifest stores it, and with it has the dataset's identity.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corpusmill.steps.step import Step
from corpusmill.versions import required_versions

_NAMES_SHOWN = 3


def digest_of(value: Any) -> str:
    """Of anything that JSON can hold."""
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@dataclass(frozen=True)
class Identity:
    code: Mapping[str, Any]  # the version of corpusmill, of its libraries and of each step
    flags: Mapping[str, Any]  # those that are not at their default, and that name no file
    files: Mapping[str, str]  # a digest of what each step loaded
    # These two differ between copies of one corpus, so the manifest goes without them. There, the
    # checksum of what was made from them stands for them.
    input: Mapping[str, str]  # by file: something that changes when it does
    datasets: Mapping[str, str]  # the identity of each that it de-duplicates against

    @staticmethod
    def of(steps: Sequence[Step], flags: Mapping[str, Any], input: Mapping[str, str]) -> "Identity":
        code = {**required_versions(), **{step.name: step.version for step in steps}}
        contents = (each for step in steps for each in step.contents().items())
        files = {name: digest_of(held) for name, held in contents if held}
        datasets = dict(each for step in steps for each in step.datasets().items())
        return Identity(code, flags, files, input, datasets)

    @property
    def portable(self) -> dict[str, Any]:
        return {"code": self.code, "flags": self.flags, "files": self.files}

    @cached_property
    def digest(self) -> str:
        return digest_of([self.portable, self.input, [*self.datasets.items()]])

    def changes_since(self, old: "Identity") -> Iterator[str]:
        if self.input != old.input:
            yield f"its input changed ({_differences(old.input, self.input)})"
        if flags := _changed(old.flags, self.flags):
            told = (
                f"{name} from {old.flags.get(name, 'the default')} to "
                f"{self.flags.get(name, 'the default')}"
                for name in flags
            )
            yield f"its flags changed ({', '.join(told)})"
        for name in _changed(old.files, self.files):
            yield f"its {name} changed"
        # A step that is on one side only has come or gone with a flag or a file.
        for name in _changed(old.code, self.code):
            if name in old.code and name in self.code:
                yield f"its version of {name} changed"
        if self.datasets != old.datasets:
            yield f"it de-duplicates against {_differences(old.datasets, self.datasets)}"
        elif [*self.datasets] != [*old.datasets]:
            yield "the datasets that it de-duplicates against are in another order"


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """
    >>> _differences({"a": 1, "b": 1}, {"b": 2, "c": 1})
    'a, which is gone; b, which changed; c, which is new'
    """
    names = _changed(old, new)
    told = [
        f"{name}, which {'is new' if name not in old else 'changed' if name in new else 'is gone'}"
        for name in names[:_NAMES_SHOWN]
    ]
    more = len(names) - len(told)
    return "; ".join(told) + (f"; and {more:,} more" if more else "")
