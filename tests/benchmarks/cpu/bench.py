"""Time compute-cpu beside its peers on the same f32 arrays, and print a table.

    cargo build --release && python3 bench.py --threads 1

The libraries take turns, round after round, and each keeps its best time.
Every result is checked against NumPy in f64.
"""

import argparse
import ctypes
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[np.float32]
Timer = Callable[[], float]
THREAD_VARIABLES = ("RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MATMUL_NUM_THREADS")
ROW_LIBRARIES = ("compute", "rten", "candle", "onnxruntime")
MATMUL_LIBRARIES = ("compute", "openblas", "matrixmultiply", "gemm", "rten", "candle")
# OpenBLAS and ONNX Runtime keep their threads spinning after a call, which would slow the next
# library. OpenBLAS is told to stop after 2^24 cycles, still far more than lie between two calls.
SPINNING_SECONDS = {"openblas": 0.02, "onnxruntime": 0.15}
OPENBLAS_SPIN = {"OPENBLAS_THREAD_TIMEOUT": "24"}
EPS = 1e-5


@dataclass(frozen=True)
class Case:
    """An op whose input is m x k, and whose output is m x n."""

    op: str
    m: int
    k: int
    n: int
    transposed: bool = False

    def __str__(self) -> str:
        sizes = (self.m, self.k, self.n) if self.op == "matmul" else (self.m, self.n)
        return f"{self.op} {'x'.join(map(str, sizes))}{' Bt' * self.transposed}"


class Request(ctypes.Structure):
    """The `Request` of src/lib.rs."""

    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("library", "op")),
        *((name, ctypes.c_size_t) for name in "mkn"),
        ("transposed", ctypes.c_bool),
        *((name, ctypes.c_void_p) for name in "aby"),
        ("seconds", ctypes.c_double),
    )


def cases() -> Iterator[Case]:
    """List everything that is measured."""
    for op in ("gelu_erf", "gelu_tanh"):
        yield from (Case(op, 16, 4096, 4096), Case(op, 1024, 4096, 4096))
    for op in ("layer_norm", "softmax"):
        yield from (Case(op, 128, 768, 768), Case(op, 4096, 4096, 4096))
    for size in (64, 256, 512, 1024, 2048, 4096):
        yield Case("matmul", size, size, size)
    for transposed in (False, True):
        yield Case("matmul", 128, 768, 3072, transposed)
        for m in (1, 2, 4, 8, 12, 16, 24, 32, 64, 128):
            yield Case("matmul", m, 4096, 4096, transposed)


def random_array(rows: int, columns: int, seed: int) -> Array:
    """Make a matrix of normal values that starts on a cache line."""
    values = np.random.default_rng(seed).standard_normal(rows * columns + 16, np.float32)
    start = -values.ctypes.data % 64 // 4
    return values[start : start + rows * columns].reshape(rows, columns)


def expected_row(case: Case, a: Array, b: Array) -> NDArray[np.float64]:
    """Compute the last row of the result."""
    x = a[-1].astype(np.float64)
    if case.op == "matmul":
        y = x @ b
    elif case.op == "layer_norm":
        y = (x - x.mean()) / np.sqrt(x.var() + EPS) * b[0] + b[1]
    elif case.op == "softmax":
        y = np.exp(x) / np.exp(x).sum()
    elif case.op == "gelu_erf":
        y = x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2))
    else:
        y = x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return np.asarray(y, np.float64)


def best_of(run: Callable[[], object], seconds: float) -> float:
    """Find the shortest of as many runs as fit in `seconds`, and of two at least."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < end:
        before = time.perf_counter()
        run()
        times.append(time.perf_counter() - before)
    return min(times)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Encode numbered protobuf fields, none with a value or length of 2^14 or more."""

    def varint(value: int) -> bytes:
        return bytes([value] if value < 128 else [value & 127 | 128, value >> 7])

    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


