"""Times our matrix products beside PyTorch's, on one card and in one run.

    python tests/benchmarks/gpu/matmul.py target/release/compute

Prints Markdown tables. Each side replays a graph over random inputs that rotate through 512 MiB,
is timed by device events, and has its results checked; figures are medians of 15.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

# The same as in `compute bench`.
ROTATED_BYTES = 512 << 20
MOST_SETS = 256
SAMPLE_MICROSECONDS = 2000
SAMPLES = 15

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
TOLERANCES = {"f32": 1e-5, "f16": 2e-3, "bf16": 1e-2}

Operands = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


class Group(NamedTuple):
    """Every combination of these ops, dtypes and shapes."""

    ops: str
    dtypes: str
    shapes: str
    blas: str = "auto"


class Cell(NamedTuple):
    op: str
    dtype: str
    shape: str


CUBE = "4096x4096x4096"
SKINNY = ",".join(f"{m}x{size}" for m in (1, 8) for size in ("4096x4096", "768x3072"))
TABLES = {
    "Large and batched": [
        Group("matmul", "f32,bf16", f"{CUBE},1024x768x3072,64x512x512x512,768x128x32x128"),
        Group("matmul_split", "f32", f"{CUBE},2048x2048x2048,4096x768x4096"),
        Group("matmul_tf32", "f32", CUBE),
    ],
    "Our own kernels": [Group("matmul,matmul_nk", "f32,f16,bf16", CUBE, "own")],
    "Few rows": [
        Group("matmul,matmul_nk,linear_tanh,linear_tanh_nk", "f32,bf16", SKINNY),
        Group("linear_tanh", "f32,bf16", "4x4096x4096,1x768x2304,1x3072x768"),
        Group("matmul_nk", "f32,bf16", "1x768x50257,12x1x64x1024"),
        Group("matmul", "f32,bf16", "1x768x50257,12x1x1024x64"),
    ],
    "Linear layers": [
        Group("linear_tanh,linear_tanh_nk", "bf16", "1024x768x3072"),
        Group("linear_erf_nk", "f32,bf16", "128x384x1536,128x1536x384,8192x384x1536"),
    ],
}


def compute_with_torch(
    op: str, a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    if op.startswith("matmul"):
        return a @ b
    return functional.gelu(torch.addmm(bias, a, b), approximate="none" if "erf" in op else "tanh")


def random_sets(cell: Cell) -> list[Operands]:
    *batch, m, k, n = map(int, cell.shape.split("x"))
    dtype = DTYPES[cell.dtype]
    moved = math.prod(batch) * (m * k + k * n + m * n) * dtype.itemsize

    def draw(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=dtype, device="cuda")

    def draw_set() -> Operands:
        b = draw(*batch, n, k).mT if cell.op.endswith("_nk") else draw(*batch, k, n)
        return draw(*batch, m, k), b, draw(n)

    return [draw_set() for _ in range(min(math.ceil(ROTATED_BYTES / moved), MOST_SETS))]


def microseconds(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end) * 1000)


def relative_error(result: torch.Tensor, expected: torch.Tensor) -> float:
    return float((result.double() - expected).norm() / expected.norm())


def torch_time(cell: Cell) -> float:
    tf32 = cell.op == "matmul_tf32"
    torch.set_float32_matmul_precision("high" if tf32 else "highest")
    sets = random_sets(cell)
    outputs = [compute_with_torch(cell.op, *sets[0])] * len(sets)

    def capture(rounds: int) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        for run in range(rounds * len(sets)):
            outputs[run % len(sets)] = compute_with_torch(cell.op, *sets[run % len(sets)])
        graph.capture_end()
        graph.replay()
        return graph

    graph = capture(1)
    rounds = math.ceil(SAMPLE_MICROSECONDS / microseconds(graph.replay))
    if rounds > 1:
        graph = capture(rounds)
    median = statistics.median(microseconds(graph.replay) for _ in range(SAMPLES))

    expected = compute_with_torch(cell.op, *(operand.double() for operand in sets[0]))
    error = relative_error(outputs[0], expected)
    if not error < (1e-3 if tf32 else TOLERANCES[cell.dtype]):
        raise RuntimeError(f"PyTorch's result for {cell} is off by {error}")
    outputs.clear()
    torch.cuda.empty_cache()
    return median / (rounds * len(sets))


def our_times(compute: str, group: Group) -> dict[Cell, float]:
    command = [compute, "bench", "--json", "--device", "cuda:0", "--op", group.ops]
    command += ["--dtype", group.dtypes, "--shape", group.shapes]
    output = subprocess.check_output(command, env={**os.environ, "COMPUTE_BLAS": group.blas})
    rows = map(json.loads, output.splitlines())
    return {Cell(row["op"], row["dtype"], row["shape"]): row["median_us"] for row in rows}


def print_times(compute: str, title: str, groups: list[Group]) -> None:
    print(f"\n{title}\n\n| op | dtype | shape | ours, us | PyTorch, us | ratio |")
    print("|---|---|---|--:|--:|--:|")
    for group in groups:
        for cell, ours in our_times(compute, group).items():
            peer = torch_time(cell)
            print(
                f"| {' | '.join(cell)} | {ours:.1f} | {peer:.1f} | {peer / ours:.2f} |", flush=True
            )


def split_product(compute: str, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        case, result = Path(folder, "case.safetensors"), Path(folder, "result.safetensors")
        op = json.dumps({"op": "matmul", "precision": "split"})
        save_file({"a": a.cpu(), "b": b.cpu()}, case, metadata={"op": op})
        subprocess.check_output([compute, "run", case, "--device", "cuda:0", "-o", result])
        return load_file(result, device="cuda")["y"]


def print_split_errors(compute: str) -> None:
    torch.set_float32_matmul_precision("highest")
    print(f"\nError against f64 at {CUBE}: Euclidean, and of the worst element\n")
    print("| data | split | SGEMM | split, worst | SGEMM, worst |\n|---|--:|--:|--:|--:|")
    for name, draw in [("normal", torch.randn), ("uniform in [0, 1)", torch.rand)]:
        a, b = (draw(4096, 4096, device="cuda") for _ in range(2))
        expected = a.double() @ b.double()
        results = [split_product(compute, a, b), a @ b]
        errors = [relative_error(result, expected) for result in results]
        errors += [
            float((result - expected).abs().max() / expected.abs().max()) for result in results
        ]
        print(f"| {name} | {' | '.join(f'{error:.1e}' for error in errors)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    compute = parser.parse_args().compute
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    # A graph cannot be captured on the default stream.
    torch.cuda.set_stream(torch.cuda.Stream())
    for title, groups in TABLES.items():
        print_times(compute, title, groups)
    print_split_errors(compute)


if __name__ == "__main__":
    main()
