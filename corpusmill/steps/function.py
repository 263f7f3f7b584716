"""--function: the user's own code, which rewrites or drops each row."""

from __future__ import annotations

import hashlib
import sys
import traceback
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

from etils import epy

from corpusmill.batch import Batch
from corpusmill.errors import InputError, UsageError
from corpusmill.flags import flag
from corpusmill.steps.step import Step
from corpusmill.storage import location, read_text

with epy.lazy_imports():
    import numpy as np

    from corpusmill import articles

TextFunction = Callable[[str], str | None]


@dataclass(frozen=True)
class ApplyFunction(Step):
    """Calls each function on each text. It returns the new text, or None to drop the row."""

    reasons: ClassVar[Sequence[str]] = ("function",)
    loads_code: ClassVar[bool] = True
    function: list[str] | None = flag(
        None, "FILE.py:NAME, your own code: it gets a text, and returns one or None", is_path=True
    )

    def load(self) -> list[FunctionSource]:
        return [*map(FunctionSource.read, self.function or ())]

    def contents(self) -> dict[str, Any]:
        return {"function": [each.settings for each in self.loaded]}

    def prepare(self, functions: Sequence[FunctionSource | TextFunction]) -> list[_Caller]:
        return [*map(_Caller.of, functions)]

    def process(self, batch: Batch[Any], callers: list[_Caller]) -> Batch[Any]:
        for caller in callers:
            batch = caller.applied_to(batch)
        return batch


@dataclass(frozen=True)
class FunctionSource:
    path: str
    name: str
    code: str

    @staticmethod
    def read(argument: str) -> FunctionSource:
        file, _, name = argument.rpartition(":")
        if not file or not name.isidentifier():
            raise UsageError(f"--function must be FILE.py:NAME, as in f.py:clean, got {argument!r}")
        path = location(file, "--function")
        source = FunctionSource(str(path), name, read_text(path, "--function"))
        source.load()  # so that a mistake shows before the work
        return source

    @property
    def settings(self) -> dict[str, str]:
        digest = hashlib.sha256(self.code.encode()).hexdigest()
        return {"function": f"{Path(self.path).name}:{self.name}", "function_sha256": digest}

    def load(self) -> TextFunction:
        module = ModuleType(f"corpusmill_function_{uuid.uuid4().hex}")
        module.__file__ = self.path
        sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
        try:
            exec(compile(self.code, self.path, "exec", dont_inherit=True), vars(module))
        except SyntaxError as error:
            raise UsageError(f"{error.filename}:{error.lineno}: {error.msg}. Mend it.") from None
        except (Exception, SystemExit) as error:
            advice = "Mend it."
            if isinstance(error, ImportError):
                advice = "Only this file is sent to the workers, so install what it imports."
            raise UsageError(f"loading --function {_raised(error, self.path)}. {advice}") from None
        if not callable(function := getattr(module, self.name, None)):
            raise UsageError(f"{self.path} has no function {self.name!r}. Check --function.")
        return function  # type: ignore[no-any-return]


def _raised(error: BaseException, path: str | None) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == path]
    where = f" at {path}:{frames[-1].lineno}" if frames else ""
    return f"raised {type(error).__name__}{f': {error}' if str(error) else '':.300}{where}"


class _Caller(NamedTuple):
    function: TextFunction
    path: str | None
    settings: dict[str, str]

    @staticmethod
    def of(function: FunctionSource | TextFunction) -> _Caller:
        if isinstance(function, FunctionSource):
            return _Caller(function.load(), function.path, function.settings)
        path = getattr(getattr(function, "__code__", None), "co_filename", None)
        name = getattr(function, "__name__", type(function).__name__)
        return _Caller(function, path, {"function": name})

    def applied_to(self, batch: Batch[Any]) -> Batch[Any]:
        texts, rows = batch.data.parts.texts(), batch.data.row_of_each_part.tolist()
        results = [self._call(text, batch, row) for text, row in zip(texts, rows, strict=True)]
        notes = {  # after any earlier function's, with commas between
            name: ",".join(filter(None, [batch.settings.stated.get(name), value]))
            for name, value in self.settings.items()
        }
        parts = articles.Articles.from_texts([result or "" for result in results])
        is_refused = np.array([result is None for result in results], bool)
        return batch.noting(**notes).rewriting(parts, "articles_edited", (is_refused, "function"))

    def _call(self, text: str, batch: Batch[Any], row: int) -> str | None:
        if not text or text.isspace():
            return text
        try:
            result: object = self.function(text)
        except (Exception, SystemExit) as error:
            raise self._failure(batch, row, _raised(error, self.path)) from None
        if result is None:
            return None
        if result is text:
            return text
        if not isinstance(result, str):
            problem = f"returned {type(result).__name__}, and must return a string or None"
            raise self._failure(batch, row, problem)
        whole: str = articles.without_surrogates(result)
        return whole if whole.strip() else None

    def _failure(self, batch: Batch[Any], row: int, problem: str) -> InputError:
        where = batch.place_of(row)
        return InputError(f"{where}{self.settings['function']} {problem}. Mend the function.")
