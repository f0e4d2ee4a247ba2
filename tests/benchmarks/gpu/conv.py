"""Times the convolutions of ResNet-50 beside cuDNN's through PyTorch, in one run.

    python tests/benchmarks/gpu/conv.py target/release/compute

Both read and write [batch, channels, height, width]. cuDNN tries its algorithms and keeps the
fastest; in f32 it may not use TF32.
"""

import argparse
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
from beside_torch import DTYPES, our_times, torch_time

LAYERS = (Path(__file__).parents[1] / "resnet50.txt").read_text().splitlines()[1:]


def peer_time(shape: str, dtype: torch.dtype) -> float:
    batch, channels, side, filters, size, stride = map(int, shape.split("x"))

    def prepare() -> Callable[[], object]:
        x = torch.randn(batch, channels, side, side, device="cuda", dtype=dtype)
        weight = torch.randn(filters, channels, size, size, device="cuda", dtype=dtype)
        return lambda: torch.conv2d(x, weight, stride=stride, padding=size // 2)

    return torch_time(prepare, dtype.itemsize * channels * (batch * side**2 + filters * size**2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    parser.add_argument("--batch", type=int, default=32)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}")
    shapes = [f"{args.batch}x{layer}" for layer in LAYERS]
    for name, dtype in DTYPES.items():
        print(f"\n| {name} | ours, us | x cuDNN |\n|---|--:|--:|")
        ratios = []
        for shape, ours in our_times(args.compute, "conv", name, shapes).items():
            ratios.append(peer_time(shape, dtype) / ours)
            print(f"| {shape} | {ours:.1f} | {ratios[-1]:.2f} |", flush=True)
        print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
