"""The formats of input files. Each is an `InputFormat` in a module here, and a line below.

This lists them without importing them, so that --help can name them and need no NumPy.
"""

FORMATS = {  # by its name in --format: the module and the class
    "jsonl": "json_lines.JsonLines",
    "json": "json_lines.Json",
    "text": "plain_text.PlainText",
    "wikiextractor": "wikiextractor.WikiExtractor",
    "sogou": "sogou.Sogou",
    "csv": "tables.Csv",
    "tsv": "tables.Tsv",
    "parquet": "parquet.Parquet",
    "arrow": "arrow.Arrow",
    "wet": "wet.Wet",
    "warc": "warc.Warc",
    "html": "html.Html",
}
