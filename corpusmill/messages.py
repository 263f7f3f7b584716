"""Protocol buffer messages, declared by the few fields that we read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, message_factory

_Declared = descriptor_pb2.FieldDescriptorProto


class Field(NamedTuple):
    name: str
    number: int
    kind: str  # a type such as int32, or the name of another message
    default: str | None = None
    repeats: bool = False


def message_class(schema: Mapping[str, Sequence[Field]]) -> Any:
    """That of the first of the messages. It keeps the fields that are not declared.

    >>> message_class({"Point": [Field("x", 1, "int32", "7")]})().x
    7
    """
    file = descriptor_pb2.FileDescriptorProto(name="messages.proto")
    for message, fields in schema.items():
        declared = file.message_type.add(name=message).field
        for name, number, kind, default, repeats in fields:
            label = _Declared.LABEL_REPEATED if repeats else _Declared.LABEL_OPTIONAL
            field = declared.add(name=name, number=number, label=label, default_value=default)
            if kind in schema:
                field.type_name = kind
            else:
                field.type = getattr(_Declared, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])[next(iter(schema))]
