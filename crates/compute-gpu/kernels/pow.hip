// Powers, with the special cases of C's `pow`. Libraries differ on whether those that give 1 for a
// NaN do so for a signalling one too.

DEVICE float library_pow(float base, float exponent) { return powf(base, exponent); }
DEVICE double library_pow(double base, double exponent) { return pow(base, exponent); }

template <class Real> DEVICE Real power(Real base, Real exponent) {
    return base == 1 || exponent == 0 ? 1 : library_pow(base, exponent);
}
