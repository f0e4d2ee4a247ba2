"""Times our quantised products beside those of candle's CUDA backend, on one card and in one run.

    python tests/benchmarks/gpu/quantized.py target/release/compute PEER

PEER is the program of ../candle. Both sides take f32 activations, which candle rounds to 8 bits.
"""

import argparse
import json
import subprocess

FORMATS = ["q4_0", "q4_k", "q6_k", "q8_0"]
SHAPES = "1x4096x14336,8x4096x14336,512x4096x14336"


def times(*command: str) -> dict[tuple[str, str], float]:
    rows = map(json.loads, subprocess.check_output(command).splitlines())
    return {(row["op"], row["shape"]): row["median_us"] for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    parser.add_argument("peer", help="the path of peer-candle")
    parser.add_argument("--shapes", default=SHAPES, help="MxKxN, separated by commas")
    args = parser.parse_args()
    ops = ",".join(name + suffix for name in FORMATS for suffix in ["", "_bits8"])
    bench = [args.compute, "bench", "--json", "--device", "cuda:0"]
    ours = times(*bench, "--op", ops, "--shape", args.shapes)
    print("| format | shape | candle, us | ours, us | ratio | ours with `Bits8`, us | ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for (name, shape), peer in times(args.peer, ",".join(FORMATS), args.shapes).items():
        both = [ours[name, shape], ours[f"{name}_bits8", shape]]
        cells = " | ".join(f"{time:.1f} | {peer / time:.2f}" for time in both)
        print(f"| {name} | {shape} | {peer:.1f} | {cells} |")


if __name__ == "__main__":
    main()
