"""A folder as it comes from a hub or a repository."""

import gzip
import json

import pytest

from corpusmill.errors import CorpusmillWarning, InputError
from corpusmill.listing import list_input, plan_input
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from tests.corpora import SAMPLE_TEXTS, json_lines, write
from tests.outputs import digests, manifest_of

DATA = json_lines(SAMPLE_TEXTS)
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'7a' * 32}\nsize 90210\n"
COMPANIONS = {
    "README.md": ("readme", "# 渡船\n"),
    "readme_zh.txt": ("readme", "关于渡船的文章。"),
    "数据说明.txt": ("readme", "关于渡船的文章。"),
    "LICENSE": ("licence", "You may use it."),
    "LICENSE-2.0.txt": ("licence", "You may use it."),
    "CHANGELOG.md": ("note", "More ferries."),
    "CITATION.cff": ("metadata", "title: Ferries"),
    "SHA256SUMS": ("checksums", f"{'0f' * 32}  data/a.jsonl\n"),
    "md5.txt": ("checksums", f"MD5 (a.jsonl) = {'0f' * 16}\n"),
    "data/a.jsonl.sha256": ("checksums", "0f" * 32),
    "load.py": ("script", "import json"),
    "requirements.txt": ("script", "numpy>=2\n# and\ntqdm\n"),
    "assets/Logo.PNG": ("picture", PNG),
    "dataset_infos.json": ("metadata", '{"default": {"features": {"text": {"dtype": "string"}}}}'),
    "state.json": ("metadata", '{"_data_files": [{"filename": "a.arrow"}]}'),
    "data/cache-0123456789abcdef.arrow": ("cache", b"\xff" * 8),
}


def listing(*paths, **options):
    return list_input([*map(str, paths)], InputOptions(**options))


def names(found):
    return [file.path.rpartition("/")[2] for file in found.files]


def test_companions_change_no_shard_and_are_named(build, tmp_path):
    write(tmp_path / "in/data/a.jsonl", DATA)
    clean = build(input=tmp_path / "in", output="clean").dataset()
    for name, (_, content) in COMPANIONS.items():
        write(tmp_path / "in" / name, content)
    outcome = build(input=tmp_path / "in")
    assert digests(outcome.dataset(), "*.tfrecord") == digests(clean, "*.tfrecord")
    found = manifest_of(outcome.output)["input"]
    assert found["companion_kinds"] == {name: kind for name, (kind, _) in COMPANIONS.items()}
    assert f"{found['companions']} files beside the data" in outcome.stdout
    assert all(name in outcome.stdout for name in COMPANIONS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("license_plates.txt", "京A12345"),
        ("notice.txt", "明日停航。"),
        ("readme.jsonl", DATA),
        ("hash_tags.txt", "渡船\n夜市\n"),
        ("requirements.txt", "应聘者须会游泳。"),
        ("metadata.json", json.dumps({"rows": [{"text": "甲"}]})),
        ("config.json", DATA),
    ],
    ids=lambda value: value[:18],
)
def test_data_with_a_companions_name_is_read(tmp_path, name, content):
    write(tmp_path / "a.jsonl", DATA)
    write(tmp_path / name, content)
    assert names(listing(tmp_path)) == ["a.jsonl", name]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("essay.md", "# 渡船"),
        ("paper.pdf", "%PDF-1.7\n"),
        ("README", DATA),
        ("LICENSE", "长" * 10**5),
    ],
    ids=lambda value: value[:9],
)
def test_a_file_that_may_be_either_stops_the_run(tmp_path, name, content):
    write(tmp_path / "a.jsonl", DATA)
    write(tmp_path / name, content)
    with pytest.raises(InputError, match=f"{name}: may be data"):
        listing(tmp_path)


@pytest.mark.filterwarnings("ignore:.*read as data")
def test_a_named_file_is_never_left_out(tmp_path):
    paths = [write(tmp_path / name, "甲") for name in ("LICENSE.txt", "a.txt")]
    assert names(listing(paths[0])) == ["LICENSE.txt"]
    for given in paths, [tmp_path / "*.txt"], [tmp_path, paths[0]]:
        assert names(listing(*given)) == ["LICENSE.txt", "a.txt"]


def test_a_licence_that_the_shell_named_gets_a_warning(tmp_path):
    with pytest.warns(CorpusmillWarning, match="LICENSE.txt: read as data"):
        listing(*(write(tmp_path / name, "甲") for name in ("LICENSE.txt", "a.txt")))


def test_a_corpus_of_code_is_read_as_text(tmp_path):
    for name in "README.md", "a.py", "b.py", "logo.png":
        write(tmp_path / name, "pass")
    assert names(listing(tmp_path, format="text")) == ["README.md", "a.py", "b.py"]
    with pytest.raises(InputError, match="only companions"):
        listing(tmp_path)


@pytest.mark.parametrize("name", ["b.txt", "b.parquet", "b.jsonl.gz", "b.zip", "b"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_git_lfs_pointer_stops_the_run_whatever_its_name(tmp_path, name, newline):
    write(tmp_path / "a.jsonl", DATA)
    for given in write(tmp_path / name, POINTER.replace("\n", newline)), tmp_path:
        with pytest.raises(InputError, match=f"{name}: .*git lfs pull"):
            listing(given)


def test_an_unfinished_download_stops_the_run(tmp_path):
    write(tmp_path / "a.jsonl.incomplete", DATA)
    with pytest.raises(InputError, match="has not finished"):
        listing(tmp_path)


def test_a_pattern_ends_though_links_form_loops(tmp_path):
    write(tmp_path / "deep/a.jsonl", DATA)
    for name in "up", "back":
        (tmp_path / "deep" / name).symlink_to(tmp_path)
    for pattern in "**/*.jsonl", "**/deep/**/*.jsonl", "**", "":
        assert names(listing(f"{tmp_path}/{pattern}")) == ["a.jsonl"]


def test_all_files_in_an_odd_encoding_are_named_before_the_work(build, tmp_path):
    for number in range(300):
        write(tmp_path / f"in/{number:03}.txt", SAMPLE_TEXTS[0])
    write(tmp_path / "in/151.txt", SAMPLE_TEXTS[0].encode("gb18030"))
    write(tmp_path / "in/298a.txt.gz", gzip.compress(SAMPLE_TEXTS[1].encode("gb18030")))
    write(tmp_path / "in/299.txt", SAMPLE_TEXTS[0].encode("utf-16"))
    message = build("gpt", "--dry_run", input=tmp_path / "in").refusal()
    assert "151.txt:1, 298a.txt.gz:1: not utf-8 text, but GBK" in message
    assert "299.txt:1: not utf-8 text, but UTF-16" in message
    assert "iconv -f gb18030 -t utf-8" in message
    assert "--encoding" not in message


@pytest.mark.parametrize("lines", [1, 20])
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_a_file_cut_inside_a_character_is_said_to_be_cut_short(read_plan, tmp_path, name, lines):
    line = "渡船开了。\n" if name == "a.txt" else '{"text": "渡船开了"}\n'
    content = (line * lines).encode()[:-5]
    plan = plan_input([str(write(tmp_path / name, content))], ArticleReader(InputOptions()))
    (reject,) = read_plan(plan).rejects
    assert (reject.line, "cut short" in reject.message) == (lines, True)
    assert "--encoding" not in reject.message
