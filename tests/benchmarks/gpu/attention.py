"""Times our attention beside PyTorch's FlashAttention and cuDNN backends, in bf16 and in one run.

    python tests/benchmarks/gpu/attention.py target/release/compute

The method is that of matmul.py.
"""

import argparse
import json
import math
import statistics
import subprocess
from typing import NamedTuple

import torch
from matmul import MOST_SETS, ROTATED_BYTES, SAMPLE_MICROSECONDS, SAMPLES, microseconds
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


class Shape(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int
    causal: bool = False


SHAPES = [
    Shape(1, 32, 8, 8192, 8192, 128, causal=True),
    Shape(1, 32, 8, 2048, 2048, 128, causal=True),
    Shape(4, 16, 16, 4096, 4096, 64),
    Shape(64, 12, 12, 128, 128, 32),
    Shape(32, 12, 12, 197, 197, 64),
    Shape(16, 16, 16, 256, 256, 128),
    Shape(1, 32, 8, 1, 512, 64),
    Shape(1, 32, 8, 1, 8192, 128),
    Shape(1, 32, 8, 1, 65536, 128),
    Shape(32, 32, 8, 1, 2048, 128),
]


def our_time(compute: str, shape: Shape) -> float:
    pairs, group = shape.batch * shape.kv_heads, shape.heads // shape.kv_heads
    command = [compute, "bench", "--json", "--device", "cuda:0", "--dtype", "bf16"]
    command += ["--op", "causal_attention" if shape.causal else "attention"]
    command += ["--shape", f"{pairs}x{group}x{shape.queries}x{shape.keys}x{shape.size}"]
    return float(json.loads(subprocess.check_output(command))["median_us"])


def torch_time(backend: SDPBackend, shape: Shape) -> float:
    q = (shape.batch, shape.heads, shape.queries, shape.size)
    kv = (shape.batch, shape.kv_heads, shape.keys, shape.size)
    count = min(math.ceil(ROTATED_BYTES / (4 * (math.prod(q) + math.prod(kv)))), MOST_SETS)
    sets = [
        [torch.randn(sizes, dtype=torch.bfloat16, device="cuda") for sizes in (q, kv, kv)]
        for _ in range(count)
    ]

    def run(rounds: int) -> None:
        with sdpa_kernel(backend):
            for operands in sets * rounds:
                scaled_dot_product_attention(*operands, is_causal=shape.causal, enable_gqa=True)

    def capture(rounds: int) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        run(rounds)
        graph.capture_end()
        graph.replay()
        return graph

    run(1)
    rounds = math.ceil(SAMPLE_MICROSECONDS / microseconds(capture(1).replay))
    graph = capture(rounds)
    return statistics.median(microseconds(graph.replay) for _ in range(SAMPLES)) / (rounds * count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the path of the compute program")
    compute = parser.parse_args().compute
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    torch.cuda.set_stream(torch.cuda.Stream())
    print("| batch, heads / KV heads, queries x keys, size | ours, us | x Flash | x cuDNN |")
    print("|---|--:|--:|--:|")
    for shape in SHAPES:
        ours = our_time(compute, shape)
        flash = torch_time(SDPBackend.FLASH_ATTENTION, shape) / ours
        cudnn = torch_time(SDPBackend.CUDNN_ATTENTION, shape) / ours
        name = "{}, {} / {}, {} x {}, {}".format(*shape) + ", causal" * shape.causal
        print(f"| {name} | {ours:.1f} | {flash:.2f} | {cudnn:.2f} |", flush=True)


if __name__ == "__main__":
    main()
