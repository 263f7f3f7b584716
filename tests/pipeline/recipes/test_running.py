import json
import re
import shutil

import pytest

import corpusmill
from corpusmill.building.ownership import locked
from corpusmill.versions import required_versions
from pipeline.recipes.history import History
from tests.corpora import ROOT, VOCABULARY, as_json_lines, json_lines, made_up_articles, write
from tests.loading import listed
from tests.outputs import digests, manifest_of

NEW = dict.fromkeys(["wiki", "novel", "news"], "it is new")


@pytest.mark.parametrize(
    "keys",
    [
        {"task": "roberta", "dupe_factor": 2, "dedup": "near", "save_dropped": True, "seed": 3},
        {"packing": "dense", "shuffle": "global", "validation_fraction": 0.2, "dedup": "exact"},
    ],
)
def test_each_source_has_the_bytes_of_an_ordinary_build(kitchen, command, keys):
    assert kitchen.rebuilt(**keys) == NEW
    flags = [f"--{n}" if v is True else f"--{n}={v}" for n, v in keys.items() if n != "task"]
    flags += ["--vocab", kitchen.folder / "vocab.txt", "--sequence_length", 48]
    above, built = [], kitchen.output.rename(kitchen.folder / "built")
    for name in kitchen.sources:
        paths = ["--input", kitchen.folder / name, "--output", kitchen.output / name]
        assert command("build", kitchen.keys["task"], *flags, *paths, *above).status == 0
        assert digests(built / name) == digests(paths[-1])
        above += ["--dedup_against", paths[-1]]
    dropped = manifest_of(kitchen.output / "news")["dropped"]
    assert dropped["in_earlier_dataset"]["by"] == {"novel": 5}


def test_clean_text_in_parquet_has_them_too_and_is_input_for_a_build(kitchen, command, build):
    rows = [{"text": text, "id": n} for n, text in enumerate(kitchen.texts["wiki"])]
    source = write(kitchen.folder / "wiki/a.jsonl", as_json_lines(rows))
    kitchen.keys = {"task": "text", "output": "out", "output_format": "parquet", "dedup": "exact"}
    kitchen.sources["wiki"]["keep_fields"] = ["id"]
    assert "articles" in kitchen.run().stdout.splitlines()[-6]
    flags = ["--output_format", "parquet", "--dedup", "exact", "--keep_fields", "id"]
    plain = build("text", *flags, input=source, vocab=None, output="plain").dataset()
    assert digests(kitchen.output / "wiki") == digests(plain)
    assert command("report", kitchen.output).status == 0
    assert manifest_of(build(input=kitchen.output).dataset())["counts"]["articles_read"] == 90
    del kitchen.sources["news"]
    kitchen.run()
    fewer = build(input=kitchen.output, output="fewer").dataset()
    assert manifest_of(fewer)["counts"]["articles_read"] == 80


def test_the_folder_opens_as_the_mixture_of_its_weights(kitchen):
    stdout = kitchen.run(weights={"wiki": 6, "n*": 4}).stdout
    mixture = corpusmill.open(kitchen.output)
    tokens = {each["name"]: each["tokens"] for each in mixture.manifest["mixture"]}
    novel = 0.4 * tokens["novel"] / (tokens["novel"] + tokens["news"])
    assert mixture.weights == pytest.approx({"wiki": 0.6, "novel": novel, "news": 0.4 - novel})
    assert mixture.manifest == manifest_of(kitchen.output)
    assert mixture.repeats["novel"] == pytest.approx(mixture.repeats["news"])
    assert f"{novel:.2%}" in stdout
    same = corpusmill.mix({kitchen.output / n: w for n, w in mixture.weights.items()})
    assert listed(mixture.to_numpy()) == listed(same.to_numpy())


def test_a_new_weight_or_a_new_last_source_touches_no_others_files(kitchen):
    kitchen.run(dedup="near")
    before = kitchen.stamps(*NEW)
    assert (
        kitchen.rebuilt() == kitchen.rebuilt("--workers", 1, "--overwrite", max_rejected=0.5) == {}
    )
    assert kitchen.rebuilt(weights={"wiki": 1, "n*": 3}) == {}
    assert corpusmill.open(kitchen.output).weights["wiki"] == 0.25
    write(kitchen.folder / "next.jsonl", json_lines(made_up_articles(9, seed=5)))
    kitchen.sources["next"] = {"input": "next.jsonl"}
    assert kitchen.rebuilt() == {"next": "it is new"}
    assert kitchen.stamps(*NEW) == before


