"""SentencePiece's tokenizer.model.

A tokenizer.json can say nearly all that such a model does. For the rest the file itself is kept:
merges that tie, sums in single precision, and how its normalizer reads odd text.
"""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from corpusmill.arrays import text_of
from corpusmill.articles import Articles
from corpusmill.errors import InputError
from corpusmill.messages import Field, message_class
from corpusmill.tokens.fast.bpe import BpeTables, bpe_tables
from corpusmill.tokens.fast.pieces import TEXT, Pieces, Stage
from corpusmill.tokens.fast.unigram import UnigramTables, unigram_tables
from corpusmill.tokens.formats.added import added_token, added_tokens, named_as_special, numbered
from corpusmill.tokens.options import TokenizerOptions
from corpusmill.tokens.roles import Configs
from corpusmill.tokens.sources import TOKENIZER_CONFIG
from corpusmill.tokens.support import (
    LEADING_SPACES,
    SPACES,
    TRAILING_MARKS,
    Document,
    StageCall,
    any_of,
    stages_of,
    steps_of,
)

_UNIGRAM, _BPE, _WORD, _CHARACTER = range(1, 5)
_NORMAL, _UNKNOWN, _CONTROL, _USERS, _UNUSED, _BYTE = range(1, 7)
# The library's own description of these needs a newer protobuf than Beam allows.
_SCHEMA = {
    "Model": [
        Field("pieces", 1, "Piece", repeats=True),
        Field("trainer", 2, "Trainer"),
        Field("normalizer", 3, "Normalizer"),
    ],
    "Piece": [
        Field("text", 1, "string"),
        Field("score", 2, "float"),
        Field("kind", 3, "int32", "1"),
    ],
    "Trainer": [
        Field("kind", 3, "int32", "1"),
        Field("marks_ends", 24, "bool"),
        Field("byte_fallback", 35, "bool"),
    ],
    "Normalizer": [
        Field("character_map", 2, "bytes"),
        Field("adds_space", 3, "bool", "true"),
        Field("collapses_spaces", 4, "bool", "true"),
        Field("marks_spaces", 5, "bool", "true"),
    ],
}
# These classes renumber the file's tokens, or rewrite a text before the model sees it.
_NOT_AS_IT_IS = (
    "XLMRoberta",
    "Camembert",
    "MBart",
    "M2M100",
    "Nllb",
    "Pegasus",
    "XGLM",
    "Marian",
    "Albert",
    "XLNet",
    "Cpm",
)
_LAST_PRIVATE_CODE = 0x10FFFD
_NEVER = -1000.0  # as a score, for a token that no text should give
_MOST_ORDERED = 100  # of the tokens with one score
_CONTEXT = 256  # characters on each side of a cut that is tried


