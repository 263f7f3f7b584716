"""Loading record files that have no manifest, such as those of bert4keras's script."""

from typing import Any

import numpy as np
import tensorflow as tf

from corpusmill.errors import InputError
from corpusmill.loaders.graph_calls import graph_function
from corpusmill.loaders.inputs import TARGET_PREFIXES, make_inputs
from corpusmill.records.examples import decode_examples
from corpusmill.tokens.special import SpecialIds

_OPEN_FILES = 16
_SHUFFLED_BATCHES = 1000


def load_record_files(task: str, names: list[str], length: int, batch_size: int, sep: int) -> Any:
    widths = dict.fromkeys(
        ["token_ids", "mask_ids"] if task == "roberta" else ["token_ids"], length
    )
    special = SpecialIds(pad=-1, unk=None, cls=-1, sep=sep, mask=None)  # only [SEP] is needed

    def parse(records: Any, seed: Any) -> Any:
        features, valid = decode_examples(records.tolist(), widths)
        if not valid.all():
            raise InputError(
                f"a record lacks {' and '.join(widths)} of {length} ids. Check sequence_length, "
                f"and that the files were written for {task}."
            )
        states = np.random.default_rng(abs(int(seed))).integers(0, 1 << 63, len(records), np.uint64)
        return tf.nest.flatten(make_inputs(task, features, special, states).for_tf())

    compression = "GZIP" if names and names[0].endswith(".gz") else ""
    records = tf.data.TFRecordDataset(names, compression, num_parallel_reads=_OPEN_FILES)
    batches = records.shuffle(batch_size * _SHUFFLED_BATCHES).repeat().batch(batch_size, True)
    seeded = tf.data.Dataset.zip(batches, tf.data.Dataset.random(rerandomize_each_iteration=True))
    return seeded.map(graph_function(parse, _signature(task, batch_size, length))).prefetch(2)


def _signature(task: str, rows: int | None, length: int) -> tuple[dict[str, Any], dict[str, Any]]:
    ids, zeros = tf.TensorSpec([rows, length], tf.int64), tf.TensorSpec([rows, 1], tf.float32)
    x = {"Input-Token": ids, "Input-Segment": ids}
    if task == "roberta":
        x |= {"token_ids": ids, "is_masked": tf.TensorSpec([rows, length], tf.float32)}
    return x, {f"{TARGET_PREFIXES[task]}_loss": zeros, f"{TARGET_PREFIXES[task]}_acc": zeros}
