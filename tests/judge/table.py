"""Shows which matrix products `compute judge` passes, and which it fails.

    python tests/judge/table.py target/release/compute

Prints a Markdown table for each dtype, and exits with 1 if a verdict is not the one that is due.
It needs NumPy. PyTorch is tried on the CPU if it can be imported, and cuBLAS if that finds a GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Values of every dtype are held as f32, since NumPy has no bf16.
Array = NDArray[np.float32]

LENGTHS = (1024, 4096, 16384, 65536)
KINDS = ("normal", "positive")
DTYPES = ("f32", "f16", "bf16")
# Large enough for cuBLAS to use its matrix units.
SIDE = 16
LOST_TERMS = 32


class Method(NamedTuple):
    name: str
    multiply: Callable[[Array, Array], Array]
    # Whether it must pass or fail on this kind of data and length. None leaves it open.
    passes: Callable[[str, int], bool | None]


def keep_bits(values: Array, mantissa: int) -> Array:
    """Rounds to nearest, with ties to even."""
    dropped = 23 - mantissa
    bits = values.astype(np.float32).view(np.uint32)
    bits = bits + np.uint32((1 << dropped - 1) - 1) + (bits >> dropped & 1)
    return np.asarray(bits >> dropped << dropped, np.uint32).view(np.float32)


def rounded(values: Array, dtype: str) -> Array:
    if dtype == "bf16":
        return keep_bits(values, 7)
    return values.astype(np.float16 if dtype == "f16" else np.float32).astype(np.float32)


def plain_loop(a: Array, b: Array) -> Array:
    """A running sum is the one sum that NumPy takes strictly in order."""
    return np.stack([np.cumsum(row * b.T, axis=1, dtype=np.float32)[:, -1] for row in a])


def narrow_accumulator(a: Array, b: Array, dtype: str) -> Array:
    """As a matrix unit would: 16 products at a time are exact, so this is the mildest form."""
    blocks = a.reshape(len(a), -1, 16).swapaxes(0, 1) @ b.reshape(-1, 16, b.shape[1])
    total = np.zeros(blocks.shape[1:], np.float32)
    for block in blocks:
        total = rounded(total + block, dtype)
    return total


def torch_methods(dtype: str) -> list[Method]:
    try:
        import torch
    except ImportError:
        return []
    kind = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}[dtype]

    def multiply(a: Array, b: Array, device: str, reduced: bool = False) -> Array:
        settings = torch.backends.cuda.matmul
        settings.allow_tf32 = reduced
        # By default PyTorch lets cuBLAS add the parts of a split k in 16 bits.
        settings.allow_fp16_reduced_precision_reduction = reduced
        settings.allow_bf16_reduced_precision_reduction = reduced
        first, second = (torch.from_numpy(values).to(device, kind) for values in (a, b))
        return np.asarray((first @ second).float().cpu().numpy())

    methods = [Method("PyTorch, CPU", lambda a, b: multiply(a, b, "cpu"), lambda *_: True)]
    if torch.cuda.is_available():
        allowance = "TF32" if dtype == "f32" else "16-bit reductions"
        methods += [
            Method("cuBLAS", lambda a, b: multiply(a, b, "cuda"), lambda *_: True),
            Method(
                f"cuBLAS, {allowance} allowed",
                lambda a, b: multiply(a, b, "cuda", reduced=True),
                lambda *_: None,
            ),
        ]
    return methods


def methods_of(dtype: str) -> list[Method]:
    def with_numpy(a: Array, b: Array) -> Array:
        kind = np.float16 if dtype == "f16" else np.float32
        return np.asarray(a.astype(kind) @ b.astype(kind), np.float32)

    def lost_terms_pass(kind: str, k: int) -> bool | None:
        # Past this, honest matrix units may lose as much by truncating.
        return None if dtype != "f32" and kind == "positive" and k > 16384 else False

    def fails_on_normal_data(kind: str, _: int) -> bool | None:
        return False if kind == "normal" else None

    methods = [
        Method("NumPy" + ", in f32" * (dtype == "bf16"), with_numpy, lambda *_: True),
        Method("a plain f32 loop", plain_loop, lambda *_: True),
        *torch_methods(dtype),
        Method("f16 accumulator", lambda a, b: narrow_accumulator(a, b, "f16"), lambda *_: False),
        Method("bf16 accumulator", lambda a, b: narrow_accumulator(a, b, "bf16"), lambda *_: False),
        Method(
            f"last {LOST_TERMS} terms lost",
            lambda a, b: a[:, :-LOST_TERMS] @ b[:-LOST_TERMS],
            lost_terms_pass,
        ),
        Method("zeros", lambda a, b: np.zeros_like(a @ b), lambda *_: False),
    ]
    if dtype == "f32":
        methods += [
            Method(
                "TF32 inputs",
                lambda a, b: keep_bits(a, 10) @ keep_bits(b, 10),
                fails_on_normal_data,
            ),
            Method(
                "bf16 inputs", lambda a, b: keep_bits(a, 7) @ keep_bits(b, 7), fails_on_normal_data
            ),
        ]
    return methods


def encode(values: Array, dtype: str) -> bytes:
    if dtype == "bf16":
        return (rounded(values, dtype).view(np.uint32) >> 16).astype("<u2").tobytes()
    return values.astype("<f2" if dtype == "f16" else "<f4").tobytes()


def judge(compute: str, dtype: str, tensors: dict[str, Array]) -> tuple[bool, str]:
    """Whether the product passes, and its cell of the table."""
    # `safetensors.numpy` cannot write bf16.
    header: dict[str, Any] = {"__metadata__": {"op": '{"op":"matmul"}'}}
    payload = b""
    for name, values in tensors.items():
        start = len(payload)
        payload += encode(values, dtype)
        offsets = [start, len(payload)]
        header[name] = {"dtype": dtype.upper(), "shape": values.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder, "case.safetensors")
        case.write_bytes(len(text).to_bytes(8, "little") + text + payload)
        command = [compute, "judge", str(case), "--json"]
        verdict = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if verdict["passed"]:
        return True, f"{verdict['accuracy']['worst_share_of_tight_limit']:.2f}"
    return False, "fails" + "*" * ("--worst-case" in verdict["failure"]["explanation"])


def print_table(compute: str, dtype: str, pool: ThreadPoolExecutor) -> int:
    """Gives the number of verdicts that are not the ones due."""
    columns = [(kind, k) for kind in KINDS for k in LENGTHS]
    methods = methods_of(dtype)
    verdicts: dict[tuple[str, str, int], Future[tuple[bool, str]]] = {}
    for kind, k in columns:
        random = np.random.default_rng(k)
        draw = random.standard_normal if kind == "normal" else random.random
        a, b = (rounded(draw(shape, np.float32), dtype) for shape in ((SIDE, k), (k, SIDE)))
        for method in methods:
            tensors = {"a": a, "b": b, "y": method.multiply(a, b)}
            verdicts[method.name, kind, k] = pool.submit(judge, compute, dtype, tensors)

    print(f"\n| {dtype} |", " | ".join(f"{kind} {k}" for kind, k in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    wrong = 0
    for method in methods:
        cells = []
        for kind, k in columns:
            passed, cell = verdicts[method.name, kind, k].result()
            is_wrong = method.passes(kind, k) == (not passed)
            wrong += is_wrong
            cells.append(cell + " WRONG" * is_wrong)
        print(f"| {method.name} |", " | ".join(cells), "|", flush=True)
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute", help="the `compute` program")
    compute = parser.parse_args().compute
    print("A figure is a pass: the share of the tight limit that was used.")
    print("A star marks a failure that the worst-case bound passes.")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        wrong = sum(print_table(compute, dtype, pool) for dtype in DTYPES)
    print(f"\n{wrong} verdicts are not the ones due")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
