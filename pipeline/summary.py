"""The few lines that sum up a dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from corpusmill.batch import TEST, TRAIN, VALIDATION, dropped_text
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.names import DROPPED, REJECTED
from corpusmill.errors import printable, warn
from corpusmill.histograms import CLASSES
from corpusmill.sizes import counted, size_text
from corpusmill.steps.curating import CURATING
from corpusmill.storage import Location
from corpusmill.task_traits import traits_of
from pipeline.chat_summary import chat_rows
from pipeline.next_steps import Line, dataset_steps

_ALARMING_UNKNOWN_SHARE = 0.1
_CLASSES_SHOWN = 12
_COMPANIONS_SHOWN = _DETAILS_SHOWN = 20
SKIPPED_RECORDS = {
    "other_records": "that are requests, or describe the crawl",
    "revisits": "of pages that had not changed",
    "redirects": "that are redirects",
    "failures": "with another status than 200",
    "not_html": "that are not HTML",
}
_LEFT_OUT = {
    "files_skipped": "hidden files and markers",
    "header_lines_skipped": "title lines and repeated headers",
    "broken_characters": "halves of surrogate pairs",
    "characters_dropped": "characters after an article's last full stop (--compat)",
    "bytes_dropped": "bytes that the tokenizer has no token for",
    "crawl_records_skipped": "WET records that describe the crawl",
    **{f"skipped_{name}": f"WARC records {what}" for name, what in SKIPPED_RECORDS.items()},
    "system_turns": "system turns",
    "rounds_truncated": "rounds past --max_rounds",
}


def print_summary(
    manifest: Manifest, heading: str, folder: "Location | None", seconds: float | None = None
) -> None:
    """With a `folder`, it ends with how to train on that."""
    counts = Counter(manifest.counts)
    size = sum(shard.bytes for shard in manifest.shards)
    shards = counted(len(manifest.shards), "shard")
    print(printable(f"{heading}: {shards}, {size_text(size)}"))
    rows = [
        *reading_rows(manifest),
        *tokenizer_rows(manifest),
        *chat_rows(manifest),
        *_record_rows(manifest, counts),
        *_class_rows(manifest),
        *(dataset_steps(manifest, folder) if folder else ()),
    ]
    print_rows(rows if seconds is None else [*rows, time_row(manifest, seconds)])
    if counts["unknown_tokens"] > _ALARMING_UNKNOWN_SHARE * counts["tokens"]:
        warn("over a tenth of the tokens are [UNK]. Check --vocab, --lower_case and --encoding.")
    for warning in filter(None, (step.warning(manifest) for step in CURATING)):
        warn(warning)
    filled = sum(shard.split == TRAIN and not shard.pass_index for shard in manifest.shards)
    if filled < (asked := manifest.settings.num_shards or 0):
        why = "dropping left the rest no text"
        if manifest.output_format == "megatron":
            why = "more would be too short for Megatron"
        warn(f"a pass has {filled} of the {asked} shards asked for: {why}.")
    if (classes := sorted(map(int, manifest.settings.labels))) and classes[-1] >= len(classes):
        warn(
            f"the {len(classes):,} classes are numbered from {classes[0]} to {classes[-1]}, so a "
            f"model's head would need {classes[-1] + 1:,}. Pass --renumber_labels to number them "
            "from 0."
        )


def print_rows(rows: Iterable[Line]) -> None:
    for label, text in rows:
        print(printable(f"  {label:<9} {text}"))


def time_row(manifest: Manifest, seconds: float) -> Line:
    return "time", f"{seconds:,.1f} s for {size_text(manifest.counts['input_bytes'])} of input"


def reading_rows(manifest: Manifest, rejects_file: str = REJECTED) -> Iterator[Line]:
    counts = manifest.counts
    used, empty, rejected = (counts[f"articles_{fate}"] for fate in ("used", "empty", "rejected"))
    fates = f"{used:,} used + {empty:,} empty + {rejected:,} rejected"
    fates += f" + {counts['articles_dropped']:,} dropped" if manifest.dropped else ""
    yield manifest.settings.noun, f"{counts['articles_read']:,} read = {fates}"
    if manifest.dropped:
        yield "dropped", dropped_text(manifest.dropped)
    details = [*drops_in_detail(manifest)]
    yield from details[:_DETAILS_SHOWN]
    if more := len(details[_DETAILS_SHOWN:]):
        yield "", f"and {more:,} more, which the report and the manifest list"
    if manifest.settings.save_dropped:
        yield "saved", f"the dropped articles, in {DROPPED}"
    if changes := rewritten(manifest):
        yield "rewritten", changes
    if rejected:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in manifest.rejects.items())
        yield "rejected", f"{reasons}; see {rejects_file}"
    for loss in left_out(manifest):
        yield "left out", loss


def drops_in_detail(manifest: Manifest) -> Iterator[Line]:
    """What each condition, earlier dataset and evaluation set dropped, even if that was nothing."""
    return chain.from_iterable(step.summary(manifest) for step in CURATING)


def rewritten(manifest: Manifest) -> str:
    ways = "edited", "normalized", "converted", "shortened", "masked", "folded"
    counts = {how: manifest.counts.get(f"articles_{how}") for how in ways}
    return ", ".join(f"{count:,} {how}" for how, count in counts.items() if count)


def left_out(manifest: Manifest) -> Iterator[str]:
    kinds = manifest.settings.input.get("companion_kinds", {})
    splits = [name for name, kind in kinds.items() if kind.endswith(" split")]
    in_splits = manifest.settings.input.get("in_other_splits", 0)
    others = [name for name in kinds if name not in splits]
    for count, what, names in (
        (in_splits, "of other splits", splits),
        (manifest.settings.input.get("companions", 0) - in_splits, "beside the data", others),
    ):
        if count:
            names = names[:_COMPANIONS_SHOWN]
            more = f" and {count - len(names):,} more" if count > len(names) else ""
            yield f"{counted(count, 'file')} {what}: {', '.join(names)}{more}"
    for name, what in _LEFT_OUT.items():
        if count := manifest.counts.get(name) or manifest.settings.input.get(name):
            yield f"{count:,} {what}"
    if count := manifest.counts["tokens_truncated"]:
        rows = manifest.counts.get("rows_truncated")
        where = f"of {rows:,} over-long rows" if rows else "past the limit"
        where = "of over-long sentences" if manifest.settings.compat else where
        yield f"{count:,} tokens {where} ({truncating_flag(manifest)})"


def tokenizer_rows(manifest: Manifest) -> Iterator[Line]:
    """The special tokens that the records hold, with why each was chosen, and any slow path."""
    tokens = manifest.settings.tokenizer.get("special_tokens", {})
    is_framed = traits_of(manifest.task).is_framed and manifest.settings.special_tokens
    if "eos" in tokens and is_framed:
        told = {
            role: f"{each['token']} ({each['id']}, from {each['source']})"
            for role, each in tokens.items()
        }
        has_start = manifest.settings.start_ids != []
        start = told.get("bos", "the end token") if has_start else "none"
        yield "framing", f"by {manifest.settings.framing}: start {start}, end {told['eos']}"
        yield "pad", told.get("pad", "the end token")
    if why := manifest.settings.tokenizer.get("slow_because"):
        yield "tokenizer", f"the tokenizers library, not the fast path, since {why}"


def truncating_flag(manifest: Manifest) -> str:
    if manifest.settings.compat:
        return "--compat"
    return "--max_tokens" if manifest.settings.max_tokens else "--sequence_length"


def class_counts(manifest: Manifest) -> dict[str, dict[str, int]]:
    """For each split, the rows of each class, under its label."""
    labels = manifest.settings.labels
    return {
        name.removeprefix(CLASSES): {labels.get(y, "unlabelled"): n for y, n in bins.items()}
        for name, bins in sorted(manifest.tallies.items(), key=lambda item: TEST in item[0])
        if name.startswith(CLASSES)
    }


def _class_rows(manifest: Manifest) -> Iterator[Line]:
    for split, classes in class_counts(manifest).items():
        shown = [f"{label}: {rows:,}" for label, rows in classes.items()][:_CLASSES_SHOWN]
        if more := len(classes) - len(shown):
            shown.append(f"and {more:,} more classes")
        yield split[:5], f"{sum(classes.values()):,} rows; {', '.join(shown)}"


def _record_rows(manifest: Manifest, counts: Counter[str]) -> Iterator[Line]:
    def share(part: str, whole: float) -> str:
        return f"{counts[part] / max(whole, 1):.2%}"

    if not manifest.is_text:
        yield "tokens", f"{counts['tokens']:,}, {share('unknown_tokens', counts['tokens'])} [UNK]"
    held_out = 0
    if manifest.settings.validation_fraction:
        held_out = sum(shard.records for shard in manifest.shards if shard.split == VALIDATION)
    text = f"{sum(shard.records for shard in manifest.shards) - held_out:,}"
    if (passes := manifest.settings.dupe_factor or 1) > 1:
        text += f" in {passes} passes"
    if length := manifest.width:
        text += f", {length} long, {share('padding', counts['records_per_pass'] * length)} padding"
    if fields := manifest.settings.keep_fields:
        text += f", with {', '.join(fields)}"
    if counts["rounds"]:
        text += f", with {counts['rounds']:,} rounds"
    yield "records", text
    if manifest.settings.validation_fraction:
        yield "held out", f"{counts['articles_held_out']:,} articles, {held_out:,} records"
    if (pairs := manifest.settings.pairs) != "none":
        negative = share("negative_pairs", counts["records_per_pass"])
        yield "pairs", f"{pairs}, {negative} with label 1"
    if counts["maskable_tokens"]:
        yield "masked", f"{share('masked_tokens', counts['maskable_tokens'])} of the tokens"
    if manifest.has_dynamic_masks:
        yield "masked", f"{manifest.settings.mask_rate:.0%} of the words, anew at each epoch"
