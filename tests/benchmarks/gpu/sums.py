"""Times running sums and scatter-add beside PyTorch's, in one run.

    python tests/benchmarks/gpu/sums.py target/release/compute

PyTorch adds with atomics by default, in an order that changes from run to run. Ours gives the same
bits every time, as PyTorch's does in its deterministic mode; both of its modes are timed.
"""

import argparse
from collections.abc import Callable

import torch
from beside_torch import DTYPES, our_times, torch_time

SHAPES = {
    "cumsum": ["4096x8192", "1x16777216", "262144x64"],
    "index_add": ["16384x768x8192", "65536x128x16", "4096x4096x512"],
    "scatter_add": ["4096x1024x256", "1x1048576x1000"],
}


def peer_time(op: str, shape: str, dtype: torch.dtype) -> float:
    rows, columns, *places = map(int, shape.split("x"))

    def prepare() -> Callable[[], object]:
        x = torch.randn(rows, columns, device="cuda", dtype=dtype)
        if op == "cumsum":
            return lambda: x.cumsum(1)
        if op == "index_add":
            table = x.new_zeros(places[0], columns)
            indices = torch.randint(places[0], (rows,), device="cuda")
            return lambda: table.index_add_(0, indices, x)
        table = x.new_zeros(rows, places[0])
        indices = torch.randint(places[0], x.shape, device="cuda")
        return lambda: table.scatter_add_(1, indices, x)

    return torch_time(prepare, dtype.itemsize * rows * columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    compute = parser.parse_args().compute
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print(
        "| op | dtype | shape | ours, us | x PyTorch | x deterministic |\n|---|---|---|--:|--:|--:|"
    )
    for op, shapes in SHAPES.items():
        for name, dtype in DTYPES.items():
            for shape, ours in our_times(compute, op, name, shapes).items():
                ratios = ["", ""]
                # PyTorch's deterministic mode refuses a cumsum of floats.
                for mode in range(1 if op == "cumsum" else 2):
                    torch.use_deterministic_algorithms(bool(mode))
                    ratios[mode] = f"{peer_time(op, shape, dtype) / ours:.2f}"
                print(
                    f"| {op} | {name} | {shape} | {ours:.1f} | {' | '.join(ratios)} |", flush=True
                )


if __name__ == "__main__":
    main()
