"""What the steps of a build say of themselves. Batches carry it, and the manifest stores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from corpusmill.task_traits import traits_of

Compat = Literal["bert4keras"]
Dedup = Literal["exact", "near"]
Framing = Literal["article", "record"]
Masking = Literal["static", "dynamic"]
Packing = Literal["greedy", "dense", "stream", "none"]
Pairs = Literal["none", "nsp", "sop"]
RecordFormat = Literal["bert4keras", "bert"]
Script = Literal["simplified", "traditional"]
SentenceRules = Literal["default", "bert4keras", "cut_sent"]
TokenKind = Literal["char", "jieba", "whitespace"]

DEFAULT_DEDUP_THRESHOLD = 0.8
MAIN_TEXT_VERSION = 1  # to be raised when a page comes to give another text
SIGNATURE_VERSION = 1  # of those that --dedup stores


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`stated` has all that was said. Whatever other code acts on is also a field of its own,
    whose default holds where nothing was said.

    >>> settings = Settings().noting(packing="dense", colour="red")
    >>> settings.packing, settings.framing, settings.stated
    ('dense', 'record', {'packing': 'dense', 'colour': 'red'})
    """

    stated: Mapping[str, Any] = field(default_factory=dict)

    # These have keys of their own in the manifest. The rest are its "options".
    task: str = ""
    input: Mapping[str, Any] = field(default_factory=dict)
    tokenizer: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)  # each class's id, to its label
    sources: Sequence[str] = ()  # the names of the input files
    made_from: Mapping[str, Any] = field(default_factory=dict)  # see building/identity.py

    keep_if: Sequence[str] = ()
    keep_if_scored: Sequence[str] = ()  # those of them on fields that steps write
    exclude: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by file
    normalize: bool = False
    script: Script | None = None
    dedup: Dedup | None = None
    dedup_threshold: float | None = None
    dedup_against: Sequence[str] = ()
    signature_version: int | None = None
    dedup_lines: int | None = None
    mask_pii: bool = False
    save_dropped: bool = False
    validation_fraction: float = 0.0

    lower_case: bool = False
    compat: Compat | None = None
    sequence_length: int | None = None
    max_tokens: int | None = None
    special_tokens: bool = True  # whether classify's texts are between them
    text_pair_field: str | None = None
    framing: Framing = "record"
    start_ids: Sequence[int] | None = None  # that come before an article
    packing: Packing = "greedy"
    pairs: Pairs = "none"
    masking: Masking = "static"
    mask_rate: float | None = None
    max_predictions: int | None = None
    dupe_factor: int | None = None
    record_format: RecordFormat = "bert4keras"
    keep_fields: Sequence[str] = ()
    field_types: str = ""  # of those, for Parquet. The shards have them, and the manifest does not.

    output_format: str = "tfrecord"
    compression: str = "none"
    num_shards: int | None = None

    @staticmethod
    def of(stated: Mapping[str, Any]) -> "Settings":
        typed = {name: stated[name] for name in _TYPED & stated.keys() if stated[name] is not None}
        return Settings(stated=stated, **typed)

    def noting(self, **more: Any) -> "Settings":
        return Settings.of({**self.stated, **more})

    @property
    def vocab_size(self) -> int:
        return int(self.tokenizer["vocab_size"])

    @property
    def format_version(self) -> int:
        """The oldest version whose readers would read a dataset with these settings rightly."""
        is_new = self.framing == "article" or self.text_pair_field
        needed = 2 if is_new or self.output_format != Settings.output_format else 1
        return max(needed, traits_of(self.task).format_version)

    @property
    def noun(self) -> str:
        """What the task reads, where its counts say articles."""
        return str(self.input.get("rows", "articles"))


_TYPED = {each.name for each in fields(Settings)} - {"stated"}
