"""Parquet, as Hugging Face's `datasets` reads it: fixed-length records, or text."""

from corpusmill.errors import UsageError
from corpusmill.records.features import TEXT, Schema
from corpusmill.settings import Settings
from corpusmill.shards import ShardFormat
from corpusmill.shards.parquet.texts import TextParquet
from corpusmill.shards.parquet.tokens import TokenParquet


def for_dataset(schema: Schema, settings: Settings) -> ShardFormat:
    if TEXT in schema:
        return TextParquet(settings)
    if not all(schema.values()):
        raise UsageError("Parquet is for records of a fixed length. Choose another output_format.")
    return TokenParquet(schema, settings)
