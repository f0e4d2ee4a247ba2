// A function of each element. A thread takes a chunk at a time; see elementwise.hip.
// The function is chosen at run time, so two modules serve a dtype.
// FUNCTIONS(ROW) is core's table. The module does not compile if a row has no FUNCTION here.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
constexpr int N = per_vector<T>;

#define ENUMERATOR(name) name,
enum class Function : u64 { FUNCTIONS(ENUMERATOR) };

struct UnaryArguments {
    Walk<2> walk;
    Function function;
    Scalar<Real> first, second;
};

// The library's functions, each under one name for both precisions.
#define LIBRARY(name)                                      \
    DEVICE float name##_of(float x) { return name##f(x); } \
    DEVICE double name##_of(double x) { return name(x); }
LIBRARY(exp) LIBRARY(expm1) LIBRARY(log) LIBRARY(sqrt) LIBRARY(tanh) LIBRARY(sin) LIBRARY(cos) LIBRARY(erf)
LIBRARY(fabs) LIBRARY(floor) LIBRARY(ceil) LIBRARY(rint) LIBRARY(round)

DEVICE Real sigmoid(Real x) {
    Real small = exp_of(-fabs_of(x));
    return (x < 0 ? small : 1) / (1 + small);
}

// `first` and `second` are the function's options. The costly functions need many registers and
// compile slowly, so they are in a module of their own. The plan has the same list of them.
#define DEFINE(name, costly, value)                \
    constexpr bool has_##name = costly == COSTLY; \
    DEVICE Real apply_##name(Real x, Real first, Real second) { return value; }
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
FUNCTION(Log, log_of(x))
FUNCTION(Abs, fabs_of(x))
FUNCTION(Neg, -x)
FUNCTION(Reciprocal, 1 / x)
FUNCTION(Floor, floor_of(x))
FUNCTION(Ceil, ceil_of(x))
FUNCTION(Round, rint_of(x))
FUNCTION(RoundAway, round_of(x))
FUNCTION(Sign, x > 0 ? 1 : x < 0 ? -1 : x)
FUNCTION(Sigmoid, sigmoid(x))
COSTLY_FUNCTION(Sin, sin_of(x))
COSTLY_FUNCTION(Cos, cos_of(x))
COSTLY_FUNCTION(Erf, erf_of(x))
COSTLY_FUNCTION(Elu, x > 0 ? x : first * expm1_of(x))
COSTLY_FUNCTION(Powf, power(x, first))

#define CASE(name)                                                                                  \
    case Function::name:                                                                            \
        if constexpr (has_##name) {                                                                 \
            UNROLL for (int i = 0; i < IN_FLIGHT * N; i++)                                          \
                values[i] = apply_##name(values[i], arguments.first.value, arguments.second.value); \
        }                                                                                           \
        break;

extern "C" __global__ void __launch_bounds__(256) unary(UnaryArguments arguments) {
    const Walk<2> &walk = arguments.walk;
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 2> *chunks) {
        Input<T, N> x[IN_FLIGHT];
        Real values[IN_FLIGHT * N];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) x[k].fetch(walk, chunks[k], 1);
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) unpack<T>(x[k].part(0), values + k * N);
        switch (arguments.function) { FUNCTIONS(CASE) }
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            Vector y = pack<T>(values + k * N);
            store<T>(walk, chunks[k], &y);
        }
    });
}
