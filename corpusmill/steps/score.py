"""--score: a fastText classifier's probability, as a field."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from etils import epy

from corpusmill import extras
from corpusmill.batch import Batch
from corpusmill.dataset.manifest import Manifest, StoredFile
from corpusmill.errors import CorpusmillError, InputError, UsageError
from corpusmill.flags import flag
from corpusmill.settings import TokenKind
from corpusmill.steps.step import Step
from corpusmill.storage import Location, copy_file, exists, is_folder, location, reason

with epy.lazy_imports():
    import huggingface_hub

    from corpusmill.curating import classifiers

_PATTERN = r"[^=]*=(.+):[^:]+"
_FIELD = re.compile(r"[^\W\d]\w*")
_TAKEN = "text", "language", "language_score"
_SUFFIXES = ".bin", ".ftz"
_HUB_MODEL = re.compile(r"(\w[\w.-]*/\w[\w.-]*(?<!\.bin)(?<!\.ftz))(?:/(.+))?", re.ASCII)
_LABEL = "__label__"


def is_hub_model(name: str) -> bool:
    """OWNER/REPOSITORY, or a file in that."""
    return _HUB_MODEL.fullmatch(name) is not None


class Scorer(NamedTuple):
    field: str
    label: str
    words: TokenKind
    sha256: str
    place: str  # of the model's file


@dataclass(frozen=True)
class Score(Step):
    """Writes the probability of a label as a field, for `KeepIf` or for the output."""

    is_slow: ClassVar[bool] = True
    modules: ClassVar[Sequence[str]] = ("fasttext",)
    loads_code: ClassVar[bool] = True  # the library trusts a model's file, so its hash must be ours

    score: list[str] | None = flag(
        None,
        "FIELD=MODEL:LABEL, to write a fastText classifier's probability as a field",
        is_path=True,
        path_pattern=_PATTERN,
    )
    score_words: TokenKind | None = flag(
        None, "how the classifiers' training text was cut (default: as their words show)"
    )

    def check(self) -> None:
        if self.score_words and not self.score:
            raise UsageError("--score_words is for --score. Add that, or leave it out.")
        taken = [*_TAKEN]
        for each, name in zip(self._arguments, self.fields_written, strict=True):
            if not (re.fullmatch(_PATTERN, each) and _FIELD.fullmatch(name)):
                raise UsageError(
                    f"--score must be FIELD=MODEL:LABEL, as in edu=model.bin:good, got {each!r}"
                )
            if name.casefold() in taken:
                raise UsageError(f"--score cannot write the field {name} too. Choose another name.")
            taken.append(name.casefold())

    @property
    def _arguments(self) -> Sequence[str]:
        return [self.score] if isinstance(self.score, str) else self.score or ()

    @property
    def fields_written(self) -> Sequence[str]:
        return [each.partition("=")[0].strip() for each in self._arguments]

    def load(self) -> list[Scorer]:
        extras.require("fasttext", "--score")
        scorers, opened = [], cache(_opened)
        for each, field in zip(self._arguments, self.fields_written, strict=True):
            name, _, wanted = each.partition("=")[2].rpartition(":")
            path, digest, contents = opened(name)
            label = next((n for n in (wanted, _LABEL + wanted) if n in contents.labels), None)
            if label is None:
                known = ", ".join(n.removeprefix(_LABEL) for n in contents.labels[:20])
                raise UsageError(f"{name} has no label {wanted!r} (found: {known}). Check --score.")
            words = self.score_words or classifiers.cut_in_training(contents.chinese_words)
            scorers.append(Scorer(field, label, words, digest, str(path)))
        return scorers

    def contents(self) -> dict[str, Any]:
        return {"score": _facts(self.loaded)}

    def large_files(self) -> dict[str, Location]:
        return {each.sha256: location(each.place) for each in self.loaded}

    def value_with_files_in(self, folder: Location) -> list[Scorer]:
        return [each._replace(place=str(folder / each.sha256)) for each in self.loaded]

    def prepare(self, scorers: list[Scorer]) -> list[tuple[Scorer, Any]]:
        load = cache(_classifier)
        return [(each, load(each.place, each.sha256)) for each in scorers]

    def process(self, batch: Batch[Any], models: list[tuple[Scorer, Any]]) -> Batch[Any]:
        lines = cache(partial(classifiers.as_lines, batch.data.as_articles))
        fields = {s.field: model.probabilities(lines(s.words), s.label) for s, model in models}
        facts = _facts([scorer for scorer, _ in models])
        return batch.holding(batch.data.with_fields(fields)).noting(score=facts)

    @staticmethod
    def summary(manifest: Manifest) -> Iterator[tuple[str, str]]:
        for field, facts in manifest.settings.stated.get("score", {}).items():
            yield "score", f"{field}: {facts['label']}, with --score_words {facts['words']}"


def _facts(scorers: Sequence[Scorer]) -> dict[str, Any]:
    return {s.field: {"label": s.label, "words": s.words, "sha256": s.sha256} for s in scorers}


def _opened(name: str) -> tuple[Location, str, classifiers.Contents]:
    path = location(name, "--score")
    if not exists(path) and (on_hub := _HUB_MODEL.fullmatch(name)):
        path = _download(name, *on_hub.groups())
    elif is_folder(path):
        path /= _only_model(name, [each.name for each in path.iterdir()])
    try:
        with _on_disk(path) as file:
            return path, StoredFile.describe(file).sha256, classifiers.read_contents(file, name)
    except OSError as error:
        raise InputError(f"{name}: {reason(error)}. Check --score.") from None


def _only_model(name: str, files: Sequence[str]) -> str:
    found = sorted(each for each in files if each.endswith(_SUFFIXES))
    if len(found) != 1:
        listed = ", ".join(found[:10]) or "none"
        raise UsageError(f"{name} has no single model (found: {listed}). Pass {name}/FILE.")
    return found[0]


def _download(name: str, repository: str, file: str | None) -> Path:
    try:
        file = file or _only_model(name, huggingface_hub.list_repo_files(repository))
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except UsageError:
        raise
    except Exception as error:  # the hub's, the HTTP client's or the disk's
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{name}: no such file, and Hugging Face gave no model of that name ({cause}). Check "
            "--score."
        ) from None


@contextmanager
def _on_disk(path: Location) -> Iterator[Path]:
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="corpusmill-") as folder:
        copy_file(path, copy := Path(folder, "model"))
        yield copy


def _classifier(place: str, sha256: str) -> classifiers.Classifier:
    with _on_disk(location(place)) as file:
        if StoredFile.describe(file).sha256 != sha256:
            raise CorpusmillError(f"{place}: the model changed during the run. Run again.")
        return classifiers.Classifier(file)
