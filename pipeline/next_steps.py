"""The last lines of a summary, which say how to train on the data. Each can be pasted as it is."""

import glob
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from corpusmill.batch import TRAIN, VALIDATION
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.mixing import Blend, SourceDataset
from corpusmill.dataset.names import split_stem
from corpusmill.errors import printable
from corpusmill.records.separation import is_packed
from corpusmill.storage import Location, scheme_of
from corpusmill.task_traits import traits_of

Line = tuple[str, str]


def dataset_steps(manifest: Manifest, folder: Location) -> Iterator[Line]:
    if manifest.output_format == "megatron":
        yield from _megatron_rows([SourceDataset("", folder, manifest)], None)
    elif manifest.settings.record_format == "bert" and manifest.output_format == "tfrecord":
        predictions = manifest.settings.max_predictions
        yield (
            "trainer",
            f"--max_seq_length={manifest.width} --max_predictions_per_seq={predictions}",
        )
    elif is_packed(manifest.settings):
        yield _loader_row(folder)
    if traits_of(manifest.task).has_replies and manifest.output_format == "parquet":
        yield load_dataset_row(folder, dict.fromkeys(shard.split for shard in manifest.shards))
        yield "trl", "SFTConfig(max_length=None)"


def mixture_steps(blend: Blend, folder: Location) -> Iterator[Line]:
    manifests = [source.manifest for source in blend.sources]
    if manifests[0].output_format == "megatron":
        yield from _megatron_rows(blend.sources, blend.weights)
        return
    if any(is_packed(manifest.settings) for manifest in manifests):
        yield _loader_row(folder)
    name = str(folder.absolute()).rstrip("/")
    command = f"corpusmill export {shell_word(name)} --output {shell_word(f'{name}-export')}"
    yield "datasets", command


def load_dataset_row(folder: Location, splits: Iterable[str]) -> Line:
    """`datasets` takes no URL as a folder, and it would take brackets in a name for a pattern."""
    name = str(folder.absolute()).rstrip("/")
    if not scheme_of(name) and glob.escape(name) == name:
        return "load", f"datasets.load_dataset({name!r})"
    files = {split: f"{glob.escape(name)}/{split_stem(split)}-*.parquet" for split in splits}
    return "load", f'datasets.load_dataset("parquet", data_files={files!r})'


def _loader_row(folder: Location) -> Line:
    return "train on", f"corpusmill.open({str(folder)!r}).to_torch(batch_size=2, model=model)"


def _megatron_rows(
    sources: Sequence[SourceDataset], weights: Sequence[float] | None
) -> Iterator[Line]:
    """Without weights, Megatron would stop after one epoch, however many samples it is to draw."""
    scheme = scheme_of(str(sources[0].folder))
    if scheme not in ("", "s3"):
        yield (
            "megatron",
            f"cannot read {scheme}://. Copy the folder to a disk, and inspect it there.",
        )
        return
    train, held_out = _blend(sources, TRAIN, weights), _blend(sources, VALIDATION, None)
    words = ["--train-data-path", *train, *(["--valid-data-path", *held_out] if held_out else [])]
    if scheme:  # Megatron never checks its copies, so each dataset has a folder of its own for them
        digest = sha256("".join(each.manifest.identity for each in sources).encode()).hexdigest()
        cache = f"megatron-cache/{digest[:16]}"
        words += ["--object-storage-cache-path", cache, "--data-cache-path", cache]
        words += ["--no-mmap-bin-files"]
    yield "megatron", " ".join(map(shell_word, words))
    # Given the folder, PaddleNLP would weigh all shards the same, and train on the held-out ones.
    if not scheme and " ".join(train).split() == train:  # it cuts the list at any space
        yield "paddlenlp", f"--input_dir {shell_word(' '.join(train))}"


def _blend(
    sources: Sequence[SourceDataset], split: str, weights: Sequence[float] | None
) -> list[str]:
    """A weight and a prefix for each shard. A source's weight is divided by its shards' sizes."""
    shards = [[s for s in each.manifest.shards if s.split == split] for each in sources]
    sizes = [sum(shard.bytes for shard in own) for own in shards]
    words = []
    for source, own, size, weight in zip(sources, shards, sizes, weights or sizes, strict=True):
        for shard in own if weight else ():
            share = weight / sum(weights or sizes) * shard.bytes / size
            words += [
                f"{share:.6g}",
                str(source.folder.absolute() / shard.name).removesuffix(".bin"),
            ]
    return words


def shell_word(word: str) -> str:
    r"""Quoted for bash and zsh. What a terminal cannot be shown is spelled out as bytes.

    >>> print(shell_word("out/a"), shell_word("my data"), shell_word("it's\x1b"))
    out/a 'my data' $'it\x27s\x1b'
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if printable(word).encode(encoding, "replace").decode(encoding) == word:
        return shlex.quote(word)
    spelled = (
        chr(b) if 31 < b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word)
    )
    return f"$'{''.join(spelled)}'"
