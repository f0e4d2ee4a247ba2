"""Times one stock candle program on our backend and on candle's own CUDA backend, in one run.

    python tests/benchmarks/gpu/candle.py OURS PEER

Both are `time-models` of tests/adopters/candle-models: one built with `candle-core/nvidia`, the
other with `candle-nn/cuda`. Each model has a process of its own, and an empty kernel cache.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

MODELS = ["MiniLM", "ResNet-50", "Llama bf16", "Llama Q4_0"]


def times(program: str, model: str, cache: str) -> dict[str, float]:
    environment = os.environ | {"COMPUTE_CACHE_DIR": cache}
    rows = map(json.loads, subprocess.check_output([program, model], env=environment).splitlines())
    return {row["case"]: row["median_ms"] for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours")
    parser.add_argument("peer")
    args = parser.parse_args()
    print("| case | ours, ms | x candle's CUDA | modules of the model |\n|---|--:|--:|--:|")
    ratios = []
    for model in MODELS:
        with tempfile.TemporaryDirectory() as cache:
            ours, peer = (times(program, model, cache) for program in (args.ours, args.peer))
            modules = sum(path.is_file() for path in Path(cache).rglob("*"))
        for case, time in ours.items():
            ratios.append(peer[case] / time)
            print(f"| {case} | {time:.2f} | {ratios[-1]:.2f} | {modules} |", flush=True)
    print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
