"""Articles to those that the user wants, by their fields, their words or the user's own code."""

import os
from collections.abc import Iterator, Sequence

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.building.assets import Deferred, Staged
from corpusmill.curating.blocklist import Blocker, read_blocklist
from corpusmill.curating.conditions import Condition
from corpusmill.curating.exclusion import EvaluationSet, Excluder, read_evaluation_sets
from corpusmill.curating.field_filter import keeping_if
from corpusmill.curating.user_function import FunctionCaller, FunctionSource, TextFunction
from transforms.read import Paths, path_names
from transforms.step import Step


class KeepIf(Step):
    """Keeps the articles that meet all the conditions. `ReadArticles` must read its `fields`."""

    def __init__(self, *conditions: str) -> None:
        super().__init__()
        self._conditions = [*map(Condition.parse, conditions)]
        self.fields = [*dict.fromkeys(each.path for each in self._conditions)]

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        texts = [*batch.settings.get("keep_if", ()), *(each.text for each in self._conditions)]
        for condition in self._conditions:
            batch = keeping_if(batch, condition)
        yield batch.noting(keep_if=texts)


class ApplyFunction(Step):
    """Calls a function, or the one that "FILE.py:NAME" names, on each article's text.

    It returns the new text, or None to drop the article.
    """

    def __init__(self, function: str | TextFunction | FunctionSource) -> None:
        super().__init__()
        given = FunctionSource.read(function) if isinstance(function, str) else function
        self._apply = Deferred(FunctionCaller, given)

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        yield self._apply(batch)


class DropBlocked(Step):
    """Drops the articles that have any word of the `blocklist` file."""

    def __init__(self, blocklist: str | os.PathLike[str] | Staged[Sequence[str]]) -> None:
        super().__init__()
        words = blocklist if isinstance(blocklist, Staged) else read_blocklist(os.fspath(blocklist))
        self._drop = Deferred(Blocker, words)

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        yield self._drop(batch)


class Exclude(Step):
    """Drops the articles that have text from the evaluation sets in these files or folders."""

    def __init__(self, paths: Paths | Staged[Sequence[EvaluationSet]]) -> None:
        super().__init__()
        sets = paths if isinstance(paths, Staged) else read_evaluation_sets(path_names(paths))
        self._drop = Deferred(Excluder, sets)

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        yield self._drop(batch)


class SaveDropped(Step):
    """Has `WriteExamples` write every article that any step dropped to dropped.jsonl."""

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        yield batch.noting(save_dropped=True)
