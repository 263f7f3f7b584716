import pytest

from pipeline.options import RecipeOptions
from pipeline.recipes.recipe import read_recipe
from tests.corpora import VOCABULARY, write

RECIPE = """\
task: gpt
output: out
vocab: vocab.txt
sequence_length: 48
sources:
  wiki: {input: wiki}
  novel:
    input: [novel/*.jsonl]
    min_chars: 3
weights:
  wiki: 0.7
  novel: 0.3
"""
BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)


def read(kitchen, text):
    recipe = read_recipe(str(write(kitchen.folder / "r.yaml", text)), RecipeOptions(), [])
    return [(each.name, each.job) for each in recipe.sources], recipe.weights


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RECIPE.replace("\n", "\r\n"),
        "# 配方\n\n---\n" + RECIPE.replace("\n", "  \n\n"),
        RECIPE.replace("task: gpt", "Task: GPT").replace("sequence_length", "--sequence-length"),
        RECIPE.replace("48", '"48"').replace("0.7", "70%").replace("0.3", "3e-1"),
        RECIPE.replace("{input: wiki}", "&wiki {input: wiki}").replace(
            "novel:\n", "novel:\n    <<: *wiki\n"
        ),
        RECIPE.replace("sources:", "min_chars: 3\nsources:").replace("wiki}", "wiki, min_chars: }"),
        RECIPE.replace("sources:", "dedup: near\nsources:")
        .replace("wiki}", "wiki, dedup: none}")
        .replace("min_chars: 3", "min_chars: 3\n    dedup: off"),
    ],
)
def test_other_spellings_mean_the_same(kitchen, text):
    assert read(kitchen, text) == read(kitchen, RECIPE)


def test_values_are_read_as_their_flags_ask(kitchen):
    text = RECIPE.replace("wiki: ", "no: ").replace("novel:", "2024:").replace("vocab.txt", "a/b")
    text += "keep_if: score >= 3\ntext_field: [title, body]\nlower_case: No\nexclude: s3://b/eval\n"
    ((first, job), (second, _)), _ = read(kitchen, text)
    assert (first, second, job.reading.text_field) == ("no", "2024", "title,body")
    assert (job.task.tokenizing.vocab, job.task.tokenizing.lower_case) == ("a/b", False)
    assert (job.task.curating.KeepIf.keep_if, job.task.curating.Exclude.exclude) == (
        ["score >= 3"],
        ["s3://b/eval"],
    )
    assert (job.task.input, job.output) == ([f"{kitchen.folder}/wiki"], f"{kitchen.output}/no")


def test_a_pattern_is_relative_to_a_folder_whose_name_looks_like_one(kitchen, command):
    assert command("run", write(kitchen.folder / "r.yaml", RECIPE)).status == 0


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("min_chars", "min_char", 9, "Did you mean min_chars?"),
        ("min_chars: 3", "mask_rate: 0.2", 9, "is for roberta, and the task is gpt"),
        ("sequence_length: 48", "runner: FlinkRunner", 4, "go on the command line"),
        ("48", "long", 4, "must be a whole number, got 'long'"),
        ("48", "4.5", 4, "must be a whole number"),
        ("48", "[48]", 4, "got a list"),
        ("48", "2", 4, "wiki: --sequence_length must be from 4"),
        ("min_chars: 3", "normalize: 2", 9, "must be true or false"),
        ("min_chars: 3", "packing: tight", 9, "must be one of greedy, dense, stream"),
        ("[novel/*.jsonl]", "{a: b}", 8, "got a mapping"),
        ("[novel/*.jsonl]", "nowhere", 8, "no such file"),
        ("[novel/*.jsonl]", '""', 8, "empty path"),
        ("min_chars: 3", "text_field: body", 9, 'no field "body"'),
        ("min_chars: 3", "blocklist: gone.txt", 9, "Check --blocklist"),
        ("min_chars: 3", "input: wiki", 9, "input is on line 8 too"),
        ("min_chars: 3", "output: other", 9, "Move it to the top level"),
        ("min_chars: 3", "weight: 3", 9, "weights: {novel: 0.7}"),
        ("{input: wiki}", "wiki/", 6, "wiki: {input: corpus/}"),
        ("{input: wiki}", "{}", 6, "wiki has no input"),
        ("  novel:\n", "  wiki:\n", 7, "on line 6 too"),
        ("  novel:\n", "  WIKI:\n", 7, "on line 6 too"),
        ("  novel:\n", "  ../novel:\n", 7, "is a path"),
        ("  novel:\n", "  ..:\n", 7, "is a path"),
        ("  novel:\n", "  manifest.json:\n", 7, "the mixture's own file"),
        ("  novel:\n", '  "\\e[2J":\n', 7, "cannot be a folder's"),
        ("novel: 0.3", "novle: 0.3", 12, "is for no source. Did you mean novel?"),
        ("novel: 0.3", '"x*": 0.3', 12, "is for no source"),
        ("novel: 0.3", '"n*": 0.3\n  "*l": 1', 13, "has a weight already"),
        ("novel: 0.3", "wiki: 0.3", 12, "has a weight already"),
        ("  novel: 0.3\n", "", 10, "no weight for novel"),
        ("0.3", "-1", 12, "at least 0"),
        ("0.3", ".nan", 12, "must be a number"),
        ("min_chars: 3", "sequence_length: 64", 9, "differ in sequence_length (48 and 64)"),
        ("min_chars: 3", "packing: dense", 9, "differ in packing"),
        ("min_chars: 3", "framing: article", 9, "differ in framing"),
        ("min_chars: 3", "vocab: other.txt", 9, "differ in tokenizer"),
        ("wiki}", "wiki, vocab: other.txt}", 6, "differ in tokenizer"),
        ("vocab: vocab.txt", "seed: 1", 6, "has no vocab"),
        ("task: gpt", "task: windows", 1, "takes all the files at once"),
        ("task: gpt", "seed: 1", 1, "has no task"),
        ("output: out", "seed: 1", 1, "has no output"),
        ("output: out", "output: ftp://a/b", 2, "must be local"),
        ("    min_chars", "\tmin_chars", 9, "Indent with spaces"),
        ("48", "4\x008", 4, "control character"),
        ("48", "!!python/object/apply:os.getpid []", 4, "takes no tags"),
        ("48", "&a [*a]", 4, "no &a ends above"),
        ("48", "[" * 5000, 4, "levels deep"),
        (RECIPE, BOMB, 15, "with the aliases expanded"),
        (RECIPE, "# nothing", 1, "it is empty"),
        (RECIPE, "- gpt", 1, "must be a mapping"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_gets_its_line_before_any_source_is_built(
    kitchen, command, old, new, line, message
):
    write(kitchen.folder / "other.txt", "\n".join(VOCABULARY[::-1]))
    path = write(kitchen.folder / "r.yaml", RECIPE.replace(old, new))
    refusal = command("run", path).refusal()
    assert refusal.startswith(f"corpusmill: error: {path}:{line}: ")
    assert message in refusal
    assert not kitchen.output.exists()


def test_a_file_that_is_no_recipe_or_a_flag_that_belongs_in_one_is_refused(kitchen, command):
    assert "No such file" in command("run", kitchen.folder / "gone.yaml").refusal()
    assert "over 1 MB" in command("run", write(kitchen.folder / "a", "#" * 2_000_000)).refusal()
    assert (
        ":2: not UTF-8"
        in command("run", write(kitchen.folder / "a", "a\n配方".encode("gbk"))).refusal()
    )
    assert "is a key of the recipe" in kitchen.run("--seed", 1).refusal()
