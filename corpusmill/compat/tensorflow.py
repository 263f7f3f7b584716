"""Loading record files that have no manifest, such as those of bert4keras's script."""

from typing import Any

import numpy as np
import tensorflow as tf

from corpusmill.errors import InputError
from corpusmill.loaders.graph_calls import graph_function
from corpusmill.records.converters import converter_of
from corpusmill.records.features import MASK_IDS, TOKEN_IDS
from corpusmill.shards import tfrecord
from corpusmill.task_traits import traits_of
from corpusmill.tasks.pretraining import Presentation
from corpusmill.tokens.special import SpecialIds

_OPEN_FILES = 16
_SHUFFLED_BATCHES = 1000


def load_record_files(task: str, names: list[str], length: int, batch_size: int, sep: int) -> Any:
    traits, convert = traits_of(task), converter_of(task)
    schema = dict.fromkeys([TOKEN_IDS, MASK_IDS] if traits.is_masked else [TOKEN_IDS], length)
    special = SpecialIds(pad=-1, unk=None, cls=-1, sep=sep, mask=None)  # only [SEP] is needed

    def batch(records: list[bytes], seed: int) -> Any:
        lists, valid = tfrecord.decode(records, schema)
        if not valid.all():
            names = " and ".join(feature.name for feature in schema)
            raise InputError(
                f"a record lacks {names} of {length} ids. Check sequence_length, "
                f"and that the files were written for {task}."
            )
        features = {each: rows.values.reshape(-1, length) for each, rows in lists.items()}
        states = np.random.default_rng(abs(seed)).integers(0, 1 << 63, len(records), np.uint64)
        return Presentation(traits).for_tf(convert(features, special, states=states))

    def parse(records: Any, seed: Any) -> Any:
        return tf.nest.flatten(batch(records.tolist(), int(seed)))

    specs = tf.nest.map_structure(
        lambda empty: tf.TensorSpec([batch_size, *empty.shape[1:]], empty.dtype), batch([], 0)
    )
    compression = "GZIP" if names and names[0].endswith(".gz") else ""
    records = tf.data.TFRecordDataset(names, compression, num_parallel_reads=_OPEN_FILES)
    batches = records.shuffle(batch_size * _SHUFFLED_BATCHES).repeat().batch(batch_size, True)
    seeded = tf.data.Dataset.zip(batches, tf.data.Dataset.random(rerandomize_each_iteration=True))
    return seeded.map(graph_function(parse, specs)).prefetch(2)
