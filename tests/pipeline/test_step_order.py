"""The tokenizer has no say in which articles are kept, dropped or held out."""

import json
import random

import pytest

from tests.corpora import CLAUSES, as_json_lines, json_lines, write
from tests.decoders import END, saved, small_bpe
from tests.outputs import manifest_of

# Each is folded, or not, by what the vocabulary has.
FOLDED = ["“", '"', "—", "-", "é", "e", "後", "后", "「", "〜", "~", "３．５", ""]


def corpus(rng):
    texts = [
        clause[:cut] + rng.choice(FOLDED) + clause[cut:] + rng.choice(FOLDED)
        for clause in rng.sample(CLAUSES, 25)
        for cut in [rng.randrange(4)] * 4
    ]
    return as_json_lines({"text": text, "score": rng.randrange(9)} for text in texts), texts


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 12))]
)
def test_every_models_build_keeps_drops_and_holds_out_what_build_text_does(
    build, command, vocab, tmp_path, seed
):
    rng = random.Random(seed)
    rows, texts = corpus(rng)
    choices = [
        ["--script", rng.choice(["simplified", "traditional"])],
        ["--min_chars", 8],
        ["--keep_if", "score > 0"],
        ["--dedup", rng.choice(["exact", "near"])],
        ["--blocklist", write(tmp_path / "words.txt", "\n".join(rng.sample(FOLDED[:8], 2)))],
        ["--exclude", write(tmp_path / "eval.jsonl", json_lines([texts[0] * 9, *texts[:9]]))],
    ]
    flags = ["--normalize", "--validation_fraction", 0.3, "--save_dropped"]
    flags += [word for each in rng.sample(choices, 4) for word in each]
    source = write(tmp_path / "in.jsonl", rows)

    def fates(name, task, vocab):
        folder = build(task, *flags, input=source, vocab=vocab, output=name).dataset()
        found = {"dropped": (folder / "dropped.jsonl").read_bytes()}
        for split in "train", "validation":
            shown = command("inspect", folder, "--json", "--records", 999, "--split", split).stdout
            records = json.loads(shown)["records"]
            found[split] = {place["line"] for each in records for place in each["origins"]}
        return found, manifest_of(folder)["counts"].get("articles_folded")

    expected, _ = fates("text", "text", None)
    found, folded = fates("word piece", rng.choice(["gpt", "roberta", "unilm"]), vocab)
    assert (found, bool(folded)) == (expected, True)
    assert fates("bpe", "gpt", saved(tmp_path / "vocab", small_bpe(END)))[0] == expected
