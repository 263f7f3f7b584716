"""Where the template comes from, and what it may not do."""

import json
import shutil
from itertools import count

import pytest

from tests.chats import TEMPLATES, shown, talk
from tests.corpora import as_json_lines, write
from tests.outputs import manifest_of

PLAIN, ROWS = TEMPLATES["plain"], [talk("甲", "乙")]
EXPECTED = ["<|start|>user\n甲<|stop|>\n<|start|>assistant\n⟦乙<|stop|>⟧"]


@pytest.fixture
def with_template(chat, tmp_path):
    def run(source, rows=ROWS):
        return chat(rows, "--chat_template", write(tmp_path / "own.jinja", source))

    return run


@pytest.mark.parametrize("own", [None, PLAIN, [{"name": "default", "template": PLAIN}]])
def test_the_template_is_in_the_settings_or_the_build_stops(build, model, tmp_path, own):
    folder = shutil.copytree(model(), tmp_path / "model")
    (folder / "chat_template.jinja").unlink()
    config = folder / "tokenizer_config.json"
    write(config, json.dumps(json.loads(config.read_bytes()) | {"chat_template": own}))
    source = write(tmp_path / "in.jsonl", as_json_lines(ROWS))
    outcome = build("chat", input=source, vocab=folder, on_beam=False)
    if own:
        assert shown(outcome.dataset()) == EXPECTED
    else:
        assert "has no chat template" in outcome.refusal()


def test_a_template_saved_on_windows_is_the_same_and_the_dataset_keeps_it(with_template, build):
    source = PLAIN.replace("{{ '\\n' }}", "\n").replace("<|stop|>\n", "<|stop|>{{ '' }}\n")
    folder = with_template(f"\ufeff{source}\n".replace("\n", "\r\n")).dataset()
    assert shown(folder) == EXPECTED
    again = build("chat", input=folder.parent / "in.jsonl", vocab=folder, output="again")
    assert shown(again.dataset()) == EXPECTED


def test_todays_date_is_a_fixed_one_that_the_manifest_records(with_template):
    folder = with_template("{{ strftime_now('%d %b %Y') }}" + PLAIN).dataset()
    assert shown(folder) == ["01 Jan 2025" + EXPECTED[0]]
    assert manifest_of(folder)["options"]["template_date"] == "2025-01-01"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("\n{% if %}", "own.jinja:2: "),
        ("Hello", "lacks the messages"),
        ("{% for m in messages %}{{ m.content }}{% endfor %}", "could not learn to stop"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nests too deep"),
        (" " * 1_000_001, "own.jinja"),
        ("{{ cycler.__init__.__globals__.os.getpid() }}" + PLAIN, "unsafe"),
        ("{{ messages.append(1) }}" + PLAIN, "unsafe"),
        ("{% include 'own.jinja' %}" + PLAIN, "no loader"),
    ],
    ids=lambda text: text[:20],
)
def test_a_template_that_cannot_work_stops_the_build(with_template, source, said):
    assert said in with_template(source).refusal()


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}"
        "{{ f(60) }}",
        "{% for a in range(999) recursive %}{{ loop(range(999)) if loop.depth < 9 }}{% endfor %}",
        "{% for a in range(99999) %}{% for b in range(99999) if 0 %}{% endfor %}{% endfor %}",
        "{% set a = 'a' * 999 %}{% for _ in range(9999) %}{{ a }}{% endfor %}",
        "{{ ('a' * 10 ** 6)" + " + 'a' * 10 ** 6" * 99 + " }}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{{ 'a' * 10 ** 10 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'a' | center(10 ** 10) }}",
        "{{ 'a'.ljust(10 ** 10) }}",
        "{{ '%9999999999s' % 'a' }}",
        "{{ '{:9999999999}'.format(1) }}",
        "{{ ('a' * 10 ** 6).replace('a', 'b' * 10 ** 5) }}",
        "{{ range(99999) | join('a' * 10 ** 6) }}",
        "{% set n = namespace(a='a') %}{% for _ in range(60) %}{% set n.a = n.a ~ n.a %}"
        "{% endfor %}",
        "{% set n = namespace(a=1) %}{% for _ in range(60) %}{% set n.a = [n.a, n.a] %}{% endfor %}"
        "{{ n.a }}",
    ],
    ids=lambda text: text[:40],
)
def test_a_template_has_limits_on_its_steps_and_sizes(with_template, source):
    assert "too many steps, or makes too much text" in with_template(source + PLAIN).refusal()


def test_a_clock_stops_steps_that_are_slow(with_template, monkeypatch):
    monkeypatch.setattr("corpusmill.tasks.chat.sandbox.thread_time", count(step=6).__next__)
    source = "{% for _ in range(9999) %}{% endfor %}" + PLAIN
    assert "too many steps" in with_template(source).refusal()


def test_a_limit_that_only_one_row_meets_names_the_row(with_template):
    source = "{{ 'a' * 10 ** 10 if messages[5] }}" + PLAIN
    refusal = with_template(source, [*ROWS, talk(*"甲乙丙丁戊己")]).refusal()
    assert "in.jsonl:2" in refusal
    assert "too many steps" in refusal
