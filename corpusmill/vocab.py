"""A vocabulary of characters or words, as `corpusmill vocab` counts it."""

import json
import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any, overload

from corpusmill.errors import InputError, UsageError
from corpusmill.flags import check_choice
from corpusmill.settings import TokenKind
from corpusmill.storage import is_folder, location, read_text, write_atomically

COUNTED_VOCAB = "counted-vocab.json"  # its name in a dataset
UNKNOWN = "<unk>"
FORMAT = "corpusmill vocab 1"


class Vocab:
    """Maps tokens to ids and back. A token that it lacks has the id of `<unk>`, which is 0.

    >>> vocab = Vocab(["<unk>", " ", "茶"])
    >>> vocab["茶"], vocab[["茶", "酒"]], vocab.to_token([2, 1])
    (2, [2, 0], ['茶', ' '])
    """

    unk = 0

    def __init__(
        self, tokens: Iterable[str], token: TokenKind = "char", counts: Iterable[int] = ()
    ) -> None:
        check_choice("token", token, TokenKind)
        self.idx_to_token, self.token, self.counts = [*tokens], token, [*counts]
        self.token_to_idx = {each: index for index, each in enumerate(self.idx_to_token)}
        if self.idx_to_token[:1] != [UNKNOWN] or len(self.token_to_idx) < len(self):
            raise UsageError(f"a Vocab's tokens must begin with {UNKNOWN}, and none may repeat")

    def __repr__(self) -> str:
        return f"<corpusmill.Vocab of {len(self):,} {self.token} tokens>"

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def __iter__(self) -> Iterator[str]:
        return iter(self.idx_to_token)

    def __contains__(self, token: object) -> bool:
        return token in self.token_to_idx

    @overload
    def __getitem__(self, tokens: str) -> int: ...
    @overload
    def __getitem__(self, tokens: list[Any] | tuple[Any, ...]) -> list[Any]: ...
    def __getitem__(self, tokens: Any) -> Any:
        if isinstance(tokens, str):
            return self.token_to_idx.get(tokens, self.unk)
        return [self[each] for each in tokens]

    def to_token(self, ids: Any) -> Any:
        """The token of an id, or nested lists of them for a list, an array or a tensor."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, list | tuple):
            return [*map(self.to_token, ids)]
        if operator.index(ids) not in range(len(self)):
            raise IndexError(f"ids are from 0 to {len(self) - 1}, got {ids}")
        return self.idx_to_token[ids]

    def encode(self, text: str) -> list[int]:
        """The ids of a text, cut into tokens as the counted text was."""
        from corpusmill.articles import Articles
        from corpusmill.words.splitting import split_tokens

        tokens, _ = split_tokens(Articles.from_texts([text]), self.token)
        return self[tokens.texts()]

    def decode(self, ids: Any) -> str:
        return (" " if self.token == "whitespace" else "").join(self.to_token(ids))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(location(path), vocab_to_text(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Vocab":
        """From what `save` or `corpusmill vocab` wrote, or from a dataset's folder."""
        file = location(path, "--vocab")
        file = file / COUNTED_VOCAB if is_folder(file) else file
        try:
            return vocab_from_text(read_text(file, "--vocab"))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(
                f"{file}: not a whole vocabulary from `corpusmill vocab` ({error!s:.200}). Count "
                "it again."
            ) from None


def vocab_to_text(vocab: Vocab) -> str:
    """JSON, in which a space is a token like any other."""
    parts = {"token": vocab.token, "tokens": vocab.idx_to_token, "counts": vocab.counts}
    lines = [f' "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in parts.items()]
    return ",\n".join([f'{{"format": "{FORMAT}"', *lines]) + "}\n"


def vocab_from_text(text: str) -> Vocab:
    document = json.loads(text)
    if not all(isinstance(token, str) for token in document["tokens"]):
        raise TypeError("a token is not a string")
    return Vocab(document["tokens"], document["token"], document.get("counts", ()))
