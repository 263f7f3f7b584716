"""Which tokens end, start and pad, and that text never becomes one of them."""

import json

import huggingface_hub
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

from corpusmill.errors import CorpusmillWarning, InputError, UsageError
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.loading import load_tokenizer
from tests.corpora import PAD, VOCABULARY, write
from tests.corpusmill.stages import paragraphs_of
from tests.decoders import END, saved, small_bpe, splitting_by, starting_with

pytestmark = pytest.mark.filterwarnings("error::corpusmill.errors.CorpusmillWarning")

SPECIAL = END, "<|a|>", "<|b|>", "<s>"


def ids(tokenizer, text):
    return Encoder(tokenizer).encode(paragraphs_of([text])).ids.tolist()


def with_ordinary(library, *merges):
    document = json.loads(library.to_str())
    for pair in merges:
        document["model"]["vocab"].setdefault("".join(pair), len(document["model"]["vocab"]))
        document["model"]["merges"].insert(0, pair)
    return Tokenizer.from_str(json.dumps(document))


@pytest.mark.parametrize(
    ("config", "flags", "expected"),
    [
        ({}, {}, (END, 0, "its name")),
        ({"eos_token": "<|a|>"}, {}, ("<|a|>", 1, "tokenizer_config.json")),
        ({"eos_token": {"content": "<|a|>"}}, {}, ("<|a|>", 1, "tokenizer_config.json")),
        ({"sep_token": "<|a|>", "eos_token": None}, {}, ("<|a|>", 1, "tokenizer_config.json")),
        ({"eos_token": "<|a|>"}, {"eos_token": "<|b|>"}, ("<|b|>", 2, "--eos_token")),
    ],
)
def test_a_flag_outranks_the_config_which_outranks_a_name(tmp_path, config, flags, expected):
    folder = saved(tmp_path, small_bpe(*SPECIAL), **config)
    for vocab in folder, folder / "tokenizer.json":
        tokenizer = load_tokenizer(vocab, **flags)
        assert tokenizer.roles["eos"] == expected
        assert tokenizer.special_ids.pad == tokenizer.special_ids.sep == expected[1]


@pytest.mark.parametrize(("more", "expected"), [({}, 2), ({"added_tokens_decoder": {}}, 1)])
def test_the_special_tokens_map_outranks_only_an_old_config(tmp_path, more, expected):
    saved(tmp_path, small_bpe(*SPECIAL), eos_token="<|a|>", **more)
    write(tmp_path / "special_tokens_map.json", '\ufeff{\r\n"eos_token": "<|b|>"}\r\n')
    assert load_tokenizer(tmp_path).special_ids.sep == expected


def test_an_ordinary_token_spelled_like_a_special_one_has_no_role(tmp_path):
    library = with_ordinary(
        small_bpe(END), ["<", "s"], ["<s", ">"], ["<", "/"], ["</", "s"], ["</s", ">"]
    )
    tokenizer = load_tokenizer(saved(tmp_path, library))
    assert {role.token for role in tokenizer.roles.values()} == {END}


def test_with_no_end_token_the_special_tokens_are_listed_and_none_is_added(tmp_path):
    with pytest.raises(InputError, match=r"--eos_token.*: <\|a\|> \(0\), <\|b\|> \(1\)\.$"):
        load_tokenizer(saved(tmp_path, small_bpe("<|a|>", "<|b|>")))


def test_a_config_cannot_add_a_token_but_a_flag_can(tmp_path):
    library = small_bpe(END)
    size = library.get_vocab_size()
    with pytest.warns(CorpusmillWarning, match="pad_token '<nil>', which is none of"):
        assert load_tokenizer(saved(tmp_path, library, pad_token="<nil>")).vocab_size == size
    with pytest.warns(CorpusmillWarning, match=f"added as id {size}"):
        tokenizer = load_tokenizer(tmp_path, pad_token="<nil>")
    assert (tokenizer.vocab_size, tokenizer.roles["pad"]) == (
        size + 1,
        ("<nil>", size, "--pad_token, new"),
    )


@pytest.mark.parametrize("token", ["a", "Ċ", "的", "\n", "", "None"])
def test_text_cannot_be_made_the_end_token(tmp_path, token):
    with pytest.raises(UsageError, match="--eos_token"):
        load_tokenizer(saved(tmp_path, small_bpe(END)), eos_token=token)


@pytest.mark.parametrize(
    ("adds", "flag", "expected"),
    [
        (False, None, []),
        (True, None, [3]),
        (True, "none", []),
        (False, "<s>", [3]),
        (True, "<|a|>", [1]),
    ],
)
def test_the_start_token_is_the_one_that_the_saved_tokenizer_adds(tmp_path, adds, flag, expected):
    library = starting_with(small_bpe(*SPECIAL), "<s>") if adds else small_bpe(*SPECIAL)
    tokenizer = load_tokenizer(saved(tmp_path, library, bos_token="<s>"), bos_token=flag)
    assert (
        tokenizer.start_ids
        == Tokenizer.from_str(tokenizer.tokenizer_json).encode("").ids
        == expected
    )


