"""Articles to those that the user wants, by their fields, their words or the user's own code."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.building.assets import Deferred, Staged
from corpusmill.curating.blocklist import Blocker, read_blocklists
from corpusmill.curating.cleaner import Cleaner
from corpusmill.curating.conditions import Condition
from corpusmill.curating.exclusion import EvaluationSet, Excluder
from corpusmill.curating.field_filter import keeping_if
from corpusmill.curating.user_function import FunctionCaller, FunctionSource, TextFunction
from corpusmill.listing import read_evaluation_sets
from transforms.clean import CleanArticles
from transforms.read import Paths, path_names
from transforms.step import Collection, Step, steps_before


class KeepIf(Step):
    """Keeps the articles that meet all the conditions. `ReadArticles` must read its `fields`."""

    def __init__(self, *conditions: str) -> None:
        super().__init__()
        self._conditions = [*map(Condition.parse, conditions)]
        self.fields = [*dict.fromkeys(each.path for each in self._conditions)]

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        texts = [
            *batch.settings.stated.get("keep_if", ()),
            *(each.text for each in self._conditions),
        ]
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


class _Search(Step):
    """Looks for the texts of some files, and for what any cleaning before it has made of them."""

    def __init__(
        self, paths: Paths | Staged[Any], read: Callable[..., Any], make: Callable[..., Any]
    ) -> None:
        super().__init__()
        self._read = None if isinstance(paths, Staged) else partial(read, path_names(paths))
        self._make, self._drop = make, Deferred(make, self._read() if self._read else paths)

    def expand(self, articles: Collection) -> Collection:
        cleaning = [s._policy for s in steps_before(articles) if isinstance(s, CleanArticles)]
        rewriting = [policy for policy in cleaning if policy.normalize or policy.script]
        if self._read and rewriting:
            self._drop = Deferred(self._make, self._read(Cleaner(rewriting[0]).rewrite))
        return super().expand(articles)

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        yield self._drop(batch)


class DropBlocked(_Search):
    """Drops the articles that have any word of the `blocklist` files."""

    def __init__(self, blocklist: Paths | Staged[Sequence[str]]) -> None:
        super().__init__(blocklist, read_blocklists, Blocker)


class Exclude(_Search):
    """Drops the articles that have text from the evaluation sets in these files or folders."""

    def __init__(self, paths: Paths | Staged[Sequence[EvaluationSet]]) -> None:
        super().__init__(paths, read_evaluation_sets, Excluder)


class SaveDropped(Step):
    """Has `WriteExamples` write every article that any step dropped to dropped.jsonl."""

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        yield batch.noting(save_dropped=True)
