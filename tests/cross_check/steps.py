"""Reads what `random_programs --steps` writes: one operation, its operands, and the interpreter's results."""

import math
import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np

PREFIXES = {"s": "int", "u": "uint", "f": "float", "c": "complex", "bf": "bfloat"}
LINE = re.compile(r"^  (ROOT )?(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(?:, (.*))?$", re.MULTILINE)


def dtype_named(name):
    if name == "pred":
        return np.dtype(bool)
    prefix, bits, variant = re.fullmatch(r"([a-z]+)(\d+)(\w*)", name).groups()
    name = PREFIXES[prefix] + bits + ("_" + variant if variant else "")
    return np.dtype(getattr(ml_dtypes, name, name))


def is_inexact(dtype):
    return "float" in dtype.name or dtype.kind == "c"


def widened(array):
    """In a type of NumPy's own that holds every value."""
    if is_inexact(array.dtype):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    return array if array.dtype.kind in "biu" else array.astype(np.uint8 if "uint" in array.dtype.name else np.int8)


@dataclass
class Operation:
    opcode: str
    types: list  # the dtype and the shape of each result
    operands: str
    attributes: dict

    def numbers(self, name):
        return tuple(int(number) for number in re.findall(r"-?\d+", self.attributes.get(name, "")))


def read_operations(text):
    operations = []
    for _, _, shapes, opcode, operands, attributes in LINE.findall(text):
        types = [
            (dtype_named(name), tuple(map(int, re.findall(r"\d+", dims))))
            for name, dims in re.findall(r"(\w+)\[(.*?)\]", shapes)
        ]
        operations.append(Operation(opcode, types, operands, dict(re.findall(r"(\w+)=(\{.*?\}|[^,]+)", attributes))))
    return operations


def read_arrays(path, types):
    data, offset, arrays = path.read_bytes(), 0, []
    for dtype, shape in types:
        arrays.append(np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape))
        offset += arrays[-1].nbytes
    assert offset == len(data), path
    return arrays


class Step:
    def __init__(self, path):
        self.name, self.text = path.name, path.read_text()
        self.opcode = re.match(r"HloModule ([\w-]+)", self.text)[1]
        bodies, _, entry = self.text.partition("ENTRY")
        operations = read_operations(entry)
        parameters = sorted((each for each in operations if each.opcode == "parameter"), key=lambda p: int(p.operands))
        root = read_operations(re.search(r"  ROOT .*", entry)[0])[0]
        self.operation = next((each for each in operations if each.opcode == self.opcode), root)
        self.inside = [each for each in read_operations(bodies) if each.opcode != "parameter"]
        self.operands = read_arrays(path.with_suffix(".hlo.args"), [each.types[0] for each in parameters])
        self.results = read_arrays(path.with_suffix(".hlo.results"), root.types)
