// A function of each element. A thread takes a chunk at a time; see elementwise.hip.
// The function is chosen at run time, so one module serves a dtype.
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

DEVICE float exp_of(float x) { return expf(x); }
DEVICE double exp_of(double x) { return exp(x); }
DEVICE float log_of(float x) { return logf(x); }
DEVICE double log_of(double x) { return log(x); }
DEVICE float sqrt_of(float x) { return sqrtf(x); }
DEVICE double sqrt_of(double x) { return sqrt(x); }
DEVICE float tanh_of(float x) { return tanhf(x); }
DEVICE double tanh_of(double x) { return tanh(x); }

// `first` and `second` are the function's options.
#define FUNCTION(name, value) \
    DEVICE Real apply_##name(Real x, Real first, Real second) { return value; }

FUNCTION(GeluErf, gelu_erf<T>(x))
FUNCTION(GeluTanh, gelu_tanh<T>(x))
FUNCTION(Exp, exp_of(x))
FUNCTION(Sqrt, sqrt_of(x))
FUNCTION(Tanh, tanh_of(x))
FUNCTION(Silu, silu<T>(x))
FUNCTION(Relu, relu<T>(x))
FUNCTION(Affine, multiply_add(x, first, second))
FUNCTION(Log, log_of(x))

#define CASE(name)                                                                              \
    case Function::name:                                                                        \
        UNROLL for (int i = 0; i < IN_FLIGHT * N; i++)                                          \
            values[i] = apply_##name(values[i], arguments.first.value, arguments.second.value); \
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
