// The functions of two elements, for an output of type T.

template <class Real> DEVICE Real minimum(Real a, Real b) {
    bool has_sign = __float_as_uint((float)a) >> 31;
    return ((a < b) | (a != a) | ((a == b) & has_sign)) ? a : b;
}

// The least value over -1 overflows, so that divisor is taken apart.
template <class T> DEVICE i64 whole_quotient(i64 a, i64 b) {
    if (b == 0 || b == -1) return (u64)a * (u64)b;
    return sizeof(T) == 8 ? a / b : is_same<T, u32> ? (i64)((u32)a / (u32)b) : (i64)((i32)a / (i32)b);
}

template <class T> DEVICE i64 whole_power(i64 base, i64 exponent) {
    typedef typename Bits<sizeof(T) == 8 ? 8 : 4>::Type Word;
    Word factor = exponent < 0 && base != 1 && base != -1 ? 0 : base, result = 1;
    KEEP_ROLLED for (Word bits = exponent < 0 ? -(u64)exponent : exponent; bits; bits >>= 1, factor *= factor) {
        if (bits & 1) result *= factor;
    }
    return result;
}

#define FUNCTION(name, of_floats, of_integers)                               \
    template <class T, class Number> DEVICE Number binary_##name(Number a, Number b) { \
        if constexpr (is_integer<T>) return of_integers;                     \
        else return of_floats;                                               \
    }

FUNCTION(Add, a + b, (u64)a + (u64)b)
FUNCTION(Sub, a - b, (u64)a - (u64)b)
FUNCTION(Mul, a * b, (u64)a * (u64)b)
FUNCTION(Div, a / b, whole_quotient<T>(a, b))
FUNCTION(Minimum, minimum(a, b), least(a, b))
FUNCTION(Maximum, -minimum(-a, -b), greatest(a, b))
FUNCTION(Pow, power<T>(a, b), whole_power<T>(a, b))

#undef FUNCTION
