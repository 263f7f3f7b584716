"""Square attention masks, and the positions that can take their place."""

from typing import Any

import numpy as np
from etils import epy
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, IntArray
from corpusmill.errors import UsageError

with epy.lazy_imports():  # it can take a second, and only bfloat16 needs it
    import ml_dtypes

MAX_MASK_BYTES = 2 << 30  # for a batch: 32 records of 4,096 in float32

HIDDEN = -1e9  # added to the score of a position that must not be seen

_HIDDEN_BY_TYPE = {"float32": HIDDEN, "bfloat16": HIDDEN, "float16": -65504.0, "bool": False}


def parse_mask_dtype(dtype: Any) -> np.dtype[Any]:
    """From a name, or from NumPy's, PyTorch's or TensorFlow's type.

    >>> parse_mask_dtype("torch.bfloat16"), parse_mask_dtype(np.float16), parse_mask_dtype(bool)
    (dtype(bfloat16), dtype('float16'), dtype('bool'))
    """
    name = str(getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype))
    name = name.removeprefix("torch.")
    if name not in _HIDDEN_BY_TYPE:
        names = ", ".join(_HIDDEN_BY_TYPE)
        raise UsageError(f"mask_dtype must be one of {names}, got {dtype!r}")
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def check_mask_size(rows: int, length: int, dtype: np.dtype[Any], remedy: str) -> None:
    if (size := rows * length**2 * dtype.itemsize) > MAX_MASK_BYTES:
        raise UsageError(
            f"the attention mask of {rows:,} × {length:,} × {length:,} would take "
            f"{size / 2**30:,.1f} GiB a batch, over the limit of {MAX_MASK_BYTES >> 30}. {remedy}"
        )


def attention_within(articles: IntArray, dtype: np.dtype[Any], *, is_causal: bool) -> NDArray[Any]:
    """A position sees its own article. Padding sees padding, so that no row is all hidden."""
    sees = articles[:, None, :] == articles[:, :, None]
    if is_causal:
        sees &= np.tri(articles.shape[1], dtype=bool)
    return _as_mask(sees, dtype)


def seq2seq_attention(
    token_types: IntArray, attended: BoolArray, dtype: np.dtype[Any]
) -> NDArray[Any]:
    """All positions see the first segment, and those of the second also see what precedes them.

    >>> token_types, attended = np.array([[0, 0, 1, 1]]), np.ones((1, 4), bool)
    >>> seq2seq_attention(token_types, attended, np.dtype(bool))[0, 0].astype(int)
    array([[1, 1, 0, 0],
           [1, 1, 0, 0],
           [1, 1, 1, 0],
           [1, 1, 1, 1]])
    """
    steps = token_types.cumsum(axis=1)
    return _as_mask((steps[:, None, :] <= steps[:, :, None]) & attended[:, None, :], dtype)


def _as_mask(sees: BoolArray, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype == np.bool_:
        return sees[:, None]
    seen, hidden = np.zeros((), dtype), np.array(_HIDDEN_BY_TYPE[dtype.name], dtype)
    return np.where(sees[:, None], seen, hidden)
