"""Running the excerpts that users have today, with stand-ins for what they cannot have here."""

import ast
from importlib.metadata import distribution
from pathlib import Path
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np
import tokenizers

_PADDLENLP_TOKENIZER = "paddlenlp/transformers/unified_transformer/tokenizer.py"

# The dialogue script asks Paddle only to wrap arrays, which NumPy does in less time.
PADDLE = SimpleNamespace(
    io=SimpleNamespace(Dataset=object), to_tensor=np.asarray, float32=np.float32
)


def definitions(script: Path, **names: Any) -> SimpleNamespace:
    """A script's functions and classes. `names` replace its imports of the same names."""
    body: list[ast.stmt] = [
        node
        for node in ast.parse(script.read_bytes()).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        or (
            isinstance(node, ast.Import | ast.ImportFrom)
            and not any((each.asname or each.name) in names for each in node.names)
        )
    ]
    exec(compile(ast.Module(body, []), script, "exec"), names)
    return SimpleNamespace(**names)


def dialogue_tokenizer(library: tokenizers.Tokenizer) -> SimpleNamespace:
    """PaddleNLP's own `dialogue_encode`, over this vocabulary in place of its SentencePiece one."""
    source = Path(str(distribution("paddlenlp").locate_file(_PADDLENLP_TOKENIZER))).read_bytes()
    (method,) = [
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef) and node.name == "dialogue_encode"
    ]
    names: dict[str, Any] = {"np": np}
    exec(compile(ast.Module([method], []), _PADDLENLP_TOKENIZER, "exec"), names)
    tokenizer = SimpleNamespace(
        vocab=library.get_vocab(),
        cls_token_id=library.token_to_id("[CLS]"),
        sep_token_id=library.token_to_id("[SEP]"),
        _tokenize=lambda text, _: library.encode(text, add_special_tokens=False).ids,
        convert_tokens_to_ids=list,
    )
    tokenizer.dialogue_encode = MethodType(names["dialogue_encode"], tokenizer)
    return tokenizer
