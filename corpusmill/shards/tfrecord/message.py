"""A few `tf.train.Example`s parsed by protobuf, for commands that should compile no kernel."""

from functools import cache
from typing import Any

from google.protobuf.message import DecodeError

from corpusmill.messages import Field, message_class

_SCHEMA = {
    "Example": [Field("features", 1, "Features")],
    "Features": [Field("entries", 1, "Entry", repeats=True)],
    "Entry": [Field("name", 1, "string"), Field("feature", 2, "Feature")],
    "Feature": [Field("float_list", 2, "FloatList"), Field("int64_list", 3, "Int64List")],
    "FloatList": [Field("values", 1, "float", repeats=True)],
    "Int64List": [Field("values", 1, "int64", repeats=True)],
}


@cache
def _example_class() -> Any:
    return message_class(_SCHEMA)


def parse_example(record: bytes) -> dict[str, list[int]]:
    """Its numeric features, of which what is no Example has none.

    >>> parse_example(bytes.fromhex("0a 0e 0a 0c 0a 01 78 12 07 1a 05 0a 03 01 ac 02"))
    {'x': [1, 300]}
    """
    try:
        entries = _example_class().FromString(record).features.entries
    except DecodeError:
        return {}
    lists = {each.name: (each.feature.int64_list, each.feature.float_list) for each in entries}
    return {name: [*ints.values, *floats.values] for name, (ints, floats) in lists.items()}
