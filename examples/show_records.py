"""Print a few masked records of a roberta dataset, as TensorFlow reads them.

python examples/show_records.py DIR
"""

import os
import signal
import sys

from tokenizers import Tokenizer

import corpusmill


def main(folder: str) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    data = corpusmill.open(folder)
    tokenizer = Tokenizer.from_file(str(data.path / "tokenizer.json"))

    def text(ids: list[int]) -> str:
        tokens = [tokenizer.id_to_token(token_id) or "" for token_id in ids]
        return " ".join(token for token in tokens if token != "[PAD]").replace(" ##", "")

    x, _ = next(iter(data.to_tf(batch_size=3)))
    for shown, original in zip(x["Input-Token"], x["token_ids"], strict=True):
        print("model sees:", text(shown.numpy().tolist()))
        print("original:  ", text(original.numpy().tolist()), end="\n\n")


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it with no traceback
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
