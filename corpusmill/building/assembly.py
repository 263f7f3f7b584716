"""From the receipts of all units to a manifest, or to the reason why there must be none."""

import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

from corpusmill.batch import TRAIN, dropped_text, sum_dropped
from corpusmill.building.dropped_log import merge_dropped
from corpusmill.building.ownership import claim
from corpusmill.building.receipts import (
    Receipt,
    Shuffled,
    Written,
    merge_rejects,
    staged_rejects,
    unit_files,
)
from corpusmill.building.short_shards import Joined, join_short_shards
from corpusmill.building.staging import Staging
from corpusmill.dataset import names
from corpusmill.dataset.card import card_text
from corpusmill.dataset.manifest import (
    COUNT_NAMES,
    IN_EARLIER_DATASET,
    Manifest,
    Shard,
    StoredFile,
    by_pass,
)
from corpusmill.dataset.origins import origins_to_json
from corpusmill.errors import CorpusmillError, InputError, UsageError
from corpusmill.histograms import CHARACTERS_IN_MANIFEST, HistogramSum
from corpusmill.settings import Settings
from corpusmill.shards import spec_of
from corpusmill.shards.options import OutputOptions
from corpusmill.storage import Location, entries, move, write_atomically
from corpusmill.versions import library_versions


def checked_receipts(staging: Staging, options: OutputOptions) -> list[Receipt]:
    """Those of all units, if they make a dataset that may be published."""
    first = staging.receipts([0])  # it tells how many there are, which saves listing a store
    receipts = first and first + staging.receipts(range(1, first[0].unit_count))
    if not receipts or len(receipts) < receipts[0].unit_count:
        raise CorpusmillError(
            f"{staging.output}: some work units left no receipt here. All workers must write to "
            "the same folder, and no step may drop a batch."
        )
    counts = _total_counts(receipts)
    if counts["articles_rejected"]:
        _check_rejects(staging, receipts, counts, options.max_rejected)
    check_shards(staging, receipts, options.num_shards)
    return receipts


def assemble(
    staging: Staging, options: OutputOptions, shuffled: Sequence[Shuffled] | None
) -> tuple[Manifest, dict[str, str]]:
    """The manifest, and the staged name of each file in it."""
    receipts = checked_receipts(staging, options)
    counts, folder, settings = _total_counts(receipts), staging.folder, receipts[0].settings
    written: Sequence[Written] = receipts
    if options.shuffle == "global":
        written = [files for _, files in sorted(shuffled or (), key=itemgetter(0))]
    final = FinalNames(
        written, join_short_shards(folder, written, settings, options), receipts, settings
    )
    _check_staged(staging, final.shards | final.others)

    staged = {name: name for name in receipts[0].vocabulary_files}

    def new_file(name: str) -> Location:
        """Another attempt may be moving its own into place."""
        staged[name] = _name_for_this_attempt()
        return folder / staged[name]

    reasons: Counter[str] = Counter()
    if counts["articles_rejected"]:
        reasons = merge_rejects(folder, receipts, new_file(names.REJECTED))
    if settings.save_dropped:
        merge_dropped(folder, receipts, new_file(names.DROPPED))
    if final.shards or staging.source_note:
        origins = origins_to_json(unit_files(receipts), final.record_origins)
        write_atomically(new_file(names.ORIGINS), origins)
    if card := final.card():
        write_atomically(new_file(names.CARD), card)
    files = [replace(StoredFile.describe(folder / old), name=new) for new, old in staged.items()]
    staged |= {file.name: old for old, file in (final.shards | final.others).items()}
    manifest = Manifest(
        format_version=settings.format_version,
        settings=settings.noting(input={**settings.input, "units": len(receipts)}),
        features=receipts[0].features,
        feature_kinds=receipts[0].feature_kinds,
        libraries=library_versions(settings.output_format),
        counts=dict(counts),
        rejects=dict(sorted(reasons.items())),
        tallies=HistogramSum(each.histograms for each in receipts).result(CHARACTERS_IN_MANIFEST),
        dropped=sum_dropped(each.dropped for each in receipts),
        files=[*files, *final.others.values()],
        shards=[*final.shards.values()],
    )
    return manifest, staged


def _name_for_this_attempt() -> str:
    return f"merged.{uuid.uuid4().hex[:12]}"


def _total_counts(receipts: Sequence[Receipt]) -> Counter[str]:
    counts = Counter(dict.fromkeys(COUNT_NAMES, 0))
    for receipt in receipts:
        counts.update(receipt.counts)
        if dropped := sum(each["articles"] for each in receipt.dropped.values()):
            counts.update(articles_used=-dropped, articles_dropped=dropped)
    return counts


def _check_staged(staging: Staging, files: Mapping[str, StoredFile]) -> None:
    """Later, a missing file could not be told from one that is already in place."""
    sizes = entries(staging.folder)
    for name, file in files.items():
        if sizes.get(name) != file.bytes:
            raise CorpusmillError(
                f"{staging.folder / name} is missing or cut short. Run the same command again."
            )


