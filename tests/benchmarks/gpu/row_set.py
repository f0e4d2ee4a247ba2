"""Times `compute`, PyTorch eager, torch.compile and a plain copy on one card, in one run.

    python tests/benchmarks/gpu/row_set.py target/release/compute

Prints a Markdown table. Each side replays a graph over random inputs that rotate through 512 MiB,
is timed by device events, and has its results checked; figures are medians of 15.
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import subprocess
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier, Lock
from typing import NamedTuple

import torch
from torch.nn import functional

ROTATED_BYTES = 512 << 20
SAMPLES = 15
RUNS_PER_SAMPLE = 16
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
SHAPES = [(262144, 128), (65536, 768), (16384, 4096), (16384, 4099), (2048, 32768), (16, 1 << 20)]

Function = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
FUNCTIONS: dict[str, Function] = {
    "layer_norm": lambda x, weight, bias: functional.layer_norm(x, x.shape[1:], weight, bias),
    "softmax": lambda x, _weight, _bias: functional.softmax(x, dim=-1),
    "gelu_erf": lambda x, _weight, _bias: functional.gelu(x),
    "gelu_tanh": lambda x, _weight, _bias: functional.gelu(x, approximate="tanh"),
}


class Cell(NamedTuple):
    op: str
    dtype: str
    rows: int
    width: int


class PeerTimes(NamedTuple):
    eager: float
    compiled: float
    copy: float


CELLS = [
    Cell(op, dtype, *shape)
    for op in FUNCTIONS
    for dtype in DTYPES
    for shape in ([(16384, 4096)] if op.startswith("gelu") else SHAPES)
]


def random_operands(cell: Cell) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    def draw(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=DTYPES[cell.dtype], device="cuda")

    return draw(cell.rows, cell.width), draw(cell.width), draw(cell.width)


def median_microseconds(cell: Cell, function: Function, checked: bool = True) -> float:
    moved = 2 * cell.rows * cell.width * DTYPES[cell.dtype].itemsize
    sets = [random_operands(cell) for _ in range(math.ceil(ROTATED_BYTES / moved))]
    function(*sets[0])
    outputs = [operands[0] for operands in sets]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for run in range(RUNS_PER_SAMPLE):
            outputs[run % len(sets)] = function(*sets[run % len(sets)])
    times = []
    for _ in range(SAMPLES + 1):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / RUNS_PER_SAMPLE)
    if checked:
        x, weight, bias = sets[0]
        expected = FUNCTIONS[cell.op](x[-2:].double(), weight.double(), bias.double())
        error = (outputs[0][-2:].double() - expected).norm() / expected.norm()
        if not error < (1e-5 if cell.dtype == "f32" else 1e-2):
            raise RuntimeError(f"PyTorch's result for {cell} is off by {error}")
    return float(statistics.median(times[1:]))


def time_peers(
    cells: list[Cell],
    compiled_all: Barrier,
    card: Lock,
    results: "SimpleQueue[tuple[Cell, PeerTimes] | None]",
) -> None:
    """Compiles beside the other workers, then takes the card for itself to time."""
    try:
        compiled = [torch.compile(FUNCTIONS[cell.op], dynamic=False) for cell in cells]
        for cell, function in zip(cells, compiled, strict=True):
            function(*random_operands(cell))
        torch.cuda.synchronize()
        compiled_all.wait()
        with card:
            for cell, function in zip(cells, compiled, strict=True):
                times = PeerTimes(
                    median_microseconds(cell, FUNCTIONS[cell.op]),
                    median_microseconds(cell, function),
                    median_microseconds(cell, lambda x, _w, _b: x.clone(), checked=False),
                )
                results.put((cell, times))
            torch.cuda.empty_cache()
    except BaseException:
        compiled_all.abort()
        results.put(None)
        raise


def all_peer_times(worker_count: int) -> dict[Cell, PeerTimes]:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    results: SimpleQueue[tuple[Cell, PeerTimes] | None] = context.SimpleQueue()
    shared = (context.Barrier(worker_count), context.Lock(), results)
    workers = [
        context.Process(target=time_peers, args=(CELLS[first::worker_count], *shared))
        for first in range(worker_count)
    ]
    for worker in workers:
        worker.start()
    times: dict[Cell, PeerTimes] = {}
    while len(times) < len(CELLS):
        result = results.get()
        if result is None:
            raise RuntimeError("a PyTorch worker failed")
        times[result[0]] = result[1]
    for worker in workers:
        worker.join()
    return times


def our_times(compute: str, device: str) -> dict[Cell, tuple[float, float]]:
    """Our time and our copy's, for each cell."""
    times = {}
    for ops, shapes in [("layer_norm,softmax", SHAPES), ("gelu_erf,gelu_tanh", [(16384, 4096)])]:
        command = [compute, "bench", "--json", "--device", device, "--op", ops]
        command += ["--dtype", ",".join(DTYPES), "--shape", ",".join(f"{r}x{w}" for r, w in shapes)]
        for line in subprocess.check_output(command, text=True).splitlines():
            row = json.loads(line)
            cell = Cell(row["op"], row["dtype"], *map(int, row["shape"].split("x")))
            times[cell] = (row["median_us"], row["copy_us"])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--workers", type=int, default=14, help="processes that compile at once")
    arguments = parser.parse_args()
    peers = all_peer_times(arguments.workers)
    ours = our_times(arguments.compute, arguments.device)

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| op | dtype | shape | ours, us | of copy | x eager | x torch.compile |")
    print("|---|---|---|--:|--:|--:|--:|")
    for cell in CELLS:
        (time, copy), peer = ours[cell], peers[cell]
        print(
            f"| {cell.op} | {cell.dtype} | {cell.rows} x {cell.width} | {time:.1f} "
            f"| {min(copy, peer.copy) / time:.0%} "
            f"| {peer.eager / time:.2f} | {peer.compiled / time:.2f} |"
        )
    eager = statistics.geometric_mean(peers[cell].eager / ours[cell][0] for cell in CELLS)
    compiled = statistics.geometric_mean(peers[cell].compiled / ours[cell][0] for cell in CELLS)
    print(f"| geometric mean | | | | | {eager:.2f} | {compiled:.2f} |")


if __name__ == "__main__":
    main()
