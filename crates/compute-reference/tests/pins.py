"""Writes pins.txt: results computed by mpmath at 1000 digits, straight from the definitions.

A line is `name | option | operand | ... | result`. Run it as `python3 pins.py > pins.txt`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from mpmath import mp  # type: ignore[import-untyped,import-not-found,unused-ignore]

mp.dps = 1000

UNARY: dict[str, Callable[[Any], Any]] = {
    "gelu_erf": lambda x: x / 2 * (1 + mp.erf(x / mp.sqrt(2))),
    "gelu_tanh": lambda x: (
        x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))
    ),
    "silu": lambda x: x / (1 + mp.exp(-x)),
    "exp": mp.exp,
    "tanh": mp.tanh,
}
POINTS = [-20, -13.24, -10, -8.5, -5.5, -2.7, -0.75, -1e-3, -1e-30, 1e-9, 0.3, 1, 2.7, 11, 62.6]
ROWS: list[list[float]] = [
    [40000, 40001, 40002, 40003],
    [0.1, -2.5, 3.75, 1e-3, 7],
    [1e9 + 0.1, 1e9 - 0.7, 1e9 + 1.3],
    [1e-4, -2e-4, 5e-4],
    [1e30, -3e29, 0],
    [1e300, -1.7e308, 1.7e308],
]
SCORES: list[list[float]] = [[0.5, -1, 2], [1000, 1001, 990], [-80, 0, -600, 3]]


def line(name: str, option: float, *tensors: Sequence[Any]) -> None:
    columns = [" ".join(repr(float(value)) for value in tensor) for tensor in tensors]
    print(" | ".join([name, repr(option), *columns]))


def normalised(row: Sequence[float], eps: float, centred: bool) -> list[Any]:
    mean = mp.fsum(row) / len(row) if centred else mp.mpf(0)
    variance = mp.fsum((x - mean) ** 2 for x in row) / len(row)
    return [(x - mean) / mp.sqrt(variance + eps) for x in row]


def main() -> None:
    for name, function in UNARY.items():
        line(name, 0.0, POINTS, [function(mp.mpf(x)) for x in POINTS])
    for row in ROWS:
        line("layer_norm", 1e-5, row, normalised(row, 1e-5, centred=True))
        line("rms_norm", 1e-6, row, normalised(row, 1e-6, centred=False))
    for row in SCORES:
        for scale in (1.0, -0.125):
            weights = [mp.exp(mp.mpf(scale) * x) for x in row]
            line("softmax", scale, row, [weight / mp.fsum(weights) for weight in weights])
    a, b = [0.1, 0.2, -0.3, 1.7, 2.9, 1e-3], [3.3, -1.1, 0.7, 0.9, -5.5, 2.2]
    rows, columns = (a[:3], a[3:]), (b[0::2], b[1::2])
    line("matmul", 0.3, a, b, [0.3 * mp.fdot(row, column) for row in rows for column in columns])


if __name__ == "__main__":
    main()
