"""Seeded ops with their operands, and NumPy's way to do each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")
DTYPES = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "u8": np.uint8,
    "u32": np.uint32,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
}
FLOATS = ["f32", "f32", "f64"]
NUMBERS = [*FLOATS, *FLOATS, "u8", "i32", "i64"]
UFUNCS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("exp", "tanh", "log", "sin", "sqrt", "floor")},
    **{"add": np.add, "mul": np.multiply, "maximum": np.maximum, "pow": np.power, "less": np.less},
}


@dataclass
class Case:
    family: str
    op: str
    inputs: list[Array]
    output: Array
    # Writes NumPy's result into an array like the output.
    peer: Callable[[Array], object]
    axis: int = 0


class Cases:
    def __init__(self, seed: Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

    def size(self, least: int, most: int) -> int:
        """Even on a logarithmic scale. Half are multiples of 8, as models' sizes mostly are."""
        size = int(math.exp(self.rng.uniform(math.log(least), math.log(most + 1))))
        return (size + 4) // 8 * 8 if size >= 6 and self.rng.integers(2) else size

    def elements(self) -> int:
        return self.size(1 << 17, 1 << 23)

    def shape(self) -> list[int]:
        shares = self.rng.integers(1, 17, self.rng.integers(2, 6))
        sizes = np.maximum(self.elements() ** (shares / shares.sum()), 2).astype(int)
        return [self.size(size, size) for size in sizes]

    def order(self, rank: int, *, always: bool = False) -> list[int]:
        order = list(range(rank))
        if always or self.rng.integers(2):
            while order == sorted(order):
                self.rng.shuffle(order)
        return order

    def array(self, dtype: str, shape: Sequence[int], order: Sequence[int] = ()) -> Array:
        """Positive values, in a contiguous array whose axes are then put in `order`."""
        order = order or range(len(shape))
        stored = [shape[order.index(axis)] for axis in range(len(shape))]
        values = self.rng.random(stored, np.float32) * (4 if dtype[0] == "f" else 100) + 0.01
        return values.astype(DTYPES[dtype]).transpose(order)

    def draw(self) -> Case:
        family = self.pick(
            ["copy", "cast", "unary", "binary", "reduce", "rows", "gather", "matmul"]
        )
        case: Case = getattr(self, f"any_{family}")()
        return case

    def any_copy(self) -> Case:
        shape, dtype = self.shape(), self.pick([*NUMBERS, "f16"])
        return cast(self.array(dtype, shape, self.order(len(shape), always=True)), dtype)

    def any_cast(self) -> Case:
        shape, (source, target) = self.shape(), self.rng.choice(list(DTYPES), 2, replace=False)
        return cast(self.array(source, shape, self.order(len(shape))), target)

    def any_unary(self) -> Case:
        shape, op = self.shape(), self.pick(["exp", "tanh", "log", "sin", "sqrt", "floor"])
        return function(op, self.array(self.pick(["f32", "f64"]), shape, self.order(len(shape))))

    def any_binary(self) -> Case:
        shape, op = self.shape(), self.pick(["add", "add", "mul", "maximum", "less", "pow"])
        dtype = self.pick(FLOATS if op == "pow" else NUMBERS)
        second = self.array(dtype, [1 if self.rng.random() < 0.4 else size for size in shape])
        return function(op, self.array(dtype, shape, self.order(len(shape))), second)

    def any_reduce(self) -> Case:
        shape, op = self.shape(), self.pick(["sum", "sum", "max", "argmax"])
        x = self.array(self.pick(NUMBERS), shape, self.order(len(shape)))
        return reduce(op, x, self.pick(range(len(shape))))

    def any_rows(self) -> Case:
        shape = self.shape()
        x = self.array(self.pick(FLOATS), shape, self.order(len(shape)))
        return self.pick([softmax, layer_norm])(x, self.pick(range(len(shape))))

    def any_gather(self) -> Case:
        op, dtype = self.pick(["gather", "gather", "take", "take_along"]), self.pick(NUMBERS)
        if op == "gather":
            rows, width = self.size(16, 1 << 18), self.size(1, 64)
            indices = self.rng.integers(rows, size=self.elements() // width)
            return gather(self.array(dtype, [rows, width]), indices)
        shape = self.shape()
        table, axis = self.array(dtype, shape), self.pick(range(len(shape)))
        indices = self.rng.integers(shape[axis], size=shape[axis] if op == "take" else shape)
        return (take if op == "take" else take_along)(table, indices, axis)

    def any_matmul(self) -> Case:
        kind, dtype, batch = self.pick(["tiny", "long", "tall", "f64"]), self.pick(FLOATS), []
        if kind == "tiny":
            m, k, n = (self.size(1, 24) for _ in range(3))
            batch = [self.elements() // (m * k + k * n + m * n)]
        elif kind == "long":
            m, n = self.size(1, 128), self.size(1, 128)
            k = self.elements() // max(m, n)
            if self.rng.integers(3) == 0:
                x = self.array(dtype, [k, max(m, n)])
                return matmul("long k", x.T, x)
        elif kind == "tall":
            k, n = self.size(1, 64), self.size(1, 64)
            m = self.elements() // max(k, n)
        else:
            dtype, (m, k, n) = "f64", (self.size(1, 1500), self.size(64, 1500), self.size(64, 1500))
        a, b = (
            self.array(dtype, [*batch, *shape], [*range(len(batch)), *order])
            for shape in ([m, k], [k, n])
            for order in [[len(batch) + axis for axis in self.order(2)]]
        )
        return matmul({"long": "long k"}.get(kind, kind), a, b)

    def named(self) -> Iterator[Case]:
        """Cases that users meet often."""
        array, million = self.array, 1 << 20
        for width in (1, 4, 16):
            yield gather(array("f32", [100_000, width]), self.rng.integers(100_000, size=million))
        yield matmul("long k", array("f32", [1, million]), array("f32", [million, 2]))
        x = array("f32", [million, 3])
        yield matmul("long k", x[:, :1].T, x[:, 1:2])
        yield function("add", x, array("f32", [3]))
        yield matmul("tall", x, array("f32", [3, 3]))
        for side in (2, 4, 8):
            yield matmul("tiny", *(array("f32", [20_000, side, side]) for _ in range(2)))
        for width in (8, 64, 256):
            x = array("f32", [4 * million // width, width])
            yield matmul("long k", x.T, x)
        yield matmul("long k", array("f32", [64, 65536]), array("f32", [65536, 64]))
        for m in (1, 8, 1024):
            yield matmul("f64", array("f64", [m, 1024]), array("f64", [1024, 1024]))
        x = array("f32", [2048, 2048])
        yield from (reduce("max", x, 0), reduce("sum", x, 0), softmax(x, 0), layer_norm(x, 0))
        yield from (softmax(x.T, 1), cast(x.T, "f32"), function("add", x.T, x))
        yield cast(array("f32", [million // 6, 2, 3], [0, 2, 1]), "f32")
        yield cast(array("u8", [3, 1080, 1920], [2, 0, 1]), "f32")
        yield function("tanh", array("f64", [million]))
        yield from (cast(array("i64", [million]), dtype) for dtype in ("f32", "i32"))


def cast(x: Array, dtype: str) -> Case:
    y = np.empty(x.shape, DTYPES[dtype])
    op = "copy" if y.dtype == x.dtype else "cast"
    return Case(op, op, [x], y, lambda y: np.copyto(y, x, "unsafe"))


def function(op: str, *inputs: Array) -> Case:
    y = np.empty(inputs[0].shape, np.uint8 if op == "less" else inputs[0].dtype)
    family, dtype = f"function of {len(inputs)}", bool if op == "less" else y.dtype
    return Case(family, op, list(inputs), y, lambda y: UFUNCS[op](*inputs, out=y.view(dtype)))


def reduce(op: str, x: Array, axis: int) -> Case:
    is_wide = op == "argmax" or (op == "sum" and x.dtype.kind != "f")
    y = np.empty(x.shape[:axis] + x.shape[axis + 1 :], np.int64 if is_wide else x.dtype)
    return Case("reduction", op, [x], y, lambda y: getattr(x, op)(axis, out=y), axis)


def softmax(x: Array, axis: int) -> Case:
    def peer(y: Array) -> None:
        np.exp(np.subtract(x, x.max(axis, keepdims=True), out=y), out=y)
        y /= y.sum(axis, keepdims=True)

    return Case("softmax, norm", "softmax", [x], np.empty(x.shape, x.dtype), peer, axis)


def layer_norm(x: Array, axis: int) -> Case:
    weight, bias = (np.linspace(1, end, x.shape[axis], dtype=x.dtype) for end in (2, 3))
    shape, squares = [-1] + [1] * (x.ndim - 1 - axis), np.empty(x.shape, x.dtype)

    def peer(y: Array) -> None:
        np.subtract(x, x.mean(axis, keepdims=True), out=y)
        y *= 1 / np.sqrt(np.square(y, out=squares).mean(axis, keepdims=True) + 1e-5)
        y *= weight.reshape(shape)
        y += bias.reshape(shape)

    y = np.empty(x.shape, x.dtype)
    return Case("softmax, norm", "layer_norm", [x, weight, bias], y, peer, axis)


# In its default mode, `take` writes to a buffer first.
def gather(table: Array, indices: Array) -> Case:
    y = np.empty([len(indices), table.shape[1]], table.dtype)
    return Case(
        "gather", "gather", [table, indices], y, lambda y: table.take(indices, 0, y, "clip")
    )


def take(table: Array, indices: Array, axis: int) -> Case:
    spread = np.broadcast_to(indices.reshape([-1] + [1] * (table.ndim - 1 - axis)), table.shape)
    inputs, y = [table, spread], np.empty_like(table)
    return Case("gather", "take", inputs, y, lambda y: table.take(indices, axis, y, "clip"), axis)


def take_along(table: Array, indices: Array, axis: int) -> Case:
    def peer(y: Array) -> None:
        y[...] = np.take_along_axis(table, indices, axis)

    return Case("gather", "take_along", [table, indices], np.empty_like(table), peer, axis)


def matmul(kind: str, a: Array, b: Array) -> Case:
    y = np.empty([*a.shape[:-1], b.shape[-1]], a.dtype)
    return Case(f"matmul, {kind}", "matmul", [a, b], y, lambda y: np.matmul(a, b, out=y))
