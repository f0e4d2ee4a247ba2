"""Times the CPU backend beside NumPy on seeded ops, dtypes, layouts and axes, and prints a table.

    cargo build --release -p beside-numpy
    python tests/benchmarks/numpy/sweep.py target/release/libbeside_numpy.so

Both sides read the same arrays and write contiguous results that exist beforehand. They take turns,
and each keeps its best time. Every result is compared with NumPy's.
"""

import argparse
import ctypes
import os
import re
import statistics
import time
from collections import defaultdict

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("library", help="the path of libbeside_numpy")
parser.add_argument("--count", type=int, default=400, help="cases to draw, after the named ones")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--seconds", type=float, default=0.1, help="to spend on each case")
parser.add_argument("--threads", default="1")
parser.add_argument("--cases", default="", help="a pattern that a case's label must match")
args = parser.parse_args()
# OpenBLAS reads this when NumPy is imported.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = args.threads

import numpy as np  # noqa: E402
from cases import DTYPES, Array, Case, Cases  # noqa: E402

NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
LEAST_ROUNDS = 5
LEAST_SECONDS = 1e-3


class Lent(ctypes.Structure):
    _fields_ = (
        ("start", ctypes.c_void_p),
        ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.c_size_t * 8),
        ("strides", ctypes.c_ssize_t * 8),
    )


time_op = ctypes.CDLL(args.library).time_op
time_op.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.POINTER(Lent), *[ctypes.c_size_t] * 2]
time_op.restype = ctypes.c_double


def lend(array: Array) -> Lent:
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Lent(array.ctypes.data, NAMES[array.dtype].encode(), array.ndim, array.shape, strides)


def label(case: Case) -> str:
    def describe(array: Array) -> str:
        order = "".join(map(str, np.argsort(array.strides, stable=True)[::-1]))
        stored = "" if array.flags.c_contiguous else f"@{order}"
        return f"{NAMES[array.dtype]}[{','.join(map(str, array.shape))}]{stored}"

    operands = " ".join(map(describe, case.inputs[:2]))
    return f"{case.op} {operands} axis {case.axis} to {NAMES[case.output.dtype]}"


def times(case: Case) -> tuple[float, float]:
    """NumPy's seconds, then ours."""
    operands = [*case.inputs, case.output]
    lent, expected = (Lent * len(operands))(*map(lend, operands)), np.empty_like(case.output)

    def ours(calls: int) -> float:
        return float(time_op(case.op.encode(), case.axis, lent, len(lent), calls))

    def peer(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            case.peer(expected)
        return (time.perf_counter() - start) / calls

    calls = 1 + int(LEAST_SECONDS / max(peer(1), ours(1)))
    rounds: list[tuple[float, float]] = []
    end = time.perf_counter() + args.seconds
    while len(rounds) < LEAST_ROUNDS or time.perf_counter() < end:
        rounds.append((peer(calls), ours(calls)))
    # NumPy's own long f32 sums are good to no more.
    tolerance = {"f16": 1e-3, "f32": 2e-3, "f64": 1e-10}.get(NAMES[expected.dtype], 0)
    scale = tolerance if case.op == "layer_norm" else 0
    if not np.allclose(case.output, expected, rtol=tolerance, atol=scale):
        raise SystemExit(f"{label(case)} differs from NumPy's result")
    return min(it for it, _ in rounds), min(it for _, it in rounds)


def main() -> None:
    ratios = defaultdict(list)
    drawn = (Cases([args.seed, number]).draw() for number in range(args.count))
    for group, cases in (("named", Cases([args.seed]).named()), ("", drawn)):
        for case in cases:
            if re.search(args.cases, label(case)):
                peer, ours = times(case)
                print(f"{peer / ours:6.2f} {ours * 1e6:8.0f} us  {label(case)}", flush=True)
                for family in (group or case.family, "all"):
                    ratios[family].append(peer / ours)
    print("\n| work | cases | x NumPy, geometric mean | the least | below 1 / 1.5 |")
    print("|---|--:|--:|--:|--:|")
    for family, some in sorted(ratios.items()):
        mean, slow = statistics.geometric_mean(some), sum(it < 1 / 1.5 for it in some)
        print(f"| {family} | {len(some)} | {mean:.2f} | {min(some):.2f} | {slow} |")


if __name__ == "__main__":
    main()
