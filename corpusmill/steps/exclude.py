"""--exclude: dropping the rows that quote an evaluation set."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from etils import epy

from corpusmill.batch import Batch
from corpusmill.dataset.manifest import Manifest
from corpusmill.flags import flag
from corpusmill.sizes import counted
from corpusmill.steps.rewrite import AfterRewriting

with epy.lazy_imports():
    import numpy as np
    import orjson

    from corpusmill import listing
    from corpusmill.curating import exclusion


_REASON = "excluded"


@dataclass(frozen=True)
class Exclude(AfterRewriting):
    """Drops each row that has text from the sets, or what any rewriting has made of that."""

    reasons: ClassVar[Sequence[str]] = (_REASON,)

    exclude: list[str] | None = flag(
        None, "drop articles with text from these evaluation sets", is_path=True, takes_globs=True
    )

    def load(self) -> list[dict[str, Any]]:
        rewrite = self.rewriting.rewritten if self.rewriting else None
        return [*map(vars, listing.read_evaluation_sets(self.exclude or (), rewrite))]

    def prepare(self, loaded: list[dict[str, Any]]) -> tuple[exclusion.Excluder, dict[str, Any]]:
        sets = [exclusion.EvaluationSet(**each) for each in loaded]
        return exclusion.Excluder(sets), {each.name: _facts(each) for each in sets}

    def process(self, batch: Batch[Any], prepared: tuple[Any, dict[str, Any]]) -> Batch[Any]:
        excluder, facts = prepared
        quoted = excluder.quoted_sets(batch.judged)
        unwanted = np.zeros(len(batch.data), bool)
        unwanted[[*quoted]] = True
        by = Counter(names[0] for names in quoted.values())  # so that they add up to the total
        details = [{"evaluation_sets": names} for names in quoted.values()]
        return batch.noting(exclude=facts).dropping(unwanted, _REASON, by=by, details=details)

    @staticmethod
    def summary(manifest: Manifest) -> Iterator[tuple[str, str]]:
        if not (files := manifest.settings.exclude):
            return
        total = manifest.dropped.get(_REASON, {}).get("articles", 0)
        yield "exclude", f"{counted(total, 'article')} in all; {_too_short(files.values())}"
        sets = defaultdict(list)  # a set is a file, or the folder that holds its files
        for name in files:
            sets[name.partition("/")[0]].append(name)
        hits = {each: sum(manifest.dropped_by(_REASON, n) for n in sets[each]) for each in sets}
        for each in sorted(sets, key=lambda each: -hits[each]):
            share, short = hits[each] / max(total, 1), _too_short([files[n] for n in sets[each]])
            yield "exclude", f"{each}: {hits[each]:,} ({share:.1%}); {short}"


def _facts(each: exclusion.EvaluationSet) -> dict[str, Any]:
    digest = hashlib.sha256(orjson.dumps([each.passages, each.items])).hexdigest()
    return {"texts": each.texts, "too_short": each.too_short, "sha256": digest}


def _too_short(files: Collection[Mapping[str, int]]) -> str:
    short, items = (sum(each[key] for each in files) for key in ("too_short", "texts"))
    return f"{short:,} of {counted(items, 'item')} too short to look for"
