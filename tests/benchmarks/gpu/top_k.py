"""Times our top-k and sort beside PyTorch's, in f32 and in one run.

    python tests/benchmarks/gpu/top_k.py target/release/compute

The method is that of matmul.py.
"""

import argparse
import json
import math
import statistics
import subprocess

import torch
from matmul import MOST_SETS, ROTATED_BYTES, SAMPLES, microseconds

# Rows, columns and k. Without a k, the rows are sorted whole.
SHAPES: list[tuple[int, ...]] = [
    (1, 128256, 50),
    (64, 128256, 50),
    (16, 1048576, 10),
    (1, 128256, 1000),
    (8192, 256, 8),
    (4096, 1024),
    (1, 128256),
]


def our_times(compute: str) -> dict[str, float]:
    shapes = ",".join("x".join(map(str, shape)) for shape in SHAPES)
    command = [compute, "bench", "--json", "--device", "cuda:0", "--op", "top_k,sort"]
    rows = map(json.loads, subprocess.check_output([*command, "--shape", shapes]).splitlines())
    return {row["shape"]: row["median_us"] for row in rows}


def torch_time(rows: int, columns: int, k: int | None = None) -> float:
    count = min(math.ceil(ROTATED_BYTES / (4 * rows * columns)), MOST_SETS)
    sets = [torch.randn(rows, columns, device="cuda") for _ in range(count)]

    def run() -> None:
        for x in sets:
            _ = x.sort(stable=True) if k is None else x.topk(k)

    run()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    run()
    graph.capture_end()
    graph.replay()
    return statistics.median(microseconds(graph.replay) for _ in range(SAMPLES)) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    ours = our_times(parser.parse_args().compute)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    torch.cuda.set_stream(torch.cuda.Stream())
    print("| rows x columns, and k | ours, us | x PyTorch |")
    print("|---|--:|--:|")
    for shape in SHAPES:
        name = "x".join(map(str, shape))
        print(f"| {name} | {ours[name]:.1f} | {torch_time(*shape) / ours[name]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
