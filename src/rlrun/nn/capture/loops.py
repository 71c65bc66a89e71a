"""Compile elementwise steps of one shape into one vectorised loop, through llvmlite."""

import ctypes
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rlrun.base.experience import Array
from rlrun.nn.capture.instructions import LANES, Block, supports
from rlrun.nn.capture.steps import Call, Elementwise


class Place(NamedTuple):
    """Where a loop finds an array: a stride in bytes for each of its axes that is longer than 1."""

    address: int
    dtype: np.dtype[Any]
    strides: tuple[int, ...]


def place_of(array: Array, out: Array) -> Place:
    strides = np.broadcast_to(array, out.shape).strides
    long_axes = itertools.compress(strides, (length != 1 for length in out.shape))
    return Place(array.ctypes.data, array.dtype, tuple(long_axes))


def can_compile(step: Elementwise) -> bool:
    return step.out.size > 0 and supports(step)


def compile_loop(steps: Sequence[Elementwise], stored: Sequence[Place]) -> Call:
    """A call that does all `steps`, but writes only the `stored` places. The caller keeps the
    arrays alive."""
    places = [place_of(each, step.out) for step in steps for each in (*step.operands, step.out)]
    places = list(dict.fromkeys(places))
    axes = _merged_axes([length for length in steps[0].out.shape if length != 1], places)
    *outer, (length, strides) = axes
    lane_strides = dict(zip(places, strides, strict=True))
    block = Block()

    def body(pointers: list[str], lanes: int) -> None:
        pointer_of, values = dict(zip(places, pointers, strict=True)), {}
        for step in steps:
            operands = [place_of(each, step.out) for each in step.operands]
            for each in operands:
                if each not in values:
                    values[each] = block.load(
                        pointer_of[each], each.dtype, lane_strides[each], lanes
                    )
            result = block.apply(step, [values[each] for each in operands])
            values[place_of(step.out, step.out)] = result
        for each in stored:
            block.store(values[each], pointer_of[each], lane_strides[each])

    def nest(pointers: list[str], depth: int) -> None:
        if depth < len(outer):
            with block.loop(pointers, *outer[depth]) as moved:
                nest(moved, depth + 1)
            return
        whole, rest = divmod(length, LANES)
        if whole:
            with block.loop(pointers, whole, [LANES * each for each in strides]) as moved:
                body(moved, LANES)
        if rest:
            ends = zip(pointers, strides, strict=True)
            body([block.moved(pointer, whole * LANES * each) for pointer, each in ends], rest)

    # Addresses are arguments, so that loops which differ only in those are compiled once.
    entries = [block.moved("%table", 8 * index) for index in range(len(places))]
    nest([block.emit(f"load ptr, ptr {each}") for each in entries], 0)
    table = (ctypes.c_uint64 * len(places))(*(each.address for each in places))
    return functools.partial(_machine_code(block.text()), table)


def _merged_axes(lengths: list[int], places: list[Place]) -> list[tuple[int, list[int]]]:
    """Each axis with every place's stride, outermost first. Axes join where all places allow."""
    axes = [(each, [place.strides[at] for place in places]) for at, each in enumerate(lengths)]
    sizes = [each.dtype.itemsize for each in places]
    axes.sort(key=lambda axis: sum(map(int.__eq__, axis[1], sizes)))
    merged = axes[:1] or [(1, sizes)]
    for length, strides in axes[1:]:
        if merged[-1][1] == [length * each for each in strides]:
            length *= merged.pop()[0]
        merged.append((length, strides))
    return merged


@functools.cache
def _machine_code(body: str) -> Any:
    llvm, engine = _compiler()
    name = f"loop{_machine_code.cache_info().currsize}"
    engine.add_module(llvm.parse_assembly(f"define void @{name}(ptr %table) {{\n{body}\n}}"))
    engine.finalize_object()
    return ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address(name))


@functools.cache
def _compiler() -> tuple[Any, Any]:
    import llvmlite.binding as llvm  # a short run ends without it

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
    )
    return llvm, llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
