"""Times our own f16 and bf16 GEMM beside cuBLAS, on the linear layers of public models.

    python tests/benchmarks/gpu/own_gemm.py target/release/compute

The method is that of matmul.py. Weight layouts and dtypes take turns from layer to layer.
"""

import argparse
import statistics
from collections import defaultdict

import torch
from matmul import Cell, Group, our_times, torch_time

# k x n in GPT-2, SmolLM2, Qwen2 0.5B and 7B, Llama 3.2 1B, Llama 3 8B and Llama 2 13B.
LAYERS = [
    "768x2304",
    "768x3072",
    "3072x768",
    "576x1536",
    "896x4864",
    "3584x3584",
    "2048x8192",
    "8192x2048",
    "4096x1024",
    "4096x4096",
    "4096x14336",
    "14336x4096",
    "5120x5120",
]
ROWS = [1, 8, 16, 32, 64, 128, 256, 512, 1000, 2048]
KINDS = [("matmul_nk", "bf16"), ("matmul", "f16"), ("matmul_nk", "f16"), ("matmul", "bf16")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS, help="the values of m")
    args = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    torch.cuda.set_stream(torch.cuda.Stream())
    shares: dict[int, list[tuple[float, Cell]]] = defaultdict(list)
    for turn, (op, dtype) in enumerate(KINDS):
        shapes = [f"{m}x{layer}" for layer in LAYERS[turn :: len(KINDS)] for m in args.rows]
        group = Group(op, dtype, ",".join([*shapes, "4096x4096x4096"]), "own")
        for cell, ours in our_times(args.compute, group).items():
            shares[int(cell.shape.split("x")[0])].append((torch_time(cell) / ours, cell))
    print("\n| rows | cuBLAS's time over ours | least | at |\n|--:|--:|--:|---|")
    for rows, cells in sorted(shares.items()):
        mean = statistics.geometric_mean(share for share, _ in cells)
        least, cell = min(cells)
        print(f"| {rows} | {mean:.2f} | {least:.2f} | {' '.join(cell)} |")


if __name__ == "__main__":
    main()
