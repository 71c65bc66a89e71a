"""numpy's elementwise operations and casts as LLVM instructions on short vectors.

No instruction carries a fast-math flag, so LLVM may neither contract nor reorder them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from rlrun.nn.capture.steps import BFLOAT16, Elementwise

LANES = 16

DType = np.dtype[Any]
_BOOL, _FLOAT32 = np.dtype(bool), np.dtype("f4")
_TYPES: dict[DType, str] = {
    _BOOL: "i1", _FLOAT32: "float", BFLOAT16: "i16",
    np.dtype("f8"): "double", np.dtype("i8"): "i64", np.dtype("u1"): "i8",
}  # fmt: skip

# A recipe is a list of instructions. {0}, {1}, ... are the operands, then each result so far.
# {T} is the operands' type; {B} and {W} are vectors of booleans and of 32-bit words.
_TESTS = {"equal": "eq", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_FLOAT_RECIPES = {
    **{name: [f"fcmp o{test} {{T}} {{0}}, {{1}}"] for name, test in _TESTS.items()},
    "not_equal": ["fcmp une {T} {0}, {1}"],
    "add": ["fadd {T} {0}, {1}"],
    "subtract": ["fsub {T} {0}, {1}"],
    "multiply": ["fmul {T} {0}, {1}"],
    "divide": ["fdiv {T} {0}, {1}"],
    "square": ["fmul {T} {0}, {0}"],
    "negative": ["fneg {T} {0}"],
    "reciprocal": ["fdiv {T} splat ({t} 1.0), {0}"],
    "absolute": ["call {T} @llvm.fabs({T} {0})"],
    "sqrt": ["call {T} @llvm.sqrt({T} {0})"],
    **{
        name: [
            f"fcmp {test} {{T}} {{0}}, {{1}}",
            "select {B} {2}, {T} {0}, {T} {1}",
            "fcmp uno {T} {0}, {0}",  # a NaN on either side wins
            "select {B} {4}, {T} {0}, {T} {3}",
        ]
        for name, test in (("maximum", "ogt"), ("minimum", "olt"))
    },
}
_INTEGER_RECIPES = {
    **{name: [f"icmp s{test} {{T}} {{0}}, {{1}}"] for name, test in _TESTS.items()},
    "equal": ["icmp eq {T} {0}, {1}"],
    "not_equal": ["icmp ne {T} {0}, {1}"],
    "add": ["add {T} {0}, {1}"],
    "subtract": ["sub {T} {0}, {1}"],
    "multiply": ["mul {T} {0}, {1}"],
    "maximum": ["call {T} @llvm.smax({T} {0}, {T} {1})"],
    "minimum": ["call {T} @llvm.smin({T} {0}, {T} {1})"],
}
_BOOLEAN_RECIPES = {
    **dict.fromkeys(["logical_and", "bitwise_and"], ("and {T} {0}, {1}",)),
    **dict.fromkeys(["logical_or", "bitwise_or"], ("or {T} {0}, {1}",)),
    **dict.fromkeys(["logical_not", "invert"], ("xor {T} {0}, splat (i1 true)",)),
}
_RECIPES: dict[str, Any] = {"f": _FLOAT_RECIPES, "i": _INTEGER_RECIPES, "b": _BOOLEAN_RECIPES}

# By the types cast from and to, as numpy's letters for them. {U} is the type cast to.
_CASTS = {
    # Without the fence LLVM would drop a cast there and back, which flushes denormal numbers.
    "fd": ["fpext {T} {0} to {U}", "call {U} @llvm.arithmetic.fence({U} {1})"],
    "df": ["fptrunc {T} {0} to {U}"],
    **{f"l{to}": ["sitofp {T} {0} to {U}"] for to in "fd"},
    **{f"{small}{to}": ["uitofp {T} {0} to {U}"] for small in "?B" for to in "fd"},
    **{f"{small}l": ["zext {T} {0} to {U}"] for small in "?B"},
    **{f"{real}l": ["fptosi {T} {0} to {U}", "freeze {U} {1}"] for real in "fd"},
    **{f"{real}?": ["fcmp une {T} {0}, zeroinitializer"] for real in "fd"},
    "Vf": ["zext {T} {0} to {W}", "shl {W} {1}, splat (i32 16)", "bitcast {W} {2} to {U}"],
    "fV": [  # to the nearest bfloat16, and on a tie to the even one
        "bitcast {T} {0} to {W}",
        "lshr {W} {1}, splat (i32 16)",
        "and {W} {2}, splat (i32 1)",
        "add {W} {3}, splat (i32 32767)",
        "add {W} {4}, {1}",
        "lshr {W} {5}, splat (i32 16)",
        "trunc {W} {6} to {U}",
        "fcmp uno {T} {0}, {0}",
        "select {B} {8}, {U} splat (i16 32704), {U} {7}",
    ],
}


class Value(NamedTuple):
    name: str
    dtype: DType
    lanes: int


class _Method(NamedTuple):
    recipe: Sequence[str] | None
    operands: Sequence[DType]  # what they are cast to first
    result: DType


def _method(step: Elementwise) -> _Method:
    function, operands, out = step
    if function == "copy":
        return _Method([], [out.dtype], out.dtype)
    if function == "where":
        return _Method(["select {B} {0}, {T} {1}, {T} {2}"], [_BOOL, *[out.dtype] * 2], out.dtype)
    if function == "gate":
        recipe = ["fcmp ogt {T} {0}, {1}", "select {B} {3}, {T} {2}, {T} zeroinitializer"]
        return _Method(recipe, [out.dtype] * 3, out.dtype)
    *types, result = function.resolve_dtypes((*(each.dtype for each in operands), None))
    return _Method(_RECIPES.get(types[0].kind, {}).get(function.__name__), types, result)


def supports(step: Elementwise) -> bool:
    recipe, types, result = _method(step)
    casts = [*zip((each.dtype for each in step.operands), types, strict=True)]
    return recipe is not None and all(
        {old, new} <= _TYPES.keys() and (old == new or old.char + new.char in _CASTS)
        for old, new in (*casts, (result, step.out.dtype))
    )


class Block:
    """The body of one function, as it is written."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def text(self) -> str:
        return "\n".join([*self._lines, "ret void"])

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def moved(self, pointer: str, offset: int | str) -> str:
        return self.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}")

    @contextmanager
    def loop(self, pointers: list[str], count: int, strides: list[int]) -> Iterator[list[str]]:
        """Repeat what is written inside, with the pointers moving on by their strides."""
        tag = len(self._lines)
        self._lines += [
            f"br label %enter{tag}",
            f"enter{tag}:",
            f"br label %top{tag}",
            f"top{tag}:",
        ]
        index = self.emit(f"phi i64 [0, %enter{tag}], [%next{tag}, %end{tag}]")
        offsets = [self.emit(f"mul i64 {index}, {each}") for each in strides]
        yield [*map(self.moved, pointers, offsets)]
        self._lines += [f"br label %end{tag}", f"end{tag}:", f"%next{tag} = add i64 {index}, 1"]
        more = self.emit(f"icmp ult i64 %next{tag}, {count}")
        self._lines += [f"br i1 {more}, label %top{tag}, label %done{tag}", f"done{tag}:"]

    def load(self, pointer: str, dtype: DType, stride: int, lanes: int) -> Value:
        scalar = "i8" if dtype == _BOOL else _TYPES[dtype]
        vector = f"<{lanes} x {scalar}>"
        if stride == dtype.itemsize:
            name = self.emit(f"load {vector}, ptr {pointer}, align 1")
        else:
            name = "poison"
            for lane in range(lanes):
                one = self.emit(f"load {scalar}, ptr {self.moved(pointer, lane * stride)}, align 1")
                name = self.emit(f"insertelement {vector} {name}, {scalar} {one}, i32 {lane}")
                if not stride:
                    everywhere = f"{vector} poison, <{lanes} x i32> zeroinitializer"
                    name = self.emit(f"shufflevector {vector} {name}, {everywhere}")
                    break
        if dtype == _BOOL:
            name = self.emit(f"icmp ne {vector} {name}, zeroinitializer")
        return Value(name, dtype, lanes)

    def store(self, value: Value, pointer: str, stride: int) -> None:
        name, dtype, lanes = value
        scalar = "i8" if dtype == _BOOL else _TYPES[dtype]
        vector = f"<{lanes} x {scalar}>"
        if dtype == _BOOL:
            name = self.emit(f"zext <{lanes} x i1> {name} to {vector}")
        if stride == dtype.itemsize:
            self._lines.append(f"store {vector} {name}, ptr {pointer}, align 1")
            return
        for lane in range(lanes):
            one = self.emit(f"extractelement {vector} {name}, i32 {lane}")
            place = self.moved(pointer, lane * stride)
            self._lines.append(f"store {scalar} {one}, ptr {place}, align 1")

    def apply(self, step: Elementwise, operands: list[Value]) -> Value:
        recipe, types, result = _method(step)
        assert recipe is not None
        computed = self._follow(recipe, [*map(self._cast, operands, types)], result)
        return self._cast(computed, step.out.dtype)

    def _cast(self, value: Value, dtype: DType) -> Value:
        if value.dtype == dtype:
            return value
        return self._follow(_CASTS[value.dtype.char + dtype.char], [value], dtype)

    def _follow(self, recipe: Sequence[str], operands: list[Value], result: DType) -> Value:
        names, (_, dtype, lanes) = [each.name for each in operands], operands[-1]
        scalars = {"T": _TYPES[dtype], "U": _TYPES[result], "B": "i1", "W": "i32"}
        vectors = {key: f"<{lanes} x {each}>" for key, each in scalars.items()}
        for instruction in recipe:
            names.append(self.emit(instruction.format(*names, t=_TYPES[dtype], **vectors)))
        return Value(names[-1], result, lanes)
