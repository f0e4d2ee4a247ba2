"""Times host-to-host f32 matmuls under each policy, and PyTorch's round trip, in one run.

Usage: routing.py TIME_ROUTING, the program that
`cargo build --release -p compute-dispatch --all-features --example time_routing` builds.
"""

import json
import subprocess
import sys
import timeit

import torch

SIDE = 4096


def pytorch_round_trip_us() -> float:
    """Like ours, it starts from pageable memory and ends in an output that already exists."""
    a, b, c = (torch.randn(SIDE, SIDE) for _ in range(3))
    times = timeit.repeat(lambda: c.copy_(a.cuda() @ b.cuda()), number=1, repeat=9)
    return sorted(times)[len(times) // 2] * 1e6


def main() -> None:
    ours = subprocess.run([sys.argv[1]], stdout=subprocess.PIPE, check=True).stdout
    rows = [json.loads(line) for line in ours.splitlines()]
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} cores; times in us\n")
    print("| m x k x n | CPU | GPU | auto | it took | auto / the better |")
    print("|---|---|---|---|---|---|")
    for row in rows:
        cpu, gpu, auto = row["cpu_us"], row["gpu_us"], row["auto_us"]
        shape = row["shape"] + (", `b` a `Weight`" if row["kept"] else "")
        miss = "" if auto <= 1.2 * min(cpu, gpu) + 1 else " (past 1.2x + 1 us)"
        ratio = f"{auto / min(cpu, gpu):.2f}{miss}"
        print(f"| {shape} | {cpu:.1f} | {gpu:.1f} | {auto:.1f} | {row['chosen']} | {ratio} |")
    auto = next(row["auto_us"] for row in rows if row["shape"] == f"{SIDE}x{SIDE}x{SIDE}")
    peer = pytorch_round_trip_us()
    print(f"\nAt {SIDE}^3 PyTorch's round trip takes {peer:.0f}: {peer / auto:.2f} times as long.")


if __name__ == "__main__":
    main()