def _check_rejects(
    staging: Staging, receipts: Sequence[Receipt], counts: Counter[str], limit: float
) -> None:
    rejected, read = counts["articles_rejected"], counts["articles_read"]
    if rejected / read > limit or rejected == read:
        # Not under the usual name: that may belong to the dataset which this run was to replace.
        kept = staging.output / names.REJECTED_BY_FAILED_RUN
        merged = staging.folder / _name_for_this_attempt()
        merge_rejects(staging.folder, receipts, merged)
        claim(staging.output, [kept.name])
        move(merged, kept)
        remedy = (
            "Mend them" if rejected == read else f"Mend them, or raise --max_rejected ({limit:g})"
        )
        raise InputError(
            f"{rejected:,} of {read:,} {receipts[0].settings.noun} were rejected, and are listed "
            f"in {kept}. {remedy}. The first: {next(staged_rejects(staging.folder, receipts))}"
        )


def check_shards(staging: Staging, receipts: Sequence[Receipt], num_shards: int | None) -> None:
    """Refuses what no run with the same input and flags could publish."""
    counts = _total_counts(receipts)
    filled = sum(any(shard.split == TRAIN for shard in receipt.shards) for receipt in receipts)
    if counts["articles_used"] and not receipts[0].features:
        return  # a task that only counts
    has_copies = any(IN_EARLIER_DATASET in receipt.dropped for receipt in receipts)
    if not filled and has_copies and staging.source_note:
        return  # the recipe goes on without it, and later sources need its signatures
    if not filled and counts["records_per_pass"]:
        raise UsageError(
            "every article was held out. Lower --validation_fraction."
            if counts["articles_held_out"]
            else "the train split has no text, so it would have no record. Check --train."
        )
    if not filled and counts["replies_too_long"]:
        raise UsageError("no reply fits in a record with its prompt. Raise --sequence_length.")
    if not filled and counts["articles_dropped"]:
        reasons = dropped_text(sum_dropped(each.dropped for each in receipts))
        more = ", or pass input that --dedup_against does not hold already" if has_copies else ""
        raise UsageError(
            f"no text is left after dropping articles ({reasons}). Loosen the filters{more}."
        )
    if not filled:
        raise InputError(
            f"the input has no text, so there would be no record ({counts['articles_read']:,} "
            f"{receipts[0].settings.noun} read, {counts['articles_empty']:,} empty). Check "
            "--input and --text_field."
        )
    # A unit may well hold nothing but copies, and no other --num_shards need do better.
    if num_shards and filled != num_shards and not counts["articles_dropped"]:
        raise UsageError(
            f"--num_shards {num_shards} cannot be met: {filled} of the input's {len(receipts)} "
            "parts hold text to train on. Lower it, or leave it out."
        )


class FinalNames:
    """`shards` and `others` have each file as it will be published, by its staged name."""

    def __init__(
        self,
        written: Sequence[Written],
        joined: Joined,
        receipts: Sequence[Receipt],
        settings: Settings,
    ) -> None:
        self._settings, suffix = settings, names.shard_suffix(settings)
        staged = [shard for each in written for shard in each.shards]
        kept = [
            new.shards[0] if (new := joined.get(shard.name)) else shard
            for shard in staged
            if joined.get(shard.name, shard)
        ]
        self.shards: dict[str, Shard] = {
            shard.name: replace(shard, name=names.shard_name(*key, index, len(group), suffix))
            for key, group in by_pass(kept).items()
            for index, shard in enumerate(group)
        }
        self.others: dict[str, StoredFile] = {}
        self.record_origins: dict[str, tuple[str, int]] = {}  # as origins.json has them
        with_shards = [
            each
            for each in (*written, *filter(None, joined.values()))
            if any(shard.name in self.shards for shard in each.shards)
        ]
        for index, each in enumerate(with_shards):
            self._add(each, names.record_origins_name(index, len(with_shards)))
        for receipt in receipts:
            self._rename(receipt.signatures, names.signatures_name(receipt.unit, len(receipts)))

    def card(self) -> str | None:
        if not spec_of(self._settings.output_format).is_read_by_datasets:
            return None
        return card_text([*self.shards.values()], names.shard_suffix(self._settings))

    def _add(self, written: Written, origins_name: str) -> None:
        self._rename(written.origins, origins_name)
        for number, staged in enumerate(written.shards):
            if shard := self.shards.get(staged.name):
                self.record_origins[shard.name] = origins_name, number
                if written.indexes:
                    self._rename(
                        written.indexes[number], names.index_name(shard.name, self._settings)
                    )

    def _rename(self, file: StoredFile | None, name: str | None) -> None:
        if file and name:
            self.others[file.name] = replace(file, name=name)
