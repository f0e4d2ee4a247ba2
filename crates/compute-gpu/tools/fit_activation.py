"""Prints the coefficients of activation.hip, elementary.hip and pow.hip, highest power first.

Needs numpy and mpmath.
"""

import mpmath
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def nodes(low: float, high: float) -> Array:
    angles = np.linspace(0, np.pi, 1500)
    return np.asarray(low + (high - low) * (1 - np.cos(angles)) / 2, dtype=np.float64)


def log_tail(a: Array) -> Array:
    """ln Q(a), where Q is the upper tail of the standard normal distribution."""
    tails = (mpmath.erfc(float(value) / mpmath.sqrt(2)) / 2 for value in a)
    return np.array([float(mpmath.log(tail)) for tail in tails])


def fit(name: str, x: Array, y: Array, unit: Array, degree: int) -> None:
    """Minimises the largest error in `unit`s by Lawson's method, rounding to f32 term by term."""
    fixed: list[float] = []
    rest = y.copy()
    for power in range(degree + 1):
        basis = np.vander(x, degree + 1, increasing=True)[:, power:] / unit[:, None]
        weights = np.ones_like(x)
        for _ in range(60):
            root = np.sqrt(weights)
            solution = np.linalg.lstsq(basis * root[:, None], rest / unit * root)[0]
            weights *= np.abs(basis @ solution - rest / unit) + 1e-30
            weights /= weights.sum()
        fixed.append(float(np.float32(solution[0])))
        rest -= fixed[-1] * x**power
    print(f"{name}: error {np.abs(rest / unit).max():.2e}")
    print(", ".join(f"{value:.9e}f" for value in reversed(fixed)))


def main() -> None:
    r = nodes(-0.3475, 0.3475)
    fit("(exp(r) - 1 - r) / r^2", r, (np.expm1(r) - r) / r**2, np.exp(r) / r**2, 4)

    t = nodes(4 / 18.5, 1)
    a = 4 / t - 4
    smooth = np.exp(log_tail(a) + a**2 / 2) * (a + 0.75)
    fit("Q(a) exp(a^2 / 2) (a + 0.75) in 4 / (a + 4) - 0.625", t - 0.625, smooth, smooth, 10)

    a = nodes(0, 13.5)
    fit("log2(16 Q(a)) in a / 16", a / 16, log_tail(a) / np.log(2) + 4, np.ones_like(a), 8)

    a = nodes(1e-3, 2.8)
    ratio = np.array([float(mpmath.erf(float(value))) for value in a]) / a
    fit("erf(a) / a in a^2", a**2, ratio, ratio, 8)

    r = nodes(1e-3, 1.59)
    fit("sin(r) / r in r^2", r**2, np.sin(r) / r, np.sin(r) / r, 3)

    s = nodes(1e-2, 0.1717)
    tail = (np.arctanh(s) - s) * 2 / np.log(2) / s**3
    fit("(log2((1 + s) / (1 - s)) - 2 s / ln 2) / s^3 in s^2", s**2, tail, 1 / s**2, 3)

    f = nodes(-0.501, 0.501)
    fit("(2^f - 1) / f", f, np.expm1(f * np.log(2)) / f, 2**f / np.abs(f), 5)


if __name__ == "__main__":
    main()
