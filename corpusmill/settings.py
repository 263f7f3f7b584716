"""Settings of the core. A field made with `flag` is also a command-line flag."""

import codecs
import math
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from corpusmill.errors import UsageError

Value = TypeVar("Value")

Format = Literal[
    "jsonl", "json", "text", "wikiextractor", "sogou", "csv", "tsv", "parquet", "arrow", "wet"
]
TextUnit = Literal["line", "paragraph", "file"]
Compression = Literal["none", "gzip"]
OutputFormat = Literal["tfrecord", "parquet", "megatron", "jsonl"]
Shuffle = Literal["none", "global"]
Masking = Literal["static", "dynamic"]
Compat = Literal["bert4keras"]
SentenceRules = Literal["default", "bert4keras", "cut_sent"]
Script = Literal["simplified", "traditional"]
Dedup = Literal["exact", "near"]
Packing = Literal["greedy", "dense", "stream", "none"]
Framing = Literal["article", "record"]
MaskUnit = Literal["word", "token", "ngram"]
Pairs = Literal["none", "nsp", "sop"]
RecordFormat = Literal["bert4keras", "bert"]
TokenKind = Literal["char", "jieba", "whitespace"]

REQUIRED: Any = MISSING  # as a flag's default

NO_TOKEN = "none"  # as --bos_token

MB = 1_000_000
DEFAULT_PASSES = 10
DEFAULT_DEDUP_THRESHOLD = 0.8
DEFAULT_SHARD_SIZE_MB = 256
MAX_ARTICLE_MB = 1000
MAX_SEQUENCE_LENGTH = 1 << 20
MAX_PASSES = 100  # a worker holds one open file for each
MAX_SHARDS = 99_999

