"""Small tokenizers of the kinds that decoders use, and the ids that the library gives with them."""

import base64
import json
from functools import cache

from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from corpusmill.tokens.fast.spelling import byte_tokens
from tests.corpora import FRAGMENTS, SAMPLE_TEXTS, mixed_text, write

END = "<|endoftext|>"

_AWKWARD = [
    *["'s", "'LL", "'ſ", "it's", "HTTPServer", "ǅa", "a/\n", "<think>", "</s>", END, "<s>", "\x04"],
    *["\u0958", "\u212b", "\u0344", "\u0323", "\u0e48", "\u094d", "\u093c", "\u1100", "\u1161"],
    *["\u11a8", "가", "e", "é", "²", "Ⅷ", "٣", "\xa0", "\x1c", "\U00040000", "\U0010ffff", "🇨🇳"],
]
_runs = st.builds(
    lambda character, count: character * count,
    st.sampled_from([*" \n\t07a=-的哈😀\u0301", "\r\n", "ab"]),
    st.integers(1, 9) | st.integers(1, 300),
)
awkward_text = st.lists(
    st.sampled_from(_AWKWARD) | _runs | mixed_text | st.text("0123456789 \r\n", max_size=9),
    max_size=8,
).map("".join)
awkward_texts = st.lists(awkward_text, max_size=4)


def splitting_by(*patterns):
    splits = [pre_tokenizers.Split(Regex(each), "isolated") for each in patterns]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence([*splits, to_bytes])


@cache
def _trained(special, alphabet):
    library = Tokenizer(models.BPE())
    library.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    library.post_processor, library.decoder = processors.ByteLevel(), decoders.ByteLevel()
    letters = pre_tokenizers.ByteLevel.alphabet() if alphabet else []
    trainer = trainers.BpeTrainer(
        vocab_size=1200, special_tokens=[*special], initial_alphabet=letters, show_progress=False
    )
    runs = [each * 40 for each in (" ", "\n", "0", "a", "哈", "好。“是”。")]
    library.train_from_iterator([*SAMPLE_TEXTS, *FRAGMENTS, *runs], trainer)
    return library.to_str()


def small_bpe(*special, alphabet=True):
    """A byte-level BPE so small that many characters take several tokens."""
    return Tokenizer.from_str(_trained(special, alphabet))


def starting_with(library, token):
    """The library's tokenizer, made to put this token before each text."""
    special = [(token, library.token_to_id(token))]
    library.post_processor = processors.TemplateProcessing(f"{token} $A", special_tokens=special)
    return library


def saved(folder, library, **config):
    """A folder as a model's is laid out, with a tokenizer_config.json if there are settings."""
    write(folder / "tokenizer.json", library.to_str())
    if config:
        write(folder / "tokenizer_config.json", json.dumps(config))
    return folder


def ids_of_each(library, texts):
    library.encode_special_tokens = True
    return [each.ids for each in library.encode_batch_fast(texts, add_special_tokens=False)]


@cache
def ranks():
    """With some tokens left out, so that others are reached only as whole words."""
    vocab = small_bpe().get_vocab()
    tokens = [each for each in sorted(vocab, key=vocab.get) if len(each) == 1 or vocab[each] % 7]
    return {bytes(map(byte_tokens().index, token)): n for n, token in enumerate(tokens)}


def tiktoken_file(folder, name="mine.tiktoken", line_end="\n"):
    lines = (f"{base64.b64encode(token).decode()} {n}{line_end}" for token, n in ranks().items())
    (folder / name).write_bytes("".join(lines).encode())
    return folder


def two_files(folder, *special, **config):
    small_bpe(*special).model.save(str(folder))
    if config:
        write(folder / "tokenizer_config.json", json.dumps(config))
    return folder
