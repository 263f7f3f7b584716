"""What a record is made of. A task declares each feature once, by its name and what it holds.

The writer stores the kinds in the manifest, where `verify`, `inspect` and the loaders find them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:  # opening a dataset needs no NumPy
    from numpy.typing import NDArray

    from corpusmill.arrays import Ragged

Kind = Literal[
    "ids",  # of tokens
    "masks",  # 0, or the id to show the model plus 1
    "flags",  # 0 or 1
    "attention",  # 1 up to the padding
    "length",  # the positions before the padding
    "label",  # a class, which the manifest's labels name
    "source",  # an index into the manifest's sources
    "weights",  # floats
    "numbers",
    "text",  # not tokenized. In a table, its values are code points.
]


class Feature(NamedTuple):
    name: str
    kind: Kind = "numbers"


Schema = Mapping[Feature, int | None]  # each feature's width, or None where that varies

# Those of roberta, gpt and unilm. docs/format.md says which records have which.
TOKEN_IDS = Feature("token_ids", "ids")
MASK_IDS = Feature("mask_ids", "masks")
WORD_STARTS = Feature("word_starts", "flags")
LENGTH = Feature("length", "length")
SEGMENT_IDS = Feature("segment_ids")  # each position's article in a dense record
LOSS_MASK = Feature("loss_mask", "flags")  # in a chat, 1 where a token has a label
TOKEN_TYPE_IDS = Feature("token_type_ids")
NEXT_SENTENCE_LABELS = Feature("next_sentence_labels")

IGNORED = -100  # the label that PyTorch's losses pass over

TEXT = Feature("text", "text")


@dataclass(frozen=True)
class Table:
    """Records as the writer takes them: for each feature, a row for each record. Text is first."""

    features: "Mapping[Feature, NDArray[Any] | Ragged]"
    files: Mapping[str, str]  # the vocabulary to store beside them: each file's name and text
    origins: "Ragged | None" = None  # for each record, a row of each of its articles' file and line
    fields: "Mapping[str, NDArray[Any]]" = field(default_factory=dict)  # any values, beside TEXT

    def __len__(self) -> int:
        return len(next(iter(self.features.values()), ()))

    @property
    def schema(self) -> Schema:
        return {feature: rows.shape[1] for feature, rows in self.features.items()}
