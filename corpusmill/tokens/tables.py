"""Making a tokenizer's path, and its model's tables, which the user's cache keeps."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path as FilePath
from typing import Any

import numpy as np
import orjson
import tokenizers

from corpusmill.tokens.fast.added_tokens import AddedTokens
from corpusmill.tokens.fast.bpe import Bpe, BpeTables, bpe_tables
from corpusmill.tokens.fast.normalizing import Normalize
from corpusmill.tokens.fast.pieces import Pieces, Stage
from corpusmill.tokens.fast.spacing import Metaspace, Prepend, Replace, Strip, Swap
from corpusmill.tokens.fast.splitting import Split
from corpusmill.tokens.fast.unigram import Unigram, UnigramTables, unigram_tables
from corpusmill.tokens.fast.word_pieces import WordPieces
from corpusmill.tokens.formats.sentencepiece import NormalizeAsSentencePiece, SentencePieceModel
from corpusmill.tokens.library_call import LibraryCall
from corpusmill.tokens.path import WINDOW, Path
from corpusmill.tokens.support import StageCall, is_byte_level, stages_of
from corpusmill.tokens.tokenizer import Tokenizer
from corpusmill.user_cache import cached_arrays

_FEWEST_CACHED_TOKENS = 10_000

_CLASSES = AddedTokens, Metaspace, Normalize, NormalizeAsSentencePiece, Prepend, Replace, Split
_STAGES = {each.__name__: each for each in (*_CLASSES, Strip, Swap)}


def path_for(tokenizer: Tokenizer, window: int = WINDOW) -> Path | LibraryCall:
    unknown_id = tokenizer.id_of("unk")
    if tokenizer.slow_because:
        return LibraryCall(tokenizer.library(), unknown_id, window)
    if tokenizer.is_word_piece:
        document = tokenizer.document()
        stages = stages_of(document)
        is_normalized = any(name == "Normalize" for name, *_ in stages)
        document |= {"added_tokens": []} | ({"normalizer": None} if is_normalized else {})
        library = tokenizers.Tokenizer.from_buffer(orjson.dumps(document))
        return Path(_made(stages), WordPieces.of(library), unknown_id, window)
    stages, tables = tables_of(tokenizer)
    if isinstance(tables, UnigramTables):
        return Path(_made(stages), Unigram(tables), unknown_id, window)
    last_rule = stages.pop()[1] if stages and stages[-1][0] == "Split" else None
    spells_all = not len(tables.symbols) or len(tables.unknowns.byte_ids)
    return Path(_made(stages), Bpe(tables, last_rule), None if spells_all else unknown_id, window)


def tables_of(tokenizer: Tokenizer) -> tuple[list[StageCall], BpeTables | UnigramTables]:
    """With them in the cache, a worker parses no vocabulary, which takes time and memory."""
    if tokenizer.vocab_size < _FEWEST_CACHED_TOKENS:
        return _new_tables(tokenizer)

    def make() -> list[Any]:
        stages, tables = _new_tables(tokenizer)
        head = json.dumps([stages, isinstance(tables, BpeTables)]).encode()
        return [np.frombuffer(head, np.uint8), *_flat(tables)]

    sources = [*map(str.encode, tokenizer.packed.values()), *own_code()]
    head, *arrays = cached_arrays("tables", sources, make)
    stages, is_bpe = json.loads(head.tobytes())
    return stages, _nested(BpeTables if is_bpe else UnigramTables, iter(arrays))


def own_code() -> list[FilePath | bytes]:
    """All that the tokenizers and tables in the cache may depend on, beside their own files."""
    here = FilePath(__file__).parent
    code = [*sorted(here.rglob("*.py")), here.parent / "hash_tables.py"]
    return [tokenizers.__version__.encode(), *code]


def _new_tables(tokenizer: Tokenizer) -> tuple[list[StageCall], BpeTables | UnigramTables]:
    document = tokenizer.document()
    if data := tokenizer.sentencepiece_model:
        own = SentencePieceModel(data)
        return own.stages(document), own.tables(document["model"])
    if document["model"]["type"] == "Unigram":
        return stages_of(document), unigram_tables(document["model"])
    return stages_of(document), bpe_tables(document["model"], in_bytes=is_byte_level(document))


def _made(stages: Sequence[StageCall]) -> list[Stage[Pieces]]:
    return [_STAGES[name](*arguments) for name, *arguments in stages]


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for each in value:
            yield from _flat(each)
    else:
        yield np.asarray(value)


def _nested(kind: Any, arrays: Iterator[Any]) -> Any:
    """The named tuple of this kind, from what `_flat` made of one."""
    if hasattr(kind, "_fields"):
        return kind(*(_nested(each, arrays) for each in kind.__annotations__.values()))
    array = next(arrays)
    return array if array.ndim else array.item()