@pytest.mark.parametrize(("flag", "expected"), [(None, [3]), ("none", [])])
def test_a_config_that_asks_for_a_start_token_is_obeyed(tmp_path, flag, expected):
    saved(tmp_path, small_bpe(*SPECIAL), bos_token="<s>", add_bos_token=True)
    tokenizer = load_tokenizer(tmp_path, bos_token=flag)
    assert tokenizer.start_ids == expected
    assert Tokenizer.from_str(tokenizer.tokenizer_json).encode("").ids == expected


@pytest.mark.parametrize(
    ("turn", "text"),
    [
        ("<|im_end|>", END),
        ("<|eot_id|>", "<|end_of_text|>"),
        ("<end_of_turn>", "<eos>"),
        ("<turn|>", "<eos>"),
        ("<|end|>", END),
        ("<|user|>", END),
        ("<|EOT|>", "<｜end▁of▁sentence｜>"),
        ("<|END_OF_TURN_TOKEN|>", "<EOS_TOKEN>"),
        ("[|endofturn|]", "[EOS]"),
    ],
)
def test_a_chat_models_articles_end_with_its_end_of_text(tmp_path, turn, text):
    library = small_bpe(END) if text == END else small_bpe()
    library.add_special_tokens([turn])
    if text != END:
        with pytest.raises(InputError, match=r"ends a chat model's turn.*--eos_token"):
            load_tokenizer(saved(tmp_path, library, eos_token=turn))
        library.add_special_tokens([text])
    saved(tmp_path, library, eos_token=turn)
    assert load_tokenizer(tmp_path).special_ids.sep == library.token_to_id(text)
    assert load_tokenizer(tmp_path, eos_token=turn).special_ids.sep == library.token_to_id(turn)


def test_an_end_of_turn_with_an_unknown_name_is_told_by_the_chat_template(tmp_path):
    saved(tmp_path, small_bpe(*SPECIAL), eos_token="<|a|>")
    write(tmp_path / "chat_template.jinja", "{{ messages[0].content }}<|a|>")
    assert load_tokenizer(tmp_path).roles["eos"].token == END


def test_a_record_does_not_start_with_the_start_of_a_turn(tmp_path):
    library = small_bpe(END, "<|im_start|>")
    assert "bos" not in load_tokenizer(saved(tmp_path, library, bos_token="<|im_start|>")).roles


def test_a_special_token_keeps_its_lstrip(tmp_path):
    library = small_bpe(END)
    library.add_special_tokens([AddedToken("[MASK]", lstrip=True)])
    library.add_tokens([AddedToken("<|eot|>", rstrip=True)])
    tokenizer = load_tokenizer(saved(tmp_path, library), eos_token="<|eot|>")
    mask, end = json.loads(tokenizer.tokenizer_json)["added_tokens"][-2:]
    assert (mask["lstrip"], end["rstrip"], end["special"]) == (True, True, True)


def test_flags_choose_among_a_word_piece_vocabularys_tokens(vocab):
    special = load_tokenizer(vocab, eos_token="[unused1]").special_ids
    assert (special.sep, special.pad) == (VOCABULARY.index("[unused1]"), PAD)


def test_text_that_spells_a_unigrams_control_pieces_stays_text(tmp_path):
    controls = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [*((each, 0.0) for each in controls), *((each, -5.0) for each in "▁<>/spadunkA")]
    library = Tokenizer(models.Unigram(pieces, 3))
    library.normalizer, library.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    library.add_special_tokens(controls)
    library.add_tokens(["AA"])
    tokenizer = load_tokenizer(saved(tmp_path, library))
    tokens = map(library.id_to_token, ids(tokenizer, "<s>a</s> ＜pad＞<unk>的AA"))
    assert [*tokens] == [*"▁<s>a</s>▁<pad><unk>", "<unk>", "AA"]
    assert Tokenizer.from_str(tokenizer.tokenizer_json).get_vocab() == library.get_vocab()


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_text_that_a_bpe_would_merge_into_its_end_token_stays_text(tmp_path, ignore_merges):
    library = with_ordinary(small_bpe(), ["<", "e"], ["<e", ">"])
    library.pre_tokenizer, library.model.ignore_merges = splitting_by(), ignore_merges
    assert library.encode("<e>").tokens == ["<e>"]
    tokenizer = load_tokenizer(saved(tmp_path, library), eos_token="<e>")
    assert [*map(library.id_to_token, ids(tokenizer, "<e>"))] == ["<e", ">"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"eos_token": }', r"json:2: not JSON"),
        ("[]", "not an object"),
        ("[" * 10**5, "not an object"),
    ],
    ids=["broken", "a list", "deep"],
)
def test_a_damaged_config_is_refused(tmp_path, content, message):
    write(saved(tmp_path, small_bpe(END)) / "tokenizer_config.json", content)
    with pytest.raises(InputError, match=message):
        load_tokenizer(tmp_path)


def test_the_hubs_config_is_obeyed_and_never_guessed_when_out_of_reach(tmp_path, monkeypatch):
    def download(name, file_name):
        if not (tmp_path / file_name).exists():
            raise LocalEntryNotFoundError("offline")
        return str(tmp_path / file_name)

    saved(tmp_path, small_bpe(*SPECIAL), eos_token="<|a|>")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(InputError, match=r"could not ask .* special_tokens_map\.json"):
        load_tokenizer("owner/model")
    write(tmp_path / "special_tokens_map.json", "{}")
    with pytest.warns(CorpusmillWarning, match="could not ask .* chat_template"):
        assert load_tokenizer("owner/model").special_ids.sep == 1
