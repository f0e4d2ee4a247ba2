"""What the scripts share that time `compute bench` beside PyTorch, by the method of matmul.py."""

import json
import math
import statistics
import subprocess
from collections.abc import Callable, Iterable

import torch
from matmul import MOST_SETS, ROTATED_BYTES, SAMPLES, microseconds

DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32}


def our_times(compute: str, ops: str, dtype: str, shapes: Iterable[str]) -> dict[str, float]:
    """Gives the microseconds for each shape."""
    command = [compute, "bench", "--json", "--device", "cuda:0", "--op", ops, "--dtype", dtype]
    lines = subprocess.check_output([*command, "--shape", ",".join(shapes)]).splitlines()
    return {row["shape"]: row["median_us"] for row in map(json.loads, lines)}


def torch_time(prepare: Callable[[], Callable[[], object]], bytes_read: int) -> float:
    """Gives microseconds. `prepare` makes a set of operands, and returns the call on them."""
    calls = [prepare() for _ in range(min(math.ceil(ROTATED_BYTES / bytes_read), MOST_SETS))]
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        calls[0]()
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        for call in calls:
            call()
        graph.capture_end()
        graph.replay()
        return statistics.median(microseconds(graph.replay) for _ in range(SAMPLES)) / len(calls)