def test_a_changed_source_is_built_again_with_those_that_deduplicate_against_it(kitchen):
    kitchen.run(dedup="exact")
    before = kitchen.stamps("wiki")
    write(kitchen.folder / "novel/a.jsonl", json_lines(kitchen.texts["novel"][:-5]))
    assert kitchen.rebuilt() == {
        "novel": "its input changed (novel/a.jsonl, which changed)",
        "news": "it de-duplicates against novel, which changed",
    }
    assert kitchen.stamps("wiki") == before
    assert "dropped" not in manifest_of(kitchen.output / "news")
    kitchen.sources = {name: kitchen.sources[name] for name in ("novel", "wiki", "news")}
    assert kitchen.rebuilt().keys() == NEW.keys()


def test_without_dedup_each_change_builds_its_own_source_alone_and_says_why(kitchen):
    blocklist = write(kitchen.folder / "words.txt", "渡船")
    kitchen.sources["news"]["blocklist"] = "words.txt"
    kitchen.run()
    write(kitchen.folder / "wiki/b.jsonl", json_lines(["新的一篇。"]))
    kitchen.sources["novel"]["min_chars"] = 30
    write(blocklist, "夜市")
    assert kitchen.rebuilt() == {
        "wiki": "its input changed (wiki/b.jsonl, which is new)",
        "novel": "its flags changed (min_chars from the default to 30)",
        "news": "its blocklist changed",
    }
    next((kitchen.output / "wiki").glob("corpus*")).unlink()
    shutil.rmtree(kitchen.output / "news")
    assert kitchen.rebuilt() == {
        "wiki": "its corpus-00000-of-00001.tfrecord is missing or cut short",
        "news": "its dataset is gone",
    }
    write(kitchen.folder / "vocab.txt", "\n".join(VOCABULARY[::-1]))
    assert kitchen.rebuilt() == dict.fromkeys(NEW, "its tokenizer changed")


def test_moving_the_folder_or_saving_the_same_vocabulary_builds_nothing(kitchen, command):
    kitchen.run(dedup="exact")
    write(kitchen.folder / "vocab.txt", (kitchen.folder / "vocab.txt").read_bytes())
    moved = kitchen.folder.rename(kitchen.folder.with_name("elsewhere"))
    assert command("run", moved / "recipe.yaml").stdout.count(": up to date") == 3


def test_a_source_that_left_is_named_and_kept_and_can_come_back(kitchen):
    kitchen.run()
    before, novel = kitchen.stamps("novel"), kitchen.sources.pop("novel")
    assert "novel: not in the recipe" in kitchen.run().stdout
    assert [*corpusmill.open(kitchen.output).sources] == ["wiki", "news"]
    kitchen.sources["novel"] = novel
    assert (kitchen.rebuilt(), kitchen.stamps("novel")) == ({}, before)


def test_a_failure_keeps_finished_sources_and_no_reader_sees_half_a_mixture(kitchen):
    kitchen.sources["novel"]["min_chars"] = 10**6
    line = kitchen.run().refusal()
    assert "recipe.yaml:10: novel: no text is left" in line
    with pytest.raises(corpusmill.DatasetError, match="has not finished"):
        corpusmill.open(kitchen.output)
    kitchen.sources["novel"]["min_chars"] = 1
    assert kitchen.rebuilt().keys() == {"novel", "news"}

    kitchen.sources["novel"]["min_chars"] = 10**6
    kitchen.run().refusal()
    assert corpusmill.open(kitchen.output).num_records()  # still the old one, and whole
    kitchen.run(sequence_length=32).refusal()
    with pytest.raises(corpusmill.DatasetError, match="wiki is not the dataset that the mixture"):
        corpusmill.open(kitchen.output)