def onnx_model(op: str) -> bytes:
    """Serialise a graph of one node. The field numbers are those of onnx.proto."""
    kind = {"layer_norm": "LayerNormalization", "softmax": "Softmax"}.get(op, "Gelu")
    inputs = ["x", "weight", "bias"] if op == "layer_norm" else ["x"]
    node = message(*((1, name) for name in inputs), (2, "y"), (4, kind))
    if op == "gelu_tanh":
        node += message((5, message((1, "approximate"), (4, "tanh"), (20, 3))))
    f32_tensor = message((1, message((1, 1))))
    *arguments, result = (message((1, name), (2, f32_tensor)) for name in (*inputs, "y"))
    graph = message((1, node), (2, op), *((11, each) for each in arguments), (12, result))
    return message((1, 9), (7, graph), (8, message((2, 20))))


def onnx_call(case: Case, a: Array, b: Array, y: Array, threads: int) -> Callable[[], object]:
    """Bind the arrays to a session, so that a call copies nothing."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(onnx_model(case.op), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for argument, array in zip(session.get_inputs(), (a, *b), strict=False):
        binding.bind_cpu_input(argument.name, array)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    return partial(session.run_with_iobinding, binding)


def measure(case: Case, rust: ctypes.CDLL, options: argparse.Namespace) -> dict[str, float]:
    """Find each library's best time, in seconds."""
    a, y = random_array(case.m, case.k, 1), random_array(case.m, case.n, 2)
    b = random_array(case.k if case.op == "matmul" else 2, case.n, 3)
    if case.transposed:
        b = b.reshape(case.n, case.k).T
    expected = expected_row(case, a, b)

    def timer(library: str) -> Timer:
        if library == "openblas":
            return partial(best_of, partial(np.matmul, a, b, out=y), options.seconds)
        if library == "onnxruntime":
            return partial(best_of, onnx_call(case, a, b, y, options.threads), options.seconds)
        names = (library.encode(), case.op.encode())
        sizes = (case.m, case.k, case.n, case.transposed)
        arrays = (array.ctypes.data for array in (a, b, y))
        request = Request(*names, *sizes, *arrays, options.seconds)
        return partial(rust.best_time, ctypes.byref(request))

    libraries = MATMUL_LIBRARIES if case.op == "matmul" else ROW_LIBRARIES
    timers = {name: timer(name) for name in libraries if re.search(options.libraries, name)}
    best = dict.fromkeys(timers, math.inf)
    for _ in range(options.rounds):
        for library, run in timers.items():
            y[-1] = np.nan
            best[library] = min(best[library], run())
            if not np.abs(y[-1] - expected).max() <= 1e-4 * np.abs(expected).max():
                sys.exit(f"{library} gave a wrong result for {case}")
            if options.threads > 1:
                time.sleep(SPINNING_SECONDS.get(library, 0))
    return best


def report(case: Case, best: dict[str, float]) -> str:
    """Give each library's figure, and how many times as fast as the best peer we are."""
    flops = 2 * case.m * case.k * case.n
    unit = "GFLOP/s" if case.op == "matmul" else "us"
    figures = ", ".join(
        f"{library} {flops / seconds / 1e9 if case.op == 'matmul' else seconds * 1e6:.1f}"
        for library, seconds in best.items()
    )
    peers = [seconds for library, seconds in best.items() if library != "compute"]
    ratio = f"{min(peers) / best['compute']:5.2f}x" if peers and "compute" in best else ""
    return f"{case!s:26} {ratio}  {unit}: {figures}"


def main() -> None:
    """Measure the cases that the command line selects."""
    built = Path(__file__).parent / "target/release/libpeers_cpu.so"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cases", default="", help="a regular expression")
    parser.add_argument("--libraries", default="", help="a regular expression")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.05, help="of each turn")
    parser.add_argument("--rust", type=Path, default=built, help="the built library")
    options = parser.parse_args()

    # The libraries read these as they load.
    settings = dict.fromkeys(THREAD_VARIABLES, str(options.threads)) | OPENBLAS_SPIN
    if not settings.items() <= os.environ.items():
        command = [sys.executable, *sys.argv]
        sys.exit(subprocess.run(command, env=os.environ | settings, check=False).returncode)

    rust = ctypes.CDLL(str(options.rust.resolve()))
    rust.best_time.restype = ctypes.c_double
    versions = f"NumPy {np.__version__}, ONNX Runtime {onnxruntime.__version__}"
    print(f"threads: {options.threads}, {versions}")
    for case in cases():
        if re.search(options.cases, str(case)):
            print(report(case, measure(case, rust, options)), flush=True)


if __name__ == "__main__":
    main()