# What people mean by a name, where Python's codec of that name is narrower.
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "utf-8-sig": "utf-8"}
_DELIMITER_NAMES = {
    "tab": "\t",
    r"\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}


def size_text(size: float) -> str:
    """
    >>> [size_text(size) for size in (0, 999, 1500, 999_990, 32 * MB, 2e15)]
    ['0 B', '999 B', '1.5 KB', '1.0 MB', '32.0 MB', '2,000.0 TB']
    """
    for unit in "B", "KB", "MB", "GB", "TB":
        if size < 999.95 or unit == "TB":
            break
        size /= 1000
    return f"{size:,.{0 if unit == 'B' else 1}f} {unit}"


def flag(default: Value, help: str, *, is_path: bool = False) -> Value:
    """With `is_path`, it names files. What they hold shapes the data, and their names do not."""
    return field(default=default, metadata={"help": help, "is_path": is_path})


def group(kind: type[Value]) -> Value:
    """A field that holds another dataclass of flags. The command line shows them side by side."""
    return field(default_factory=kind)


def flags_of(settings: Any) -> Iterator[tuple[Any, Field[Any]]]:
    """Each flag of a dataclass or its instance, with the group that declares it."""
    for each in fields(settings):
        if is_dataclass(each.default_factory):
            yield from flags_of(getattr(settings, each.name, each.default_factory))
        elif each.metadata:
            yield settings, each


def check_range(name: str, value: float, lowest: float, highest: float = math.inf) -> None:
    if not lowest <= value <= highest:
        rule = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise UsageError(f"--{name} must be {rule}, got {value}")


def check_choice(name: str, value: str | None, literal: Any) -> None:
    if value is not None and value not in get_args(literal):
        raise UsageError(f"--{name} must be one of {', '.join(get_args(literal))}, got {value!r}")


def check_sequence_length(length: int) -> None:
    check_range("sequence_length", length, 4, MAX_SEQUENCE_LENGTH)  # [CLS], a token, two [SEP]


def check_validation_fraction(fraction: float) -> None:
    if not 0 <= fraction < 1:
        raise UsageError(f"--validation_fraction must be at least 0 and below 1, got {fraction}")


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How input files are read."""

    format: Format | None = flag(None, "format of all input files (default: by extension)")
    text_field: str = flag("text", "fields with the text, such as title,content or meta.body")
    text_unit: TextUnit = flag("line", "what makes one article in plain text")
    encoding: str = flag("utf-8", "encoding of the input; gbk is read as GB18030")
    max_article_mb: float = flag(64.0, "larger articles are rejected")
    rows_field: str | None = flag(None, "where in a JSON object its array of rows is: data.train")
    columns: str | None = flag(None, "names for a table that has no header, such as text,label")
    delimiter: str | None = flag(None, "what separates a table's cells, such as ';' or tab")

    def __post_init__(self) -> None:
        check_choice("format", self.format, Format)
        check_choice("text_unit", self.text_unit, TextUnit)
        check_range("max_article_mb", self.max_article_mb, 0.0001, MAX_ARTICLE_MB)
        if not all(self.fields):
            raise UsageError(f"--text_field has an empty name: {self.text_field!r}")
        if self.rows_field is not None and not self.rows_field.strip():
            raise UsageError("--rows_field is empty. Name the array, as in --rows_field data.")
        if self.delimiter is not None and (not self.delimiter or {*self.delimiter} & {*'"\r\n'}):
            raise UsageError(
                f"--delimiter must not be empty, a quote or a line end, got {self.delimiter!r}"
            )
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise UsageError(
                f"--encoding must name a text encoding, such as utf-8 or gbk, got {self.encoding!r}"
            ) from None

    @property
    def fields(self) -> list[str]:
        return [name.strip() for name in self.text_field.split(",")]

    @property
    def column_names(self) -> list[str]:
        return [name.strip() for name in self.columns.split(",")] if self.columns else []

    @property
    def cell_separator(self) -> str | None:
        return self.delimiter and _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)

    @cached_property
    def codec(self) -> str:
        name = codecs.lookup(self.encoding).name
        return _SUPERSETS.get(name, name)

    @property
    def max_article_bytes(self) -> int:
        return int(self.max_article_mb * MB)


def changed_fields(settings: Any) -> dict[str, Any]:
    """Those of a dataclass's fields that do not have their default."""
    values = {each: getattr(settings, each.name) for each in fields(settings)}
    return {each.name: value for each, value in values.items() if value != each.default}


@dataclass(frozen=True, kw_only=True)
class SpecialTokenOptions:
    """Tokens to use in place of the tokenizer's own choice."""

    eos_token: str | None = flag(None, "token that ends an article (default: the tokenizer's)")
    bos_token: str | None = flag(None, "token that starts one, or none (default: the tokenizer's)")
    pad_token: str | None = flag(
        None, "token that pads (default: the tokenizer's, or the end token)"
    )

    def __post_init__(self) -> None:
        for name, token in changed_fields(self).items():
            if not token.strip() or (token.lower() == NO_TOKEN and name != "bos_token"):
                raise UsageError(f"--{name} must name a special token, got {token!r}")
            if any("\ud800" <= each <= "\udfff" for each in token):
                raise UsageError(f"--{name} is not UTF-8. Check the terminal's encoding.")

    def refuse_any(self, why: str) -> None:
        for name in changed_fields(self):
            raise UsageError(f"{why}. Pass a tokenizer to --vocab, or leave --{name} out.")


def check_framing(framing: Framing | None, *, unilm: bool, compat: Compat | None) -> None:
    check_choice("framing", framing, Framing)
    if framing == "article" and (unilm or compat):
        why = "--compat" if compat else "unilm"
        raise UsageError(f"{why} needs each record between [CLS] and [SEP]. Leave --framing out.")


def check_packing(
    packing: Packing | None, *, unilm: bool, compat: Compat | None, framing: Framing | None = None
) -> None:
    check_choice("packing", packing, Packing)
    if packing not in (None, "greedy") and (unilm or compat):
        why = "--compat" if compat else "unilm"
        raise UsageError(f"{why} needs the text in order, in whole sentences. Leave --packing out.")
    if packing == "none" and framing == "record":
        raise UsageError("--packing none is for gpt records that are framed by article.")


def with_defaults(
    framing: Framing | None, packing: Packing | None, *, is_like_bert: bool
) -> tuple[Framing, Packing]:
    """How records are framed and packed, where the user has left either open.

    >>> with_defaults(None, None, is_like_bert=True), with_defaults(None, None, is_like_bert=False)
    (('record', 'greedy'), ('article', 'stream'))
    """
    framing = framing or ("record" if is_like_bert and packing != "none" else "article")
    return framing, packing or ("stream" if framing == "article" else "greedy")


class EarlierDataset(NamedTuple):
    """One that --dedup_against names."""

    name: str
    folder: str
    digest: str  # of its signatures
    # A source of the same recipe. Its digest is of what it is built from, which is known sooner.
    is_of_this_run: bool = False


def check_dedup(mode: Dedup | None, threshold: float | None) -> None:
    check_choice("dedup", mode, Dedup)
    if threshold is not None:
        if mode != "near":
            raise UsageError("--dedup_threshold is for --dedup near. Add that, or leave it out.")
        check_range("dedup_threshold", threshold, 0.5, 1)


@dataclass(frozen=True, kw_only=True)
class CleanPolicy:
    """How articles are rewritten, and which are dropped."""

    normalize: bool = flag(False, "NFKC, HTML entities, and characters that the vocabulary lacks")
    script: Script | None = flag(None, "convert Chinese characters with OpenCC")
    min_chars: int = flag(0, "drop articles with fewer characters, white space aside")
    min_chinese_share: float = flag(0.0, "drop articles with a smaller share of Chinese characters")
    max_repetition: float = flag(1.0, "drop articles of which a larger share repeats itself")

    def __post_init__(self) -> None:
        check_choice("script", self.script, Script)
        check_range("min_chars", self.min_chars, 0)
        check_range("min_chinese_share", self.min_chinese_share, 0, 1)
        check_range("max_repetition", self.max_repetition, 0, 1)


@dataclass(frozen=True, kw_only=True)
class MaskPolicy:
    """Each word is masked with probability `mask_rate`.

    With `compat="bert4keras"`, a record may have no mask, and a random token may be a special one.
    """

    mask_rate: float = flag(0.15, "probability that a word is masked")
    compat: Compat | None = None
    mask_unit: MaskUnit = flag("word", "ngram: spans of one to four words")
    mask_split: str = flag("80,10,10", "per cent shown as [MASK], unchanged, random")
    max_predictions: int | None = flag(None, "most masked tokens in a record, in whole words")

    def __post_init__(self) -> None:
        check_choice("compat", self.compat, Compat)
        check_choice("mask_unit", self.mask_unit, MaskUnit)
        if not 0 < self.mask_rate < 1:
            raise UsageError(f"--mask_rate must be between 0 and 1, got {self.mask_rate}")
        if self.mask_unit == "ngram":  # an unmasked word follows each span
            check_range("mask_rate", self.mask_rate, 0, 0.66)
        if self.max_predictions is not None:
            check_range("max_predictions", self.max_predictions, 1, MAX_SEQUENCE_LENGTH)
        parts = self.percentages
        if len(parts) != 3 or min(parts) < 0 or not math.isclose(sum(parts), 100):
            raise UsageError(
                "--mask_split must be three percentages that make 100, for [MASK], unchanged and "
                f"random, such as 80,10,10, got {self.mask_split!r}"
            )

    @property
    def percentages(self) -> list[float]:
        try:
            return [*map(float, self.mask_split.split(","))]
        except (ValueError, AttributeError):
            return []

    @property
    def settings(self) -> dict[str, Any]:
        """For the manifest, from which a loader makes the policy again."""
        changed = changed_fields(self)
        changed.pop("compat", None)  # an earlier step notes that
        return {"mask_rate": self.mask_rate, **changed}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "MaskPolicy":
        return cls(
            **{each.name: settings[each.name] for each in fields(cls) if each.name in settings}
        )


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """How shards are written, and when a dataset may be published."""

    output_format: OutputFormat | None = flag(
        None, "format of the shards (default: tfrecord, and for build text jsonl)"
    )
    shard_size_mb: float | None = flag(
        None, f"most megabytes in a shard, before compression (default: {DEFAULT_SHARD_SIZE_MB})"
    )
    num_shards: int | None = flag(None, "write exactly this many shards a pass, of any size")
    compression: Compression = flag("none", "compression of the shards")
    shuffle: Shuffle = flag("none", "global: mix each pass's records across all of its shards")
    max_rejected: float = flag(0.01, "fail when a larger fraction of the articles is rejected")
    overwrite: bool = flag(False, "replace the dataset that is in the output folder")

    def __post_init__(self) -> None:
        check_choice("output_format", self.output_format, OutputFormat)
        if self.output_format == "megatron" and self.compression != "none":
            raise UsageError("Megatron maps its files into memory. Leave --compression out.")
        check_choice("compression", self.compression, Compression)
        check_choice("shuffle", self.shuffle, Shuffle)
        check_range("max_rejected", self.max_rejected, 0, 1)
        if self.shard_size_mb is not None:
            check_range("shard_size_mb", self.shard_size_mb, 0.01, 1_000_000)
        if self.num_shards is not None:
            check_range("num_shards", self.num_shards, 1, MAX_SHARDS)
            if self.shard_size_mb is not None:
                raise UsageError(
                    "--num_shards decides the shards' size. Drop it or --shard_size_mb"
                )

    @property
    def shard_limit_mb(self) -> float | None:
        return None if self.num_shards else self.shard_size_mb or DEFAULT_SHARD_SIZE_MB


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    output: str = flag(REQUIRED, "folder or URL to write to", is_path=True)
    output_format: Literal["parquet", "tfrecord"] = flag("parquet", "format of the shards")
    tokens: int | None = flag(None, "tokens to train on, padding aside (default: one epoch)")
    seed: int = flag(0, "the loader's seed, of the order and of any masks that it draws")
    overwrite: bool = flag(False, "replace the export that is in the output folder")

    def __post_init__(self) -> None:
        if self.tokens is not None:
            check_range("tokens", self.tokens, 1)