def test_a_source_that_was_published_as_its_launcher_died_is_not_built_again(kitchen, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    for keys in {}, {"seed": 1}:
        with monkeypatch.context() as patch:
            patch.setattr(History, "note_built", die)
            assert kitchen.run(**keys).status == 1
        assert kitchen.rebuilt().keys() == {"novel", "news"}
    assert kitchen.rebuilt() == {}


def test_datasets_that_are_not_the_recipes_are_safe(kitchen, build):
    mine = digests(build(output=kitchen.output / "novel").dataset())
    assert "already holds a dataset" in kitchen.run().refusal()
    assert (digests(kitchen.output / "novel"), [*digests(kitchen.output)]) == (mine, ["novel"])
    assert kitchen.rebuilt("--overwrite").keys() == NEW.keys()
    assert (
        "is the mixture of a recipe" in build("gpt", "--overwrite", output=kitchen.output).refusal()
    )
    assert "needs a folder of its own" in kitchen.run("--overwrite", output="out/wiki").refusal()


def test_only_one_run_at_a_time_writes_to_a_folder(kitchen):
    with locked(kitchen.output):
        assert "another build is writing here" in kitchen.run().refusal()


def test_an_output_inside_the_input_is_not_read_back(kitchen):
    kitchen.run(output="wiki/out")
    assert kitchen.rebuilt() == {}
    kitchen.sources["news"]["input"] = "wiki/out/novel"
    assert "its input is where novel is built" in kitchen.run().refusal()


def test_a_source_that_is_rewritten_otherwise_than_one_above_is_told_of(kitchen):
    kitchen.sources["news"]["normalize"] = True
    warnings = kitchen.run("--dry_run", dedup="exact").stderr
    assert "news differs in --normalize from wiki, novel, so" in warnings
    assert warnings.count("differs in") == 1


def test_a_source_that_cannot_be_compared_with_one_above_is_told_of(kitchen):
    kitchen.sources["wiki"]["dedup"] = None
    assert "novel is not de-duplicated against wiki" in kitchen.run(dedup="near").stderr
    assert manifest_of(kitchen.output / "news")["options"]["dedup_against"] == ["novel"]


def test_a_dry_run_says_what_it_would_build_and_writes_nothing(kitchen):
    outcome = kitchen.run("--dry_run", dedup="exact", weights={"wiki": 1, "n*": 1})
    assert (outcome.stdout.count("Dry run: 1 file in"), kitchen.output.exists()) == (3, False)
    assert "the duplicates" in outcome.stdout
    told, real = (
        re.findall(r"^  wiki .*%", each.stdout, re.M) for each in (outcome, kitchen.run())
    )
    assert told == real != []
    before = digests(kitchen.output, "**/*")
    kitchen.sources["news"]["seed"] = 1
    assert kitchen.rebuilt("--dry_run").keys() == {"news"}
    assert digests(kitchen.output, "**/*") == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "../wiki"}, "damaged"),
        ({"name": "novel"}, "twice"),
        ({"weight": -1}, "impossible"),
        ({"weight": "much"}, "damaged"),
    ],
)
def test_a_damaged_manifest_is_refused_and_the_next_run_mends_it(kitchen, change, message):
    kitchen.run()
    manifest = manifest_of(kitchen.output)
    manifest["mixture"][0] |= change
    write(kitchen.output / "manifest.json", json.dumps(manifest))
    with pytest.raises(corpusmill.DatasetError, match=message):
        corpusmill.open(kitchen.output)
    assert kitchen.rebuilt() == {}
    assert [*corpusmill.open(kitchen.output).sources] == [*NEW]


def test_the_example_runs(command, tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    outcome = command("run", examples / "recipe.yaml")
    assert (outcome.status, outcome.stderr) == (0, "")
    assert "news-week-50: 1 copies" in outcome.stdout
    assert corpusmill.open(tmp_path / "out/mix").weights["essays"] == 0.7


def test_the_summary_has_the_padding_that_the_loader_gives(kitchen):
    stdout = kitchen.run(weights={"wiki": 1, "n*": 3}).stdout
    masks = [each["attention_mask"] for each in corpusmill.open(kitchen.output).to_numpy(None)]
    shown = stdout.partition("Built mixture")[2].partition("48 long, ")[2].partition("%")[0]
    assert float(shown) == pytest.approx(
        100 - 100 * sum(map(sum, masks)) / 48 / len(masks), abs=0.5
    )


def test_the_folder_has_its_sources_tokenizer_and_never_replaces_a_users_own(kitchen):
    theirs = write(kitchen.output / "tokenizer.json", "{}")
    assert f"{theirs} is in the way" in kitchen.run().refusal()
    theirs.unlink()
    for lower_case in True, False:
        kitchen.rebuilt(lower_case=lower_case)
        assert digests(kitchen.output, "[tv]o*") == digests(kitchen.output / "wiki", "[tv]o*")


def test_a_new_release_builds_again_since_it_may_correct_a_result(kitchen, monkeypatch):
    kitchen.rebuilt()
    newer = {**required_versions(), "corpusmill": "9.0"}
    monkeypatch.setattr("corpusmill.building.identity.required_versions", lambda: newer)
    assert kitchen.rebuilt()["wiki"] == "its version of corpusmill changed"
