"""Sweeps the row width of each memory-bound op, as a share of a plain copy's speed.

    python tests/benchmarks/gpu/width_sweep.py target/release/compute --plot docs/width-sweep.svg

Prints a Markdown table of the least and the median share in each range of widths.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

TENSOR_BYTES = 128 << 20
OPS = [
    *("gelu_erf", "gelu_tanh", "softmax"),
    *("layer_norm", "rms_norm", "add_layer_norm", "add_rms_norm"),
]
DTYPE_SIZES = {"f32": 4, "f16": 2, "bf16": 2}
# Powers of two, model sizes, and the odd widths that leave most of a group's slots empty.
WIDTHS = [
    *(64, 65, 72, 73, 100, 105, 127, 128, 129, 137),
    *(200, 256, 257, 265, 384, 513, 521, 768, 769, 777, 1000, 1024, 1025, 1033, 1544, 1545),
    *(2048, 2049, 2057, 3072, 4096, 4099, 5000, 6143, 8191, 8192),
    *(8201, 12288, 16384, 16387, 16393, 20001, 24576, 24577, 32767, 32768),
    *(50257, 262144, 1 << 20, (1 << 20) + 1),
]
RANGES = [(64, 199), (200, 8192), (8193, 32768), (32769, max(WIDTHS))]


class Point(NamedTuple):
    op: str
    dtype: str
    offset: int
    width: int
    share: float


def measure(compute: str, device: str) -> list[Point]:
    points = []
    for dtype, size in DTYPE_SIZES.items():
        shapes = ",".join(f"{-(-TENSOR_BYTES // (size * width))}x{width}" for width in WIDTHS)
        for offset in (0, 1):
            command = [compute, "bench", "--json", "--device", device, "--op", ",".join(OPS)]
            command += ["--dtype", dtype, "--shape", shapes, "--offset", str(offset)]
            for line in subprocess.check_output([*command, "--samples", "3"]).splitlines():
                row = json.loads(line)
                width = int(row["shape"].split("x")[1])
                share = 100 * row["copy_us"] / row["median_us"]
                points.append(Point(row["op"], dtype, offset, width, share))
    return points


def print_table(points: list[Point]) -> None:
    print("| op | dtype | " + " | ".join(f"{low} to {high}" for low, high in RANGES) + " |")
    print("|---|---|" + "--:|" * len(RANGES))
    for op in OPS:
        for dtype in DTYPE_SIZES:
            ours = [point for point in points if (point.op, point.dtype) == (op, dtype)]
            shares = [[p.share for p in ours if low <= p.width <= high] for low, high in RANGES]
            cells = (f"{min(each):.0f} / {statistics.median(each):.0f}" for each in shares)
            print(f"| {op} | {dtype} | " + " | ".join(cells) + " |")


def plot(points: list[Point], path: Path) -> None:
    figure = Figure(figsize=(13, 6), layout="constrained")
    panels = figure.subplot_mosaic([[*OPS[:3], "legend"], OPS[3:]], sharex=True, sharey=True)
    for op in OPS:
        axes = panels[op]
        for colour, dtype in enumerate(DTYPE_SIZES):
            for offset, style in [(0, "-"), (1, ":")]:
                line = [p for p in points if (p.op, p.dtype, p.offset) == (op, dtype, offset)]
                widths, shares = [p.width for p in line], [p.share for p in line]
                label = f"{dtype}, offset {offset}"
                axes.plot(widths, shares, style, color=f"C{colour}", label=label)
        axes.plot(
            [64, 8192, 8192, 32768, 32768, max(WIDTHS)], [90, 90, 80, 80, 60, 60], "k", lw=0.6
        )
        axes.set(title=op, xscale="log", ylim=(40, 105))
    panels["legend"].legend(*panels[OPS[0]].get_legend_handles_labels(), loc="center")
    panels["legend"].set_axis_off()
    figure.supxlabel("row width (the thin black line is the target)")
    figure.supylabel("% of a plain copy's speed")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--plot", type=Path, help="where to draw the sweep")
    parser.add_argument("--points", type=Path, help="where to write every point, as JSON")
    arguments = parser.parse_args()
    points = measure(arguments.compute, arguments.device)
    print_table(points)
    if arguments.points:
        arguments.points.write_text(json.dumps([point._asdict() for point in points]))
    if arguments.plot:
        plot(points, arguments.plot)


if __name__ == "__main__":
    main()
