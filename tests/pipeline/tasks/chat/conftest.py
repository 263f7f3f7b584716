from functools import cache

import pytest

from tests.chats import TEMPLATES, chat_model
from tests.corpora import as_json_lines, write


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return cache(lambda name="plain": chat_model(tmp_path_factory.mktemp("model"), TEMPLATES[name]))


@pytest.fixture
def chat(build, model, tmp_path):
    """Builds from rows, or from a file."""

    def run(rows, *flags, template="plain", output="out"):
        source = write(tmp_path / "in.jsonl", as_json_lines(rows)) if type(rows) is list else rows
        paths = {"input": source, "vocab": model(template), "output": output}
        return build("chat", "--overwrite", *flags, on_beam=False, **paths)

    return run
