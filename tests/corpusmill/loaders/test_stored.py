import keras
import numpy as np

from tests.corpora import CLS, PAD
from tests.loading import column


def test_row_numbers_undo_every_shuffle(labelled):
    batches = [*labelled.to_numpy(8, split="valid", with_rows=True)]
    rows = column(batches, "row")
    assert sorted(rows) == [*range(70)] != rows.tolist()
    assert (column(batches, "labels") == rows % 3).all()
    assert (column(batches, "attention_mask") == (column(batches) != PAD)).all()
    assert (column(batches)[:, 0] == CLS).all()


def test_to_tf_has_the_same_batches_under_the_stored_names_and_keras_takes_them(labelled):
    for (x, y), batch in zip(labelled.to_tf(8), labelled.to_numpy(8), strict=True):
        assert [*batch] == ["input_ids", "attention_mask", "labels"]
        assert all(map(np.array_equal, (x["x"], x["mask"], y), batch.values()))
    inputs = {name: keras.Input([48], dtype="int32", name=name) for name in ("x", "mask")}
    scores = keras.layers.Embedding(labelled.manifest["tokenizer"]["vocab_size"], 3)(inputs["x"])
    model = keras.Model(
        inputs, keras.ops.sum(scores * keras.ops.cast(inputs["mask"], "float32")[..., None], axis=1)
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    first, *_, last = model.fit(labelled.to_tf(8), epochs=4, verbose=0).history["loss"]
    assert last < first
