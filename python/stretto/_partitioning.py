"""Answers the plugin when a program calls Python while it is partitioned: `custom_partitioning` and
`inspect_array_sharding`."""

import ctypes
import traceback
from typing import Any

from stretto import _jax_private, _library


def _replies(question: _library.PartitioningQuestion) -> list[bytes]:
    """The program that each device runs, and the sharding of each operand and result. An inspection has none."""
    arrays = [(bytes(question.shapes[i]).decode(), bytes(question.shardings[i])) for i in range(question.array_count)]
    operands, results = arrays[: question.operand_count], arrays[question.operand_count :]
    if question.only_inspects:
        _jax_private.report_sharding(bytes(question.key), operands[0][1])
        return []
    return _jax_private.partition_custom_call(bytes(question.key), operands, results, infer=not question.has_rule)


def _answer(pointer: Any) -> bool:
    question = pointer.contents
    try:
        replies, succeeded = _replies(question), True
    except BaseException:  # The user's function may raise anything, and ctypes would only print it.
        replies, succeeded = [traceback.format_exc().encode(errors="replace")], False
    for reply in replies:
        question.reply(ctypes.c_void_p(question.replies), reply, len(reply))
    return succeeded


_partitioner = _library.Partitioner(_answer)


def install() -> None:
    _jax_private.watch_sharding_inspections()
    _library.extension().set_partitioner(_partitioner)
