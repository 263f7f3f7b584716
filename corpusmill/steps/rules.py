"""--rules: FineWeb-2's rules on repetition and quality."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from etils import epy

from corpusmill.batch import Batch
from corpusmill.dataset.manifest import Manifest
from corpusmill.flags import flag
from corpusmill.steps.step import Step

with epy.lazy_imports():
    import numpy as np

    from corpusmill.curating import rule_sets
    from corpusmill.curating import rules as judging

_RULE = "rule_"  # begins each of its reasons


@dataclass(frozen=True)
class ApplyRules(Step):
    """Drops each row that breaks a rule, under the name of the first that it breaks."""

    is_slow: ClassVar[bool] = True

    rules: str | None = flag(
        None,
        "drop articles by FineWeb-2's rules on repetition and quality: zh, en or FILE.yml",
        is_path=True,
        path_pattern="(?i)(?!(?:zh|en)$)(.*)",
    )

    def load(self) -> dict[str, Any]:
        return rule_sets.read_rules(str(self.rules or ""))

    def prepare(self, thresholds: dict[str, Any]) -> tuple[judging.Rules, dict[str, Any]]:
        return judging.Rules(thresholds), thresholds

    def process(self, batch: Batch[Any], prepared: tuple[Any, dict[str, Any]]) -> Batch[Any]:
        (rules, thresholds), texts = prepared, batch.judged
        broken = np.array(rules.first_broken(texts), object)
        broken[texts.lengths == 0] = ""
        reasons = [name and _RULE + name for name in broken]
        return batch.dropping_each(reasons).noting(rules=thresholds)

    @classmethod
    def drops(cls, manifest: Manifest) -> Mapping[str, int]:
        dropped = manifest.dropped.items()
        return {reason: each["articles"] for reason, each in dropped if reason.startswith(_RULE)}
