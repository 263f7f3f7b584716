"""--function: the user's own code, which rewrites or drops each article."""

import hashlib
import sys
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from corpusmill.articles import Articles, without_surrogates
from corpusmill.batch import Batch
from corpusmill.curating.dropping import dropping, place_of
from corpusmill.errors import InputError, UsageError
from corpusmill.storage import location, read_text

TextFunction = Callable[[str], str | None]


@dataclass(frozen=True)
class FunctionSource:
    """It travels in the pipeline's graph, and never through the staging folder, so that whoever
    can write to the output still cannot make a worker run code.
    """

    path: str
    name: str
    code: str

    @staticmethod
    def read(argument: str) -> "FunctionSource":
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


class FunctionCaller:
    def __init__(self, function: FunctionSource | TextFunction) -> None:
        self._path: str | None
        if isinstance(function, FunctionSource):
            self._function, self._path = function.load(), function.path
            self._settings = function.settings
        else:
            self._function = function
            self._path = getattr(getattr(function, "__code__", None), "co_filename", None)
            self._settings = {"function": getattr(function, "__name__", type(function).__name__)}

    def __call__(self, batch: Batch[Articles]) -> Batch[Articles]:
        texts = batch.data.texts()
        results = [text and self._call(text, batch, index) for index, text in enumerate(texts)]
        kept = [result for result in results if result is not None]
        edited = sum(
            result not in (text, None) for text, result in zip(texts, results, strict=True)
        )
        unwanted = np.array([result is None for result in results], bool)
        # After any earlier function's, with commas between.
        notes = {
            name: ",".join(filter(None, [batch.settings.stated.get(name), value]))
            for name, value in self._settings.items()
        }
        batch = dropping(batch.noting(**notes), unwanted, "function")
        return batch.holding(
            batch.data.rewritten(Articles.from_texts(kept)), {"articles_edited": edited}
        )

    def _call(self, text: str, batch: Batch[Articles], index: int) -> str | None:
        try:
            result: object = self._function(text)
        except (Exception, SystemExit) as error:
            raise self._failure(batch, index, _raised(error, self._path)) from None
        if result is None:
            return None
        if result is text:
            return text
        if not isinstance(result, str):
            problem = f"returned {type(result).__name__}, and must return a string or None"
            raise self._failure(batch, index, problem)
        whole = without_surrogates(result)
        return whole if whole.strip() else None

    def _failure(self, batch: Batch[Articles], index: int, problem: str) -> InputError:
        where = place_of(batch, index)
        return InputError(f"{where}{self._settings['function']} {problem}. Mend the function.")
