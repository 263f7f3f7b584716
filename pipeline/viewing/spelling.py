"""Ids as text, by whichever kind of vocabulary a dataset has."""

import unicodedata
from collections.abc import Callable

from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.names import COUNTED_VOCAB, TOKENIZER
from corpusmill.dataset.stored_tokenizer import stored_library, stored_vocab
from corpusmill.storage import Location
from corpusmill.tokens.special import is_word_piece

Speller = Callable[[list[int], str], str]  # from ids, and the text before them


def speller(folder: Location, manifest: Manifest) -> Speller:
    stored = {file.name for file in manifest.files}
    if COUNTED_VOCAB in stored:
        vocab = stored_vocab(folder, manifest)
        return lambda ids, _: vocab.decode(ids)
    if TOKENIZER not in stored:
        return lambda ids, _: " ".join(map(str, ids))
    library = stored_library(folder, manifest)
    if is_word_piece(library):
        return lambda ids, before: _join_pieces([*map(library.id_to_token, ids)], before)
    return lambda ids, _: library.decode(ids, skip_special_tokens=False)


def _join_pieces(tokens: list[str | None], before: str) -> str:
    """The library would put a space after every Chinese character."""
    parts = [before]
    for token in tokens:
        piece = (token or "").removeprefix("##") or token or ""
        if piece == token and _is_narrow_word(parts[-1][-1:]) and _is_narrow_word(piece[:1]):
            parts.append(" ")
        parts.append(piece)
    return "".join(parts[1:])


def _is_narrow_word(character: str) -> bool:
    return character.isalnum() and unicodedata.east_asian_width(character) not in "WF"
