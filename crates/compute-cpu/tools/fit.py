"""Print the polynomial coefficients and split constants of src/math."""

import math
from collections.abc import Callable

import mpmath
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
LN2 = math.log(2)


def fit(
    function: Callable[[float], float],
    span: tuple[float, float],
    degrees: tuple[int, int],
) -> tuple[Array, Array]:
    """Fit P / Q, both exact at zero, for the least worst relative error.

    Lawson's iteration finds the fit. The coefficients are rounded to f32 one at
    a time, and the rest are fitted again to make up for each rounding.
    """
    low, high = span
    x = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, 2000))) / 2
    y = np.array([function(value) for value in x])
    at_zero = function(0.0)
    above, below = (x[:, None] ** np.arange(1, degree + 1) for degree in degrees)
    terms = np.hstack([above / y[:, None], -below])
    found = np.zeros(terms.shape[1])
    free = np.ones(len(found), dtype=bool)
    denominator = np.ones_like(x)
    for index in range(len(found)):
        target = 1 - at_zero / y - terms[:, ~free] @ found[~free]
        weights = np.ones_like(x)
        for _ in range(60):
            rows = np.sqrt(weights) / denominator
            system = terms[:, free] * rows[:, None]
            norms = np.linalg.norm(system, axis=0)
            found[free] = np.linalg.lstsq(system / norms, target * rows)[0] / norms
            denominator = 1 + below @ found[degrees[0] :]
            error = np.abs((terms[:, free] @ found[free] - target) / denominator)
            weights *= error / error.max() + 1e-3
            weights /= weights.max()
        found[index] = np.float32(found[index])
        free[index] = False
    print(f"// relative error {error.max():.1e}")
    return np.r_[at_zero, found[: degrees[0]]], np.r_[1, found[degrees[0] :]]


def show(name: str, values: Array) -> None:
    """Print values as a Rust array of f32."""
    print(f"{name} = [{', '.join(str(np.float32(value)) for value in values)}]")


def split(value: float, fraction_bits: int) -> Array:
    """Split into a head with few bits, whose small multiples are exact, and the rest."""
    head = round(value * 2**fraction_bits) / 2**fraction_bits
    return np.array([head, value - head])


def exponential(name: str, rate: float, degree: int) -> None:
    """Fit exp(rate * r) over one doubling, and split the doubling's length."""
    period = LN2 / rate
    half = 0.502 * abs(period)
    show(name, fit(lambda r: math.exp(rate * r), (-half, half), (degree, 0))[0])
    show("period", split(period, 15 - math.ceil(math.log2(abs(period)))))


def normal_tail_in_f64(scale: int, largest: int, terms: int) -> None:
    """Fit (a + scale) Q(a) exp(a^2 / 2) in t = (a - scale) / (a + scale), at Chebyshev's nodes."""
    mpmath.mp.dps = 50

    def scaled_tail(t: mpmath.mpf) -> mpmath.mpf:
        a = scale * (1 + t) / (1 - t)
        return (a + scale) * mpmath.ncdf(-a) * mpmath.exp(a * a / 2)

    span = [-1, (largest - scale) / (largest + scale)]
    found, error = mpmath.chebyfit(scaled_tail, span, terms, error=True)
    print(f"// error {float(error):.1e}\ntail in f64 = {[float(it) for it in reversed(found)]}")


def main() -> None:
    """Print every table."""
    exponential("exp", 1, 5)
    exponential("gaussian", -0.5, 6)
    exponential("logistic", -2 * math.sqrt(2 / math.pi) * 0.044715, 5)
    show("linear term", split(1 / 0.044715, 15))
    half = 0.502 * LN2
    growth = fit(lambda r: math.expm1(r) / r if r else 1, (-half, half), (5, 0))
    show("expm1(r) / r", growth[0])
    above, below = fit(
        lambda a: math.erfc(a / math.sqrt(2)) * math.exp(a * a / 2) / 2,
        (0, 13.3),
        (4, 5),
    )
    show("tail numerator", above)
    show("tail denominator", below)
    near = fit(
        lambda z: math.erf(z**0.5) / z**0.5 if z else 2 / math.sqrt(math.pi),
        (0, 1),
        (6, 0),
    )
    show("erf(x) / x", near[0])
    normal_tail_in_f64(5, 39, 23)


if __name__ == "__main__":
    main()
