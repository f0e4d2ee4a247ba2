"""Times ops on permuted and broadcast tensors, and two fused chains, beside PyTorch in one run.

    python tests/benchmarks/gpu/layouts.py target/release/{compute,examples/time_fusion}

The first cases of the sweep, and some named ones, are set beside the better of PyTorch's eager and
compiled modes. Both sides write contiguous results. The method is that of matmul.py.
"""

import argparse
import functools
import json
import math
import multiprocessing
import os
import statistics
import subprocess
from collections.abc import Callable
from threading import Barrier, Lock
from typing import Any

import torch
from beside_torch import DTYPES, torch_time
from torch.nn import functional

Row = dict[str, Any]

NAMED = [
    "add 8192x8192 --permute 1,0",
    "sum 8192x8192 --axis 0",
    "sum 64x1024x1024 --axis 1",
    "sum 8388608x8",
    "swiglu 8192x14336",
    "softmax 8192x8192 --axis 0",
    "copy 8192x8192 --permute 1,0",
    "copy 128x56x56x256 --permute 0,2,3,1",
]


def adam(w: torch.Tensor, g: torch.Tensor, mean: torch.Tensor, square: torch.Tensor) -> None:
    mean.copy_(mean * 0.9 + g * 0.1)
    square.copy_(square * 0.999 + g * g * 0.001)
    w.sub_(mean * 1e-3 / (square.sqrt() + 1e-8))


def function_of(row: Row) -> Callable[..., object]:
    axis = -1 if row.get("axis") is None else row["axis"]
    other = torch.bfloat16 if row["dtype"] == "f32" else torch.float32

    def along(norm: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> torch.Tensor:
        return norm(x.transpose(axis, -1)).transpose(axis, -1)

    functions: dict[str, Callable[..., torch.Tensor]] = {
        "copy": lambda x, *_: x,
        "cast": lambda x, *_: x.to(other, memory_format=torch.contiguous_format),
        "gelu_tanh": lambda x, *_: functional.gelu(x, approximate="tanh"),
        "silu": lambda x, *_: functional.silu(x),
        "add": lambda a, b, *_: a + b,
        "maximum": lambda a, b, *_: a.maximum(b),
        "less": lambda a, b, *_: a < b,
        "sum": lambda x, *_: x.sum(axis),
        "max": lambda x, *_: x.amax(axis),
        "softmax": lambda x, *_: x.softmax(axis),
        "layer_norm": lambda x, w, b: along(lambda x: functional.layer_norm(x, w.shape, w, b), x),
        "rms_norm": lambda x, w, _: along(lambda x: functional.rms_norm(x, w.shape, w, 1e-5), x),
        "swiglu": lambda a, b: functional.silu(a) * b,
        "silu_times": lambda a, b, *_: functional.silu(a) * b,
    }
    if row["op"] == "adam":
        return adam
    chosen = functions[row["op"]]
    return lambda *operands: chosen(*operands).contiguous()


def operands_of(row: Row) -> list[torch.Tensor]:
    shape = list(map(int, row["shape"].split("x")))
    draw = functools.partial(torch.randn, device="cuda", dtype=DTYPES[row["dtype"]])
    if row["op"] in ("adam", "silu_times"):
        return [draw(shape).abs() for _ in range(4)]
    if row["op"] == "swiglu":
        return list(draw(shape[0], 2 * shape[1]).chunk(2, 1))
    order = row.get("permute") or list(range(len(shape)))
    first = draw([shape[order.index(axis)] for axis in range(len(shape))]).permute(order)
    if row["op"].endswith("_norm"):
        return [first, draw(shape[row["axis"]]), draw(shape[row["axis"]])]
    broadcast = row.get("broadcast", [])
    return [first, draw([1 if axis in broadcast else size for axis, size in enumerate(shape)])]


def peer_time(row: Row, compiled_all: Barrier, card: "Lock") -> float:
    """Compiles beside the other workers, then takes the card for itself."""
    eager = function_of(row)
    compiled = torch.compile(eager, dynamic=False)
    compiled(*operands_of(row))
    torch.cuda.synchronize()
    compiled_all.wait(300)
    size = math.prod(map(int, row["shape"].split("x"))) * DTYPES[row["dtype"]].itemsize
    with card:
        times = [
            torch_time(lambda it=it: functools.partial(it, *operands_of(row)), size // 2)  # type: ignore[misc]
            for it in (eager, compiled)
        ]
        torch.cuda.empty_cache()
    return min(times)


def peer_times(rows: list[Row], workers: int) -> list[float]:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context, times = multiprocessing.get_context("spawn"), []
    with context.Manager() as manager, context.Pool(workers) as pool:
        for first in range(0, len(rows), workers):
            some = rows[first : first + workers]
            shared = (manager.Barrier(len(some)), manager.Lock())
            times += pool.starmap(peer_time, [(row, *shared) for row in some], chunksize=1)
    return times


def label(row: Row) -> str:
    options = (key for key in ("permute", "broadcast", "axis") if row.get(key) not in (None, []))
    return " ".join([row["op"], row["dtype"], row["shape"], *(f"{it} {row[it]}" for it in options)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    parser.add_argument("fusion", help="the path of the example time_fusion")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--workers", type=int, default=16, help="processes that compile at once")
    args = parser.parse_args()

    def bench(*options: str) -> list[Row]:
        command = [args.compute, "bench", "--json", "--device", "cuda:0", "--samples", "5"]
        return list(map(json.loads, subprocess.check_output([*command, *options]).splitlines()))

    sweep = bench("--sweep", "200", "--seed", args.seed, "--dtype", "f32,bf16")
    shares = sorted((row["copy_us"] / row["median_us"], label(row)) for row in sweep)
    median, above = statistics.median(it for it, _ in shares), sum(it > 0.75 for it, _ in shares)
    print(f"median {median:.0%} of a copy; {above} of {len(shares)} above 75%")
    print(*(f"{share:.0%} {name}" for share, name in shares if share <= 0.75), sep="\n", flush=True)

    rows = sweep[:20]
    for op, shape, *options in map(str.split, NAMED):
        rows += bench("--dtype", "bf16", "--op", op, "--shape", shape, *options)
    for line in subprocess.check_output([args.fusion, "cuda:0"], text=True).splitlines():
        op, dtype, recorded, _ = line.split()
        rows.append({"op": op, "dtype": dtype, "shape": "8192x8192", "median_us": float(recorded)})
    print("\n| case | ours, us | x PyTorch's best |\n|---|--:|--:|")
    for row, peer in zip(rows, peer_times(rows, args.workers), strict=True):
        print(f"| {label(row)} | {row['median_us']:.1f} | {peer / row['median_us']:.2f} |")


if __name__ == "__main__":
    main()
