from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import corpusmill
from corpusmill import errors
from corpusmill.dataset.manifest import read_manifest
from corpusmill.dataset.verify import contradictions
from corpusmill.tokens.loading import load_tokenizer
from pipeline import cli
from pipeline.runners.local.runner import LocalRunner
from tests.corpora import (
    CLAUSES,
    SAMPLE,
    VOCABULARY,
    as_json_lines,
    json_lines,
    made_up_articles,
    made_up_dialogues,
    write,
)
from tests.outputs import messages
from tests.recipes import Kitchen

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_censor_outlives_a_test():
    yield
    errors._censors.clear()


@pytest.fixture(scope="session")
def vocab(tmp_path_factory):
    return write(tmp_path_factory.mktemp("vocab") / "vocab.txt", "\n".join(VOCABULARY) + "\n")


@pytest.fixture(scope="session")
def tokenizer(vocab):
    return load_tokenizer(vocab)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    output: Path | None = None

    def refusal(self):
        """The one line of a run that ended with status 2."""
        assert self.status == 2, self.stderr
        (line,) = self.stderr.splitlines()
        return line

    def dataset(self):
        assert self.status == 0, self.stderr
        assert not contradictions(read_manifest(self.output))
        return self.output


@pytest.fixture
def command(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        status = cli.run([str(argument) for argument in arguments])
        stdout, stderr = capsys.readouterr()
        return Outcome(status, stdout, messages(stderr))

    return run


@pytest.fixture
def build(command, vocab, tmp_path):
    """On Beam, which an input as small as a test's would otherwise be spared."""

    def run(task="gpt", *flags, input=SAMPLE, output="out", vocab=vocab, on_beam=True):
        paths = [
            "--train" if task == "classify" else "--input",
            input,
            "--output",
            tmp_path / output,
        ]
        with pytest.MonkeyPatch.context() as patch:
            if on_beam:
                patch.setattr(LocalRunner, "does_without_beam", lambda *_: False)
            outcome = command("build", task, *paths, *(["--vocab", vocab] if vocab else []), *flags)
        outcome.output = tmp_path / output
        return outcome

    return run


@pytest.fixture
def kitchen(command, vocab, tmp_path):
    return Kitchen(tmp_path / "my [recipes]", vocab, command)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds a dataset once, and opens it. Tests must not change it."""

    @cache
    def run(task, *flags):
        output = tmp_path_factory.mktemp(task)
        with redirect_stdout(None):
            assert cli.run([*map(str, ["build", task, "--output", output, *flags])]) == 0
        return corpusmill.open(output)

    return run


@pytest.fixture(scope="session")
def data(built, tmp_path_factory, vocab):
    """A few hundred records in three shards."""
    source = tmp_path_factory.mktemp("in")
    for number in range(3):
        write(source / str(number), json_lines(made_up_articles(20, seed=number)))
    shared = ["--input", source, "--vocab", vocab, "--sequence_length", 48, "--num_shards", 3]
    return lambda task, *flags: built(task, *shared, *flags)


@pytest.fixture(scope="session")
def small(built, tmp_path_factory, vocab):
    """A few dozen records of short articles, to mix with those."""
    texts = [f"{n}号{clause}" for n, clause in enumerate(CLAUSES[:70])]
    source = write(tmp_path_factory.mktemp("in") / "short.jsonl", json_lines(texts))
    shared = ["--input", source, "--vocab", vocab, "--sequence_length", 48]
    return lambda task, *flags: built(task, *shared, *flags)


@pytest.fixture(scope="session")
def dialogues(built, tmp_path_factory, vocab):
    source = tmp_path_factory.mktemp("in")
    write(source / "film.jsonl", as_json_lines(made_up_dialogues(150, seed=1)))
    write(source / "music.jsonl", as_json_lines(made_up_dialogues(50, seed=2)))
    flags = ["--num_shards", 2, "--compression", "gzip"]
    return built("dialogue", "--input", source, "--vocab", vocab, *flags)


@pytest.fixture(scope="session")
def stream(built, tmp_path_factory):
    """Windows over several records and shards. Word n is unique, and has the id n + 1."""
    source = tmp_path_factory.mktemp("in")
    for part in range(3):
        write(source / f"{part}.txt", " ".join(map(str, range(part * 5000, (part + 1) * 5000))))
    return built("windows", "--input", source, "--token", "whitespace", "--num_shards", 3)


@pytest.fixture(scope="session")
def labelled(built, tmp_path_factory, vocab):
    rows = [{"text": text, "label": n % 3} for n, text in enumerate(made_up_articles(70))]
    source = write(tmp_path_factory.mktemp("in") / "rows.jsonl", as_json_lines(rows))
    flags = ["--vocab", vocab, "--sequence_length", 48, "--shuffle", "global"]
    return built("classify", "--train", source, "--valid", source, *flags)
