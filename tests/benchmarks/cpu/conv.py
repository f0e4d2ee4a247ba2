"""Time the convolutions of ResNet-50 in f32 beside ONNX Runtime's, and print a table.

    python tests/benchmarks/cpu/conv.py target/release/compute --threads 1

Both read and write [batch, channels, height, width]. They take turns, and each keeps its best time.
`compute bench` checks its own results against the reference.
"""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import onnxruntime
from bench import SPINNING_SECONDS, best_of
from onnx import TensorProto, helper, numpy_helper

LAYERS = (Path(__file__).parents[1] / "resnet50.txt").read_text().splitlines()[1:]


def our_time(compute: str, shape: str, threads: int) -> float:
    """Give microseconds."""
    options = ["--device", "cpu", "--op", "conv", "--shape", shape, "--threads", str(threads)]
    report = json.loads(subprocess.check_output([compute, "bench", "--json", *options]))
    return float(report["best_us"])


def peer_time(shape: str, threads: int) -> float:
    """Give microseconds. The weight is a constant, which ONNX Runtime reorders beforehand."""
    batch, channels, side, filters, size, stride = map(int, shape.split("x"))
    random = np.random.default_rng(0)
    x = random.standard_normal((batch, channels, side, side), np.float32)
    weight = random.standard_normal((filters, channels, size, size), np.float32)
    node = helper.make_node("Conv", ["x", "w"], ["y"], strides=[stride] * 2, pads=[size // 2] * 4)
    graph = helper.make_graph(
        [node],
        "conv",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weight, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    seconds = best_of(lambda: session.run(None, {"x": x}), 0.1)
    time.sleep(SPINNING_SECONDS["onnxruntime"])
    return seconds * 1e6


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    print(f"ONNX Runtime {onnxruntime.__version__}, {args.threads} threads\n")
    print("| shape | ours, us | x ONNX Runtime |\n|---|--:|--:|")
    ratios = []
    for shape in (f"{args.batch}x{layer}" for layer in LAYERS):
        rounds = [
            (our_time(args.compute, shape, args.threads), peer_time(shape, args.threads))
            for _ in range(args.rounds)
        ]
        ours, peer = map(min, zip(*rounds, strict=True))
        ratios.append(peer / ours)
        print(f"| {shape} | {ours:.0f} | {ratios[-1]:.2f} |", flush=True)
    print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
