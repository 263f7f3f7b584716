"""A build has one plan, whoever carries it out, and one identity."""

import json
import shutil
from functools import cache

import pytest

from corpusmill.curating.rule_sets import BUILT_IN
from corpusmill.steps.curating import CURATING
from pipeline.execute import on_beam
from tests.chats import TEMPLATES, chat_model, conversations
from tests.corpora import SAMPLE_TEXTS, as_json_lines, json_lines, made_up_dialogues, write
from tests.crawls import classifier
from tests.outputs import digests, manifest_of

ALL_CURATING = (
    "--keep_if score>0 --function FUNCTION --normalize --script simplified --min_chars 3 "
    "--blocklist WORDS --exclude EXAM --dedup near --dedup_against EARLIER --save_dropped"
)
BUILDS = {
    "roberta": f"{ALL_CURATING} --validation_fraction 0.3 --dupe_factor 2 --shuffle global",
    "roberta dynamic": "--masking dynamic --packing dense NO_VOCAB",
    "roberta pairs": "--record_format bert --pairs sop --dupe_factor 2",
    "gpt": "--framing article --output_format parquet",
    "gpt megatron": "--output_format megatron",
    "text": "--keep_fields score --output_format parquet --dedup exact NO_VOCAB",
    "classify": ALL_CURATING,
    "dialogue": "--text_field turns",
    "chat": "--vocab CHAT --normalize --dedup near --mask_pii --validation_fraction 0.3 NO_VOCAB",
    "text web": "--language zh --rules RULES --score MODEL --keep_if good>0.1 --dedup near "
    "--dedup_lines 2 --mask_pii --keep_fields good NO_VOCAB",
    "windows": "--max_tokens 900 --dedup exact NO_VOCAB",
}


@pytest.fixture
def build_with(build, tmp_path, vocab):
    texts, turns = [*SAMPLE_TEXTS, *SAMPLE_TEXTS[:4]], made_up_dialogues(30)
    chats = conversations(len(texts))
    rows = [
        {"text": text, "score": n % 9, "label": n % 2, "turns": turns[n]} | chats[n]
        for n, text in enumerate(texts)
    ]
    for part in range(2):
        write(tmp_path / f"in/{part}.jsonl", as_json_lines(rows[part::2]))
    earlier = write(tmp_path / "earlier.jsonl", json_lines(SAMPLE_TEXTS[5:6]))
    lenient = BUILT_IN["zh"] | {"max_non_alpha_words_ratio": 0}
    model = cache(lambda: classifier(tmp_path / "model.bin"))
    made = {
        "CHAT": lambda: chat_model(tmp_path / "chat model", TEMPLATES["forgets reasoning"]),
        "RULES": lambda: write(tmp_path / "rules.yml", json.dumps(lenient)),
        "MODEL": lambda: f"good={model()}:good",
        "FUNCTION": lambda: f"{write(tmp_path / 'f.py', 'def f(text): return text[1:]')}:f",
        "WORDS": lambda: write(tmp_path / "words.txt", SAMPLE_TEXTS[7][4:12]),
        "EXAM": lambda: write(tmp_path / "exam.jsonl", json_lines(SAMPLE_TEXTS[8:9])),
        "EARLIER": lambda: build(
            "text", "--dedup", "near", "--normalize", "--script", "simplified", "--overwrite",
            input=earlier, output="earlier", vocab=None, on_beam=False,
        ).dataset(),
    }  # fmt: skip

    def run(name, output, on_beam=True):
        words = BUILDS[name].split()
        flags = [made[each]() if each in made else each for each in words if each != "NO_VOCAB"]
        given = None if "NO_VOCAB" in words else vocab
        paths = {"input": tmp_path / "in", "output": output, "vocab": given}
        return build(name.split()[0], *flags, "--num_shards", 2, on_beam=on_beam, **paths).dataset()

    return run


def test_beam_and_the_loop_give_the_same_bytes_for_every_step(build_with, monkeypatch):
    covered = set()
    for name in BUILDS:
        on_beam_folder = build_with(name, f"beam {name}")
        with monkeypatch.context() as patch:
            patch.setattr(on_beam, "add_builds", None)
            assert digests(build_with(name, f"loop {name}", on_beam=False)) == digests(
                on_beam_folder
            ), name
        covered |= manifest_of(on_beam_folder)["made_from"]["code"].keys()
    assert covered >= {step.__name__ for step in CURATING}
    assert covered >= {"Pack", "MakePairs", "MarkWords", "FrameArticles", "FoldCharacters"}


def test_the_identity_is_the_same_anywhere_and_changes_with_all_that_shapes_the_data(
    build, tmp_path, monkeypatch
):
    def identity(*flags, folder="here"):
        root = tmp_path / folder
        flags = [*flags, "--blocklist", root / "words.txt", "--overwrite"]
        return manifest_of(build("gpt", *flags, input=root / "a.jsonl").dataset())["identity"]

    words = write(tmp_path / "here/words.txt", "没有的词")
    source = write(tmp_path / "here/a.jsonl", json_lines(SAMPLE_TEXTS))
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    seen = [identity()]
    assert identity("--workers", 1, "--max_rejected", 0.5, folder="there") == seen[0]
    seen.append(identity("--seed", 1))
    write(words, "也没有的词")
    seen.append(identity())
    write(source, source.read_text().replace("。", "！", 1))
    seen.append(identity())
    monkeypatch.setattr("corpusmill.steps.blocklist.DropBlocked.version", 2)
    seen.append(identity())
    assert len({*seen}) == len(seen)


def test_a_recipe_builds_a_source_again_when_the_code_of_a_step_changes(kitchen, monkeypatch):
    kitchen.sources["news"]["min_chars"] = 2
    kitchen.run()
    monkeypatch.setattr("corpusmill.steps.text_filters.FilterTexts.version", 2)
    assert kitchen.rebuilt() == {"news": "its version of FilterTexts changed"}


@pytest.mark.parametrize("task", ["gpt", "chat", "text", "classify", "dialogue", "windows"])
def test_help_begins_with_ten_flags(command, capsys, task):
    with pytest.raises(SystemExit):
        command("build", task, "--help")
    usage, _, _, first, *_ = capsys.readouterr().out.split("\n\n")
    flags = [line.split()[0] for line in first.splitlines() if line.startswith("  --")]
    assert (len(flags), flags[1], usage.count("--")) == (10, "--output", 2)


def test_a_refusal_comes_with_no_warning_about_the_work(build):
    build().dataset()
    assert "already holds a dataset" in build(vocab=None).refusal()
