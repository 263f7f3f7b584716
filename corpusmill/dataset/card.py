"""The file that tells `datasets.load_dataset` what a folder holds."""

from collections.abc import Sequence

from corpusmill.batch import TRAIN
from corpusmill.dataset.manifest import Shard, checksum_of
from corpusmill.dataset.names import split_stem


def card_text(shards: Sequence[Shard], suffix: str) -> str:
    """Without it, `datasets` would guess the splits from the names of all files.

    That library keys its cache by the folder's name and by this text, and by nothing in the
    shards. So their digest goes into the one field that it passes over without a warning.
    """
    lines = ["configs:", "- config_name: default", f"  description: sha256 {checksum_of(shards)}"]
    lines.append("  data_files:")
    for split in dict.fromkeys(shard.split for shard in shards) or [TRAIN]:
        lines += [f"  - split: {split}", f'    path: "{split_stem(split)}*-of-*{suffix}"']
    return "\n".join([*lines, ""])
