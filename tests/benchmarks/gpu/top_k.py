"""Times our top-k and sort beside PyTorch's, in f32 and in one run.

    python tests/benchmarks/gpu/top_k.py target/release/compute

The method is that of matmul.py.
"""

import argparse
from collections.abc import Callable

import torch
from beside_torch import our_times, torch_time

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


def peer_time(rows: int, columns: int, k: int | None = None) -> float:
    def prepare() -> Callable[[], object]:
        x = torch.randn(rows, columns, device="cuda")
        return lambda: x.sort(stable=True) if k is None else x.topk(k)

    return torch_time(prepare, 4 * rows * columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    names = ["x".join(map(str, shape)) for shape in SHAPES]
    ours = our_times(parser.parse_args().compute, "top_k,sort", "f32", names)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| rows x columns, and k | ours, us | x PyTorch |")
    print("|---|--:|--:|")
    for name, shape in zip(names, SHAPES, strict=True):
        print(f"| {name} | {ours[name]:.1f} | {peer_time(*shape) / ours[name]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
