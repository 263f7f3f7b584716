"""manifest.json: what a dataset holds and how it was made. See docs/format.md."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from types import GenericAlias
from typing import Any, TypeVar, get_origin

from corpusmill.batch import TRAIN, VALIDATION, Dropped
from corpusmill.concurrency import Result
from corpusmill.dataset import names
from corpusmill.errors import DatasetError, UsageError
from corpusmill.records.features import TEXT, WORD_STARTS, Feature, Kind, Schema
from corpusmill.settings import Settings
from corpusmill.shards import FORMATS, ShardFormat, shard_format
from corpusmill.storage import Location, exists, is_folder, open_file, read_bytes, reason

FORMAT_VERSION = 3  # the newest that this release reads
_OPTIONAL = "labels", "sources", "made_from", "dropped", "feature_kinds"  # left out if empty
# The settings that are not among the "options", with their types.
_OWN_KEYS = {
    "task": str,
    "input": dict,
    "tokenizer": dict,
    "labels": dict,
    "sources": list,
    "made_from": dict,
}
MIXTURE = "mixture"  # the key that only a mixture's manifest has
IN_EARLIER_DATASET = "in_earlier_dataset"  # a reason for dropping

# Manifests of corpusmill 0.1 have no feature_kinds, and these are the ones that they imply.
_IMPLIED_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["token_ids", "input_ids", "x", "masked_lm_ids"], "ids"),
    **dict.fromkeys(["mask", "input_mask"], "attention"),
    "mask_ids": "masks",
    "word_starts": "flags",
    "length": "length",
    "y": "label",
    "source": "source",
    "masked_lm_weights": "weights",
}

# Always present, in this order, so that a zero is seen to be a zero.
COUNT_NAMES = (
    "input_bytes",
    "articles_read",
    "articles_used",
    "articles_empty",
    "articles_rejected",
    "articles_held_out",
    "header_lines_skipped",
    "characters",
    "broken_characters",
    "characters_dropped",
    "sentences",
    "tokens",
    "unknown_tokens",
    "tokens_truncated",
    "records_per_pass",
    "special_tokens",
    "padding",
    "maskable_tokens",
    "masked_tokens",
)

Entry = TypeVar("Entry", "StoredFile", "Shard", "Manifest")


@dataclass(frozen=True)
class StoredFile:
    name: str
    bytes: int
    sha256: str

    @staticmethod
    def describe(path: Location) -> "StoredFile":
        with open_file(path) as file:
            digest = hashlib.file_digest(file, "sha256")
            return StoredFile(path.name, file.tell(), digest.hexdigest())


@dataclass(frozen=True)
class Shard(StoredFile):
    split: str
    pass_index: int | None
    records: int


def checksum_of(files: Iterable[StoredFile]) -> str:
    """Of their names and their content."""
    listing = sorted(f"{file.name} {file.sha256}\n" for file in files)
    return hashlib.sha256("".join(listing).encode()).hexdigest()


def split_named(name: str) -> str:
    return VALIDATION if name == "valid" else name  # as the flag spells it


def by_pass(shards: Iterable[Shard]) -> dict[tuple[str, int | None], list[Shard]]:
    """The shards of each split and pass, in the order in which they came."""
    groups = defaultdict(list)
    for shard in shards:
        groups[shard.split, shard.pass_index].append(shard)
    return dict(sorted(groups.items()))


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int
    settings: Settings
    features: dict[str, int | None]  # name to length, or None where that varies
    feature_kinds: dict[str, Kind] = field(default_factory=dict)
    libraries: dict[str, str]
    counts: dict[str, int]
    rejects: dict[str, int]  # by reason
    tallies: dict[str, dict[str, int]] = field(default_factory=dict)
    files: list[StoredFile]
    shards: list[Shard]
    dropped: Dropped = field(default_factory=dict)

    @property
    def task(self) -> str:
        return self.settings.task

    @property
    def all_files(self) -> list[StoredFile]:
        return [*self.files, *self.shards]

    @cached_property
    def checksum(self) -> str:
        return checksum_of(self.all_files)

    @cached_property
    def identity(self) -> str:
        """Of what it was made from and what came of that. Whatever depends on it keeps this."""
        text = json.dumps([self.options, self.settings.made_from, self.checksum], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def dropped_by(self, reason: str, by: str) -> int:
        return int(self.dropped.get(reason, {}).get("by", {}).get(by, 0))

    @property
    def has_dynamic_masks(self) -> bool:
        return WORD_STARTS in self.schema

    @cached_property
    def schema(self) -> Schema:
        kinds = self.feature_kinds or _IMPLIED_KINDS
        widths = self.features.items()
        return {Feature(name, kinds.get(name, "numbers")): width for name, width in widths}

    @property
    def text_feature(self) -> Feature:
        return next(iter(self.schema))

    @property
    def width(self) -> int | None:
        """The positions in a record, or None where that varies."""
        return self.schema[self.text_feature]

    @property
    def usual_width(self) -> int:
        """The same, or else the average. Text has characters for positions."""
        if self.width:
            return self.width
        size = self.counts.get("tokens") or self.counts["characters"]
        return size // max(self.counts["records_per_pass"], 1) + 1

    @property
    def output_format(self) -> str:
        return self.settings.output_format

    @cached_property
    def shard_format(self) -> ShardFormat:
        return shard_format(self.schema, self.settings)

    @property
    def is_text(self) -> bool:
        return TEXT in self.schema

    @property
    def is_all_copies(self) -> bool:
        """Whether earlier datasets left it nothing to train on. Only a recipe publishes such."""
        return IN_EARLIER_DATASET in self.dropped and all(s.split != TRAIN for s in self.shards)

    @property
    def has_origins(self) -> bool:
        return any(file.name == names.ORIGINS for file in self.files)

    def shards_of(self, split: str, folder: Location) -> list[Shard]:
        split = split_named(split)
        shards = [shard for shard in self.shards if shard.split == split]
        if not shards and self.is_all_copies:
            raise UsageError(
                f"{folder} has nothing to train on, since its articles copy those of earlier "
                "datasets. Leave it out, or pass its recipe's folder."
            )
        if not shards:
            splits = ", ".join(dict.fromkeys(shard.split for shard in self.shards))
            raise UsageError(
                f"{folder} has no split {split!r} (found: {splits}). A validation split comes "
                "from building with --valid, or a large enough --validation_fraction."
            )
        return shards

    @property
    def options(self) -> dict[str, Any]:
        """As they are stored and shown. Code asks `settings`."""
        apart = *_OWN_KEYS, "field_types"
        return {key: value for key, value in self.settings.stated.items() if key not in apart}

    def to_dict(self) -> dict[str, Any]:
        """A copy, so that a caller who changes it changes nothing here."""
        own = {key: getattr(self.settings, key) for key in _OWN_KEYS}
        stated = deepcopy(own | {"identity": self.identity, "options": self.options})
        rest = asdict(replace(self, settings=Settings()))
        del rest["settings"]
        document = {"format_version": self.format_version, **stated, **rest}
        return {key: value for key, value in document.items() if value or key not in _OPTIONAL}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, ensure_ascii=False) + "\n"


def read_manifest(folder: Location) -> Manifest:
    def parse(document: dict[str, Any]) -> Manifest:
        if MIXTURE in document:
            raise DatasetError(
                f"{folder} is the mixture of a recipe, and not one dataset. Name one of the "
                "sources in it, or another folder."
            )
        document["settings"] = _settings_of(document)
        files = [*document["files"], *document.get("more_files", ())]  # 0.2 had two lists
        document["files"] = [_entry(StoredFile, each) for each in files]
        document["shards"] = [_entry(Shard, each) for each in document["shards"]]
        manifest = _entry(Manifest, document)
        if manifest.output_format not in FORMATS:
            raise ValueError(f"its output_format is {manifest.output_format!r}")
        for name, times in Counter(file.name for file in manifest.all_files).items():
            if times > 1 or not names.is_dataset_file(name):
                raise ValueError(f"it lists {name!r}{' more than once' * (times > 1)}")
        return manifest

    return read_document(folder, parse)


def _settings_of(document: dict[str, Any]) -> Settings:
    own = {key: document[key] for key in _OWN_KEYS if key in document or key not in _OPTIONAL}
    for key, value in own.items():
        if not isinstance(value, _OWN_KEYS[key]):
            raise TypeError(f"{key} is {value!r}")
    return Settings.of(document["options"] | own)


def read_document(folder: Location, parse: Callable[[dict[str, Any]], Result]) -> Result:
    """What `parse` makes of the folder's manifest.json. Its failures are explained as damage."""
    path = folder / names.MANIFEST
    try:
        document = json.loads(read_bytes(path))
        if document["format_version"] > FORMAT_VERSION:
            raise DatasetError(
                f"{folder}: its format_version is {document['format_version']}, and this "
                f"corpusmill reads up to {FORMAT_VERSION}. Upgrade corpusmill."
            )
        return parse(document)
    except (FileNotFoundError, NotADirectoryError):
        raise DatasetError(f"{folder}: {_why_no_manifest(folder)}") from None
    except OSError as error:
        raise DatasetError(f"{path}: {reason(error)}. Check access to it.") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DatasetError(
            f"{path}: damaged, or not a corpusmill manifest ({_said(error):.200}). Restore it, "
            "or build into another folder."
        ) from None


def _said(error: Exception) -> str:
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def _entry(kind: type[Entry], document: dict[str, Any]) -> Entry:
    """Keys that a later release of the same format version added are passed over."""
    known = [each for each in fields(kind) if each.name in document]
    for each in known:
        is_generic = isinstance(each.type, GenericAlias)
        expected: Any = get_origin(each.type) if is_generic else each.type
        if not isinstance(value := document[each.name], expected):
            raise TypeError(f"{each.name} is {value!r}")
    return kind(**{each.name: document[each.name] for each in known})


def _why_no_manifest(folder: Location) -> str:
    if exists(folder / names.EXPORT):
        return "it is an export, which other readers open. Pass the folder that it was made from."
    if exists(folder / names.STAGING) or exists(folder / names.RECIPE_STATE):
        return "its build has not finished. Wait for it, or run the same command again."
    remedy = "Pass the --output of a finished build."
    if is_folder(folder):
        return f"no {names.MANIFEST}, so it is not a whole dataset. {remedy}"
    return f"no such folder. {remedy}"