class SentencePieceModel:
    def __init__(self, data: bytes) -> None:
        self._proto = message_class(_SCHEMA).FromString(data)
        self._trainer, self._normalizer = self._proto.trainer, self._proto.normalizer

    @staticmethod
    def read(name: str, data: bytes, configs: Configs) -> "SentencePieceModel":
        try:
            _processor(data)
            model = SentencePieceModel(data)
        except (DecodeError, RuntimeError, ValueError):
            model = None
        if not model or not model._proto.HasField("normalizer"):  # which is written last
            raise InputError(f"{name}: not a whole SentencePiece model. Download it again.")
        config = configs.get(TOKENIZER_CONFIG, {})
        if str(kind := config.get("tokenizer_class")).startswith(_NOT_AS_IT_IS):
            raise InputError(
                f"{name}: {kind} gives other ids than this file does. Pass its tokenizer.json, "
                "which AutoTokenizer's save_pretrained writes."
            )
        if model._trainer.kind == _WORD:
            raise InputError(f"{name}: its type is word. Train it as bpe, unigram or char.")
        for number, piece in enumerate(model._proto.pieces):
            # The library spells a NUL in bytes, even if, like InternLM2, the model has a token.
            if piece.text == "\0" or (piece.kind == _UNUSED and len(piece.text) == 1):
                piece.text, piece.kind = f"<unused {number}>", _UNUSED
        if config.get("add_prefix_space") is False:
            model._normalizer.adds_space = False
        return model

    def to_bytes(self) -> bytes:
        return bytes(self._proto.SerializeToString())

    def config(self, configs: Configs) -> dict[str, Any]:
        """Its own special tokens as settings, for whatever those beside it leave open."""
        processor, given = (
            _processor(self.to_bytes()),
            configs.get(TOKENIZER_CONFIG, {}),
        )
        ids = {"bos": processor.bos_id(), "eos": processor.eos_id(), "pad": processor.pad_id()}
        config = {f"{role}_token": self._pieces[n][0] for role, n in ids.items() if n >= 0}
        if given.get("bos_token", "") is None:
            config.pop("bos_token", None)
        return config | {"add_bos_token": given.get("add_bos_token") is not False}

    def document(self, name: str, configs: Configs, flags: TokenizerOptions) -> Document:
        added = self._added_tokens(name, configs, flags)
        pieces = self._pieces
        tokens = numbered(name, {n: text for n, (text, _, _) in enumerate(pieces)}, added)
        own = [
            text for n, (text, _, kind) in enumerate(pieces) if kind == _USERS and n not in added
        ]
        unknown = next((n for n, (_, _, kind) in enumerate(pieces) if kind == _UNKNOWN), None)
        model, splitter = {"byte_fallback": self._trainer.byte_fallback}, None
        if self._trainer.kind == _UNIGRAM:
            scores = [*self._unigram_scores(), *[_NEVER] * (len(tokens) - len(pieces))]
            model |= {
                "type": "Unigram",
                "unk_id": unknown,
                "vocab": [*zip(tokens, scores, strict=True)],
            }
        else:
            self._refuse_unused_merges(name)
            model |= {
                "type": "BPE",
                "unk_token": None if unknown is None else tokens[unknown],
                "fuse_unk": True,
                "ignore_merges": any(len(text) > 1 for text in own),
                "vocab": {token: n for n, token in enumerate(tokens)},
                "merges": [pair for pair, _ in self._merges({*tokens}, of_any_character=False)],
            }
            if own:  # each of the user's own symbols is a word by itself, and so one token
                rule = {"pattern": {"Regex": any_of(own)}, "behavior": "Isolated", "invert": False}
                splitter = {"type": "Split", **rule}
        return {
            "added_tokens": [added[n] for n in sorted(added)],
            "normalizer": {"type": "Sequence", "normalizers": [*self._normalizing(own)]},
            "pre_tokenizer": splitter,
            "decoder": {"type": "Sequence", "decoders": [*self._decoding()]},
            "model": model,
        }

    def stages(self, document: Document) -> list[StageCall]:
        rules = self._normalizer
        if not (rules.character_map or rules.collapses_spaces or self._trainer.marks_ends):
            return stages_of(document)
        # Only the lower-casing that a user may have asked for is not the file's own.
        kept = [each for each in steps_of(document["normalizer"]) if each["type"] == "Lowercase"]
        stages = stages_of(document | {"normalizer": {"type": "Sequence", "normalizers": kept}})
        words = [each for each in document["added_tokens"] if not each["special"]]
        stages.insert(
            bool(words), [NormalizeAsSentencePiece.__name__, self.normalizer().to_bytes().hex()]
        )
        return stages

    def tables(self, model: Document) -> BpeTables | UnigramTables:
        """`model` is that of its `document`, in which the special tokens may have other names."""
        is_silent = [kind not in (_NORMAL, _USERS) for _, _, kind in self._pieces]
        if model["type"] == "Unigram":
            is_silent += [True] * (len(model["vocab"]) - len(is_silent))
            return unigram_tables(model, is_single=True, is_silent=np.array(is_silent))
        vocab = dict(model["vocab"])
        for (text, _, _), its_silence in zip(self._pieces, is_silent, strict=True):
            if its_silence and len(text) == 1 and text != model["unk_token"]:
                vocab.pop(text, None)
        merges = [*self._merges({*vocab}, of_any_character=True)]
        changes = {"vocab": vocab, "merges": [pair for pair, _ in merges], "ignore_merges": False}
        return bpe_tables(model | changes, in_bytes=False, ranks=[rank for _, rank in merges])

    def normalizer(
        self, *, adds_space: bool = True, is_plain: bool = False
    ) -> "SentencePieceModel":
        """With no vocabulary. If it `is_plain`, it maps the characters of any text, and no more."""
        other = SentencePieceModel(self.to_bytes())
        own = [text for text, _, kind in self._pieces if kind == _USERS and not is_plain]
        rules, other._trainer.byte_fallback = other._normalizer, False
        rules.adds_space &= adds_space and not is_plain
        if is_plain:
            rules.collapses_spaces = rules.marks_spaces = False
        del other._proto.pieces[:]  # which would only take memory
        other._proto.pieces.add(text="\uffff<unk>", kind=_UNKNOWN)
        other._proto.pieces.add(text="\uffff")
        for text in own:
            other._proto.pieces.add(text=text, kind=_USERS)
        return other

    @cached_property
    def _pieces(self) -> list[tuple[str, float, int]]:
        return [(each.text, each.score, each.kind) for each in self._proto.pieces]

    def _added_tokens(
        self, name: str, configs: Configs, flags: TokenizerOptions
    ) -> dict[int, Document]:
        """The settings may also rename a token, as InternLM's do for those that end a turn."""
        added, named = added_tokens(name, configs, flags), named_as_special(configs)
        texts = {text for text, _, _ in self._pieces}
        for number, (text, score, kind) in enumerate(self._pieces):
            given = added.get(number)
            if given and given["content"] not in texts and kind != _NORMAL:
                self._proto.pieces[number].text = given["content"]
                self._pieces[number] = given["content"], score, kind
            elif kind in (_UNKNOWN, _CONTROL) or (kind == _USERS and text in named):
                added[number] = (given or added_token(number, text)) | {"special": True}
            elif given and given["content"] == text and not given["special"]:
                del added[number]  # the model finds it by itself
        # The library would put a space before the token's own text, and then not find it.
        return {number: each | {"normalized": False} for number, each in added.items()}

    def _unigram_scores(self) -> Iterator[float]:
        for text, score, kind in self._pieces:
            if kind == _USERS:
                yield float(np.float32(0.1 * (len(text.encode()) - 1)))
            else:
                yield score if kind in (_NORMAL, _UNKNOWN, _CONTROL) else _NEVER

    def _merges(
        self, vocab: set[str], *, of_any_character: bool
    ) -> Iterator[tuple[list[str], int]]:
        """Any two tokens that make a third, with its rank. Those with one score have one rank."""
        scores = {
            text: score for text, score, kind in self._pieces if kind == _NORMAL and text in vocab
        }
        ranked = sorted(
            scores if self._trainer.kind == _BPE else (), key=lambda text: -scores[text]
        )
        for rank, (_, tied) in enumerate(groupby(ranked, scores.get)):
            for text in _leftmost_first([*tied]):
                for pair in ([text[:n], text[n:]] for n in range(1, len(text))):
                    if all(
                        each in scores or (of_any_character and len(each) == 1) for each in pair
                    ):
                        yield pair, rank

    def _refuse_unused_merges(self, name: str) -> None:
        normal = {text for text, _, kind in self._pieces if kind == _NORMAL}
        for text in (text for text, _, kind in self._pieces if kind == _UNUSED):
            if any({text[:n], text[n:]} <= normal for n in range(1, len(text))):
                raise InputError(
                    f"{name}: it merges tokens and then takes them apart, such as {text!r}, which "
                    "no tokenizer.json can do. Pass the model from before set_vocabulary."
                )

    def _normalizing(self, own: Sequence[str]) -> Iterator[Document]:
        rules, mark = self._normalizer, "▁" if self._normalizer.marks_spaces else " "
        # The user's own symbols are not normalized, so other characters stand in for them.
        processor = _processor(self.normalizer(is_plain=True).to_bytes())
        hidden = [each for each in own if "  " in each or processor.Normalize(each) != each]
        hidden = sorted(hidden, key=len, reverse=True)
        stand_ins = {text: chr(_LAST_PRIVATE_CODE - n) for n, text in enumerate(hidden)}
        yield from (_replacing("String", *pair) for pair in stand_ins.items())
        if rules.character_map:
            yield {
                "type": "Precompiled",
                "precompiled_charsmap": base64.b64encode(rules.character_map).decode(),
            }
        if rules.collapses_spaces:
            yield from (_replacing("Regex", LEADING_SPACES, ""), _replacing("Regex", SPACES, " "))
        yield from (_replacing("String", new, old) for old, new in stand_ins.items())
        if rules.adds_space and not self._trainer.marks_ends:
            yield {"type": "Prepend", "prepend": mark}
        if rules.marks_spaces:
            yield _replacing("String", " ", mark)
        if rules.collapses_spaces:
            yield _replacing("Regex", TRAILING_MARKS.replace("▁", mark), "")
        if rules.adds_space and self._trainer.marks_ends:
            yield _replacing("Regex", r"(?<=[\s\S])\z", mark)

    def _decoding(self) -> Iterator[Document]:
        yield _replacing("String", "▁", " ")
        yield from ({"type": "ByteFallback"}, {"type": "Fuse"})
        if self._normalizer.adds_space:
            at_end = int(self._trainer.marks_ends)
            yield {"type": "Strip", "content": " ", "start": 1 - at_end, "stop": at_end}


