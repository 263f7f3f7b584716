import tensorflow as tf

from corpusmill import Collator
from tests.corpusmill.collating.contract import Bfloat16Contract


class TestTensorFlow(Bfloat16Contract):
    backend, module, tensor_class = "tensorflow", tf, tf.Tensor

    def tensor(self, values, dtype):
        return tf.constant(values, dtype)


def test_batches_feed_a_dataset():
    collator = Collator("tensorflow")
    dataset = tf.data.Dataset.from_generator(
        lambda: map(collator, [[{"ids": [1, 2]}, {"ids": [3]}]]),
        output_signature={"ids": tf.TensorSpec([None, None], tf.int64)},
    )
    assert [batch["ids"].numpy().tolist() for batch in dataset] == [[[1, 2], [3, 0]]]


def test_string_tensors_are_passed_through():
    text = tf.constant(["a"])
    assert Collator("tensorflow")([text])[0] is text
