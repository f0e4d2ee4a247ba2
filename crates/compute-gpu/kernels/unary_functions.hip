// The functions of one element, for an output of type T. `first` and `second` are their options.
// The costly ones need many registers and compile slowly, so they are in a module of their own. The
// plan has the same list of them.

#define DEFINE(name, costly, value)             \
    constexpr bool is_costly_##name = costly; \
    template <class T, class Real> DEVICE Real unary_##name(Real x, Real first, Real second) { return value; }
#define FUNCTION(name, value) DEFINE(name, false, value)
#define COSTLY_FUNCTION(name, value) DEFINE(name, true, value)

FUNCTION(GeluErf, gelu_erf<T>(x))
FUNCTION(GeluTanh, gelu_tanh<T>(x))
FUNCTION(Exp, exp_of(x))
FUNCTION(Sqrt, sqrt_of(x))
FUNCTION(Tanh, tanh_of(x))
FUNCTION(Silu, silu<T>(x))
FUNCTION(Relu, relu<T>(x))
FUNCTION(Affine, multiply_add(x, first, second))
FUNCTION(Log, logarithm<T>(x))
FUNCTION(Abs, fabs_of(x))
FUNCTION(Neg, -x)
FUNCTION(Reciprocal, 1 / x)
FUNCTION(Floor, floor_of(x))
FUNCTION(Ceil, ceil_of(x))
FUNCTION(Round, rint_of(x))
FUNCTION(RoundAway, round_of(x))
FUNCTION(Sign, x > 0 ? 1 : x < 0 ? -1 : x)
FUNCTION(Sigmoid, sigmoid<T>(x))
COSTLY_FUNCTION(Sin, (sine<T, false>(x)))
COSTLY_FUNCTION(Cos, (sine<T, true>(x)))
COSTLY_FUNCTION(Erf, error_function<T>(x))
COSTLY_FUNCTION(Elu, x > 0 ? x : first * exp_minus_one<T>(x))
COSTLY_FUNCTION(Powf, power<T>(x, first))

#undef FUNCTION
