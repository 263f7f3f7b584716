"""Train a tiny masked language model in Keras on a roberta dataset."""

import argparse
import os
import signal
from typing import Any

import corpusmill

WIDTH = 64


def tiny_model(vocab_size: int) -> Any:
    import keras

    tokens = keras.Input([None], dtype="int64")
    hidden = keras.layers.Embedding(vocab_size, WIDTH)(tokens)
    hidden = keras.layers.Conv1D(WIDTH, 5, padding="same", activation="gelu")(hidden)
    return keras.Model(tokens, keras.layers.Dense(vocab_size)(hidden))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--steps", type=int, default=500, help="in an epoch, at most")
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras

    data = corpusmill.open(options.dataset)
    # Keras takes (inputs, targets, weights). Only the masked positions count.
    batches = data.to_tf(batch_size=16).take(options.steps)
    batches = batches.map(lambda x, _: (x["Input-Token"], x["token_ids"], x["is_masked"]))
    keras.utils.set_random_seed(0)
    model = tiny_model(data.manifest["tokenizer"]["vocab_size"])
    loss = keras.losses.SparseCategoricalCrossentropy(True, reduction="mean_with_sample_weight")
    model.compile(keras.optimizers.Adam(3e-3), loss)
    report = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: print(f"epoch {epoch + 1}: masked loss {logs['loss']:.3f}")
    )
    model.fit(batches, epochs=options.epochs, shuffle=False, verbose=0, callbacks=[report])


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it with no traceback
    main()
