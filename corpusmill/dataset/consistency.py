"""Checking a manifest against itself. It states most facts twice, so an edit seldom goes unseen."""

from collections import Counter
from collections.abc import Iterator

from corpusmill.batch import TRAIN
from corpusmill.dataset import names
from corpusmill.dataset.manifest import Manifest, by_pass, format_version_for
from corpusmill.tokens.sources import TOKENIZER
from corpusmill.vocab import COUNTED_VOCAB


def contradictions(manifest: Manifest) -> list[str]:
    found: list[str] = []
    for check in _in_shards, _in_counts, _in_files, _in_options:
        try:
            found.extend(check(manifest))
        except (KeyError, TypeError, AttributeError, StopIteration) as error:
            found.append(f"a value is missing or of the wrong kind ({error})")
    return found


def _in_shards(manifest: Manifest) -> Iterator[str]:
    groups, suffix = by_pass(manifest.shards), names.shard_suffix(manifest.settings)
    for (split, pass_index), shards in groups.items():
        for index, shard in enumerate(shards):
            due = names.shard_name(split, pass_index, index, len(shards), suffix)
            if shard.name != due:
                yield f"it lists {shard.name} where {due} should be"
                break
    passes = [pass_index or 0 for split, pass_index in groups if split == TRAIN]
    if passes != [*range(manifest.settings.dupe_factor or 1)] and not manifest.is_all_copies:
        yield f"its train shards are of the passes {passes}, which is not what dupe_factor says"
    records = sum(shard.records for shard in manifest.shards if not shard.pass_index)
    if (
        manifest.counts.get("tokens") or manifest.is_text
    ):  # another task that counts none does not count its records
        yield from _differing("its shards' records", records, "records_per_pass", manifest)


def _in_counts(manifest: Manifest) -> Iterator[str]:
    counts = Counter(manifest.counts)
    if negative := [name for name, count in counts.items() if count < 0]:
        yield f"{negative[0]} is negative"
    fates = sum(counts[f"articles_{fate}"] for fate in ("used", "empty", "rejected", "dropped"))
    yield from _differing("the articles' fates", fates, "articles_read", manifest)
    rejects = sum(manifest.rejects.values())
    yield from _differing("the rejects", rejects, "articles_rejected", manifest)
    dropped = sum(each["articles"] for each in manifest.dropped.values())
    yield from _differing("the dropped articles", dropped, "articles_dropped", manifest)
    if length := manifest.width:
        used = counts["tokens"] - counts["tokens_truncated"] + counts["special_tokens"]
        if used + counts["padding"] != (positions := counts["records_per_pass"] * length):
            yield f"its tokens and padding are not the {positions:,} positions of its records"


def _in_files(manifest: Manifest) -> Iterator[str]:
    digests = {file.name: file.sha256 for file in manifest.files}
    vocabulary = digests.get(TOKENIZER) or digests.get(COUNTED_VOCAB)
    if vocabulary != manifest.settings.tokenizer.get("sha256"):
        yield "its tokenizer is not the one among its files"
    for shard in manifest.shards:
        if (index := names.index_name(shard.name, manifest.settings)) and index not in digests:
            yield f"it does not list {index}"
    if bool(manifest.rejects) != (names.REJECTED in digests):
        yield f"its rejects do not agree with whether it lists {names.REJECTED}"


def _in_options(manifest: Manifest) -> Iterator[str]:
    length = manifest.width
    if length and length != (manifest.settings.sequence_length or length):
        yield f"its records are {length:,} long, which is not its sequence_length"
    if manifest.format_version < (needed := format_version_for(manifest.settings)):
        yield f"its options need format_version {needed}"
    special = manifest.settings.tokenizer.get("special_ids", {}).values()
    if not all(0 <= (each or 0) < manifest.settings.tokenizer["vocab_size"] for each in special):
        yield "a special id is outside its vocabulary"


def _differing(what: str, total: int, count: str, manifest: Manifest) -> Iterator[str]:
    if total != (stated := manifest.counts.get(count, 0)):
        yield f"{what} add up to {total:,}, but {count} is {stated:,}"
