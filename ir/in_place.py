"""Changing a few rows of a weight without copying the others.

Copies of a program and callers of `numpy()` share a weight's array, and count on it never to change. So its
memory is written again only once nothing else refers to that array, or to any view of it.
"""

from __future__ import annotations

import weakref

import numpy as np

from graphferry.ir.types import Array
from graphferry.ir.variable import Variable
from graphferry.ir.weights import LazyArray


class _Loan:
    """The base of a read-only array over `memory`. It lives as long as that array or a view of it."""

    def __init__(self, memory: Array, owner: Variable) -> None:
        self.memory = memory
        self.owner = id(owner)  # A copy of the variable has another lock, so it may not write here.
        self.__array_interface__ = memory.__array_interface__ | {"data": (memory.ctypes.data, True)}


def write_rows(variable: Variable, rows: Array, values: Array) -> None:
    """The caller holds the program's lock. The dtype is one of NumPy's own."""

    def after_the_write() -> Array:
        with variable.program.lock:
            return variable.numpy()

    memory, loan = _own_memory(variable)
    variable.weight = LazyArray(memory.dtype, memory.shape, after_the_write)  # for other threads, meanwhile
    try:
        if loan() is not None:
            memory = memory.copy()
        memory[rows] = values
    finally:
        earlier = loan()  # If the copy failed, the memory must go on having only this loan.
        variable.weight = np.asarray(
            earlier if earlier and earlier.memory is memory else _Loan(memory, variable)
        )


def _own_memory(variable: Variable) -> tuple[Array, weakref.ref[_Loan]]:
    array = variable.numpy()
    loan: object = array.base
    if not (isinstance(loan, _Loan) and loan.owner == id(variable)):
        loan = _Loan(np.array(array, order="C"), variable)
    return loan.memory, weakref.ref(loan)
