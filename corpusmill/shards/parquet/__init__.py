"""Parquet, as Hugging Face's `datasets` reads it: fixed-length records, or text."""

from etils import epy

from corpusmill.errors import UsageError
from corpusmill.records.features import TEXT, Schema
from corpusmill.settings import Settings
from corpusmill.shards import FormatSpec, ShardFormat

with epy.lazy_imports():
    from corpusmill.shards.parquet import texts, tokens


def _for_dataset(schema: Schema, settings: Settings) -> ShardFormat:
    if TEXT in schema:
        return texts.TextParquet(settings)
    if not all(schema.values()):
        raise UsageError("Parquet is for records of a fixed length. Choose another output_format.")
    return tokens.TokenParquet(schema, settings)


FORMAT = FormatSpec(
    holds=("fixed", "text"),
    limit="Parquet output is for text, or records of a fixed length",
    suffixes={"none": ".parquet", "gzip": ".parquet"},
    for_dataset=_for_dataset,
    is_read_by_datasets=True,
    depends_on_batches=True,  # a row group ends with one
    libraries=("pyarrow",),
)
