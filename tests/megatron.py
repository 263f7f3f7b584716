"""Giving the flags that a summary prints to a shell, and then to Megatron's own dataset builder."""

import argparse
import subprocess
from types import SimpleNamespace

import pytest


def pasted(stdout, label="megatron"):
    """The arguments that a program gets when the summary's line is pasted into bash."""
    (line,) = [each for each in stdout.split("\n") if each.startswith(f"  {label} ")]
    script = "printf '%s\\0' " + line.removeprefix(f"  {label} ")
    words = subprocess.check_output(["bash"], input=script.encode())
    return words.decode(errors="surrogateescape").split("\0")[:-1]


def flags_of(stdout):
    """As Megatron-LM's arguments.py declares them. That file is not in megatron-core."""
    parser = argparse.ArgumentParser()
    for split in "train", "valid":
        parser.add_argument(f"--{split}-data-path", nargs="*")
    parser.add_argument("--data-cache-path")
    parser.add_argument("--object-storage-cache-path")
    parser.add_argument("--no-mmap-bin-files", action="store_false", dest="mmap_bin_files")
    return parser.parse_args(pasted(stdout))


def core():
    import torch

    with pytest.MonkeyPatch.context() as patch:
        # It decorates GPU code with this, which recent releases of PyTorch no longer have.
        patch.setattr(torch.jit, "script", lambda function: function, raising=False)
        from megatron.core.datasets import blended_megatron_dataset_builder as builder
        from megatron.core.datasets import gpt_dataset, indexed_dataset, utils
    return SimpleNamespace(builder=builder, gpt=gpt_dataset, indexed=indexed_dataset, utils=utils)


def blended(stdout, length, samples, end_id=0):
    """The train and validation sets that Megatron builds when it is asked for so many samples."""
    megatron, flags = core(), flags_of(stdout)
    paths = flags.train_data_path, flags.valid_data_path, None
    config = megatron.gpt.GPTDatasetConfig(
        random_seed=0,
        sequence_length=length,
        blend_per_split=[*map(megatron.utils.get_blend_from_list, paths)],
        path_to_cache=flags.data_cache_path,
        object_storage_cache_path=flags.object_storage_cache_path,
        mmap_bin_files=flags.mmap_bin_files,
        tokenizer=SimpleNamespace(eod=end_id, vocab_size=1 << 20, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
        create_attention_mask=False,
    )
    builder = megatron.builder.BlendedMegatronDatasetBuilder
    return builder(megatron.gpt.GPTDataset, [*samples, 0], lambda: True, config).build()[:2]
