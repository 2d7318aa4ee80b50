"""Whether a model's weights are as they were saved. A model's answers to known inputs survive much damage."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

# Field numbers, and one type's, in onnx.proto.
_GRAPH, _INITIALIZER = 7, 5
_DIMS, _DATA_TYPE, _DATA_FIELDS = 1, 2, (4, 5, 7, 9)
_INT8 = 3
_VARINT, _WITH_LENGTH, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}

# The models shipped with 0.4.0 are older than the cards' checksum, and live on in recordings. These are theirs, by
# the start of their cards' SHA-256.
_SHIPPED_CHECKSUMS = {
    "8acbd2cc463d9122": "98ac07fbc3909bbe8d6857165a4a1372e86b38908b6852e9a78265391a99fc2f",  # peanut-kernels
    "b55fd07d58dd9af8": "71cc2df675ee53a750200f938f189ac715f4151c239ff1e9b4cf22598e05170c",  # peanut-pods
}
_LOST_BLOCK = re.compile(bytes(4096) + rb"\0*")
_LEAST_CHANNEL_BYTES, _CHANCE_ZEROS = 128, 16


class _Field(NamedTuple):
    number: int
    start: int
    end: int


def weights_checksum(model: bytes) -> str:
    """The SHA-256 of the graph with its weights, which leaves out the card."""
    graph = _graph(model)
    return hashlib.sha256(memoryview(model)[graph.start : graph.end]).hexdigest()


def weights_are_whole(model: bytes, card_text: str, checksum: str | None) -> bool:
    """`model` is one that ONNX Runtime has parsed. With no checksum, only a block of zeros can be found."""
    if checksum := checksum or _SHIPPED_CHECKSUMS.get(hashlib.sha256(card_text.encode()).hexdigest()[:16]):
        return weights_checksum(model) == checksum
    return all(_may_be_zero(model, *zeros.span()) for zeros in _LOST_BLOCK.finditer(model))


def _may_be_zero(model: bytes, start: int, end: int) -> bool:
    """A sound model has many zeros in a row only where they fill a tensor, or dead channels of an int8 one."""
    graph = _graph(model)
    for tensor in _fields(model, graph.start, graph.end):
        if tensor.number == _INITIALIZER and tensor.start <= start < tensor.end:
            first = {field.number: field for field in reversed(list(_fields(model, tensor.start, tensor.end)))}
            data = next((first[number] for number in _DATA_FIELDS if number in first), None)
            if data is None or _DIMS not in first:
                return False
            channel_bytes = (data.end - data.start) // max(_varint(model, first[_DIMS].start)[0], 1)
            if model[first[_DATA_TYPE].start] != _INT8 or channel_bytes < _LEAST_CHANNEL_BYTES:
                return (start, end) == (data.start, data.end)
            before, after = (data.start - start) % channel_bytes, (end - data.start) % channel_bytes
            return max(before, after) <= _CHANCE_ZEROS
    return False


def _graph(model: bytes) -> _Field:
    return next(field for field in _fields(model, 0, len(model)) if field.number == _GRAPH)


def _fields(model: bytes, position: int, end: int) -> Iterator[_Field]:
    """Those of one protobuf message. The line's PC has no `onnx` package to read them with."""
    while position < end:
        tag, start = _varint(model, position)
        if tag & 7 == _VARINT:
            position = _varint(model, start)[1]
        elif tag & 7 == _WITH_LENGTH:
            length, start = _varint(model, start)
            position = start + length
        else:
            position = start + _FIXED_BYTES.get(tag & 7, 0)
        yield _Field(tag >> 3, start, position)


def _varint(model: bytes, position: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = shift = 0
    while True:
        byte, position = model[position], position + 1
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            return value, position
