"""Compares CPU matmul in two release builds of `compute`, on each kernel's shapes.

    python3 two_builds.py OLD NEW [--seconds 30] [--threads 1 2]

The builds take turns until the time is up, and each keeps its best median.
"""

import argparse
import json
import statistics
import subprocess
import time

# `matmul` streams B up to 40 rows and is blocked above; `matmul_nk` takes dot products.
SHAPES = {
    "matmul": "1x2048x1024,8x2048x1024,40x1024x2048,64x64x64,512x512x512",
    "matmul_nk": "1x14336x128,8x14336x128,4x768x768",
}


def medians(program: str, op: str, threads: int) -> dict[str, float]:
    """Microseconds for each dtype and shape of `op`."""
    command = [program, "bench", "--device", "cpu", "--json", "--dtype", "f32,bf16"]
    command += ["--op", op, "--shape", SHAPES[op], "--threads", str(threads)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return {
        f"{threads:7}  {op:10}{row['dtype']:6}{row['shape']:14}": row["median_us"]
        for row in map(json.loads, printed.stdout.splitlines())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()

    old: dict[str, float] = {}
    new: dict[str, float] = {}
    builds = [(arguments.old, old), (arguments.new, new)]
    start, rounds = time.monotonic(), 0
    while (time.monotonic() - start) * (rounds + 1) <= arguments.seconds * rounds or not rounds:
        for threads in arguments.threads:
            for op in SHAPES:
                for program, best in builds:
                    for case, median in medians(program, op, threads).items():
                        best[case] = min(median, best.get(case, median))
        builds.reverse()
        rounds += 1

    print(f"threads  {'op':10}{'dtype':6}{'shape':14}{'old us':>10}{'new us':>10}  new / old")
    ratios = {case: new[case] / old[case] for case in old}
    for case, ratio in ratios.items():
        print(f"{case}{old[case]:10.1f}{new[case]:10.1f}{ratio:11.3f}")
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios.values())
    print(f"{rounds} rounds; geometric mean {mean:.3f}, worst {worst:.3f}")


if __name__ == "__main__":
    main()
