"""The batches of roberta, gpt and unilm. Their records and converters are in `records/`."""