def _replacing(kind: str, old: str, new: str) -> Document:
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


def _leftmost_first(tied: list[str]) -> list[str]:
    """An order for tokens of one score, in which a BPE that knows no ties merges as SentencePiece
    does: from the left. So a token comes before one that could overlap its end, and else by length.

    >>> _leftmost_first(["bc", "ab"]), _leftmost_first(["aa", "aaa"])
    (['ab', 'bc'], ['aaa', 'aa'])
    """
    waiting = sorted(tied, key=len, reverse=True)
    if not 1 < len(tied) <= _MOST_ORDERED:
        return waiting

    def leads(first: str, second: str) -> bool:
        return any(first.endswith(second[:n]) for n in range(1, min(len(first), len(second))))

    after = {b: {a for a in tied if leads(a, b) and not leads(b, a)} for b in tied}
    ordered = []
    while waiting:
        ordered.append(
            next((each for each in waiting if after[each].isdisjoint(waiting)), waiting[0])
        )
        waiting.remove(ordered[-1])
    return ordered


def _processor(data: bytes) -> Any:
    import sentencepiece

    sentencepiece.set_min_log_level(2)  # or it would write its warnings to the terminal
    return sentencepiece.SentencePieceProcessor(model_proto=data)


class NormalizeAsSentencePiece(Stage[Pieces]):
    """By its own library, which is fast enough at that."""

    def __init__(self, model_in_hex: str) -> None:
        model = SentencePieceModel(bytes.fromhex(model_in_hex))
        self._whole = _processor(model.to_bytes()).Normalize
        self._partial = _processor(model.normalizer(adds_space=False).to_bytes()).Normalize
        self._marks_ends = model._trainer.marks_ends

    def __call__(self, text: Pieces) -> Pieces:
        calls = [self._whole] * len(text.ids)
        if not (text.closes if self._marks_ends else text.opens):
            calls[-1 if self._marks_ends else 0] = self._partial
        results, origins = [], [np.empty(0, np.int32)]
        texts, starts = Articles(text.codes, text.offsets).texts(), text.offsets.tolist()
        for old, start, call, its_id in zip(texts, starts, calls, text.ids.tolist(), strict=False):
            if text.origins is None:
                results.append(call(old) if its_id == TEXT else old)
                continue
            new, places = call(old, with_offsets=True) if its_id == TEXT else (old, range(len(old)))
            results.append(new)
            own = text.origins[start : start + len(old)]
            origins.append(own.take(np.array(places[: len(new)], np.int64), mode="clip"))
        new = Articles.from_texts(results)
        joined = None if text.origins is None else np.concatenate(origins)
        return replace(text, codes=new.codes, offsets=new.offsets, origins=joined)

    def settled(self, text: Pieces) -> int:
        """Up to a place where the two sides give, each by itself, what they give together."""
        start, last = int(text.offsets[-2]), len(text) - _CONTEXT
        if text.ids[-1] != TEXT:
            return len(text)
        for place in range(last, max(last - _CONTEXT, start + _CONTEXT), -1):
            around = text_of(text.codes[place - _CONTEXT : place + _CONTEXT])
            before, after = self._partial(around[:_CONTEXT]), self._partial(around[_CONTEXT:])
            if before and after and before + after == self._partial(around):
                return place
        return start
