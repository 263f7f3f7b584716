"""Keeping text from becoming a control id.

The library can be told not to match special tokens in text. But some models, such as XLM-R's and
T5's, also hold them as ordinary pieces, and would still give their ids for text that spells them.
"""

import re

from corpusmill.tokens.bpe.support import Document, steps_of

_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


def hide_controls(document: Document) -> None:
    """Rename the special tokens that its model could spell."""
    model = document["model"]
    # Pre-tokenizers remove or replace spaces, and U+FFFF is reserved never to occur in text.
    names = {token: f" \uffff{n} " for n, token in enumerate(_spellable_controls(document))}
    if not names:
        return
    if model["type"] == "Unigram":
        model["vocab"] = [(names.get(piece, piece), score) for piece, score in model["vocab"]]
    else:
        model["vocab"] = {names.get(token, token): n for token, n in model["vocab"].items()}
        model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
    if model["type"] == "BPE":
        model["merges"] = [
            pair
            for pair in model["merges"]
            if names.keys().isdisjoint((*pair, _merged(model, pair)))
        ]
    for token in document["added_tokens"]:  # or they would be taken for new ones, and shift the ids
        token["content"] = names.get(token["content"], token["content"])


def _spellable_controls(document: Document) -> list[str]:
    model = document["model"]
    pieces = dict(model["vocab"]) if model["type"] == "Unigram" else model["vocab"]
    special = [token["content"] for token in document["added_tokens"] if token["special"]]
    # Text could not be written without a single character or byte, even if it is marked special.
    controls = [t for t in special if t in pieces and len(t) > 1 and not _BYTE.fullmatch(t)]
    splitters = [step["type"] for step in steps_of(document["pre_tokenizer"])]
    if model["type"] == "WordPiece" and "BertPreTokenizer" in splitters:  # it splits off brackets
        return []
    if controls and model["type"] == "BPE" and not model["ignore_merges"]:
        results = {_merged(model, pair) for pair in model["merges"]}
        return [token for token in controls if token in results]
    return controls


def _merged(model: Document, pair: list[str]) -> str:
    return pair[0] + pair[1].removeprefix(model["continuing_subword_prefix"] or "")
