"""Prints the runtime's host costs and transfer rates beside PyTorch's, on the first GPU.

Usage: python3 runtime_costs.py target/release/runtime-costs
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

# The method is that of src/main.rs.
TRANSFER_BYTES = 256 << 20
SAMPLES = 21
CALLS = 200


def median_seconds(work: Callable[[], object]) -> float:
    work()
    samples = []
    for _ in range(SAMPLES):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def call_us(call: Callable[[], object]) -> float:
    def calls() -> None:
        for _ in range(CALLS):
            call()

    return median_seconds(calls) / CALLS * 1e6


def transfer_gb_s(transfer: Callable[[], object]) -> float:
    return TRANSFER_BYTES / median_seconds(transfer) / 1e9


def pytorch_figures() -> dict[str, float]:
    x, weight, bias, matrix = (
        torch.randn(shape, device="cuda") for shape in [(8, 768), (768,), (768,), (768, 64)]
    )
    host_token = torch.tensor([7], dtype=torch.int32)
    token = host_token.cuda()
    sent = torch.arange(TRANSFER_BYTES // 4, dtype=torch.int32)
    received, large = torch.zeros_like(sent), sent.cuda()
    with torch.inference_mode():
        return {
            "gelu_us": call_us(lambda: functional.gelu(x)),
            "layer_norm_us": call_us(lambda: functional.layer_norm(x, (768,), weight, bias)),
            "matmul_us": call_us(lambda: x @ matrix),
            "write_4_bytes_us": call_us(lambda: token.copy_(host_token, non_blocking=True)),
            "read_4_bytes_us": call_us(token.item),
            "upload_gb_s": transfer_gb_s(lambda: large.copy_(sent)),
            "download_gb_s": transfer_gb_s(lambda: received.copy_(large)),
            "download_new_gb_s": transfer_gb_s(large.cpu),
        }


def our_figures(program: str, cache: str) -> dict[str, Any]:
    device = "rocm:0" if torch.version.hip else "cuda:0"
    environment = os.environ | {"COMPUTE_DEVICE": device, "COMPUTE_CACHE_DIR": cache}
    return dict(json.loads(subprocess.check_output([program], env=environment)))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = our_figures(sys.argv[1], cache), our_figures(sys.argv[1], cache)
    print(f"{warm['device']}, PyTorch {torch.__version__}")
    print(f"{'':20}{'ours':>8}{'PyTorch':>9}{'speed-up':>10}")
    for name, theirs in pytorch_figures().items():
        gain = theirs / warm[name] if name.endswith("_us") else warm[name] / theirs
        print(f"{name:20}{warm[name]:8.2f}{theirs:9.2f}{gain:10.2f}")
    for state, run in [("empty", cold), ("warm", warm)]:
        print(f"{state} disk cache: {run['compiled']} compiled, {run['from_disk']} from disk")


if __name__ == "__main__":
    main()
