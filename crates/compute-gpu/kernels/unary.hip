// A function of each element. The function is chosen at run time, so one module serves a dtype.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
constexpr int N = per_vector<T>;

enum Function : u64 { GELU_ERF, GELU_TANH, EXP, SQRT, TANH, SILU, RELU, AFFINE };

struct UnaryArguments {
    Walk<2> walk;
    Function function;
    Scalar<Real> scale, shift;
};

template <class Apply> DEVICE void map(Real *values, Apply apply) {
    UNROLL for (int i = 0; i < IN_FLIGHT * N; i++) values[i] = apply(values[i]);
}

DEVICE float exp_of(float x) { return expf(x); }
DEVICE double exp_of(double x) { return exp(x); }
DEVICE float sqrt_of(float x) { return sqrtf(x); }
DEVICE double sqrt_of(double x) { return sqrt(x); }
DEVICE float tanh_of(float x) { return tanhf(x); }
DEVICE double tanh_of(double x) { return tanh(x); }

extern "C" __global__ void __launch_bounds__(256) unary(UnaryArguments arguments) {
    const Walk<2> &walk = arguments.walk;
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 2> *chunks) {
        Input<T, N> x[IN_FLIGHT];
        Real values[IN_FLIGHT * N];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) x[k].fetch(walk, chunks[k], 1);
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) unpack<T>(x[k].part(0), values + k * N);
        switch (arguments.function) {
        case GELU_ERF: map(values, [](Real x) { return gelu_erf<T>(x); }); break;
        case GELU_TANH: map(values, [](Real x) { return gelu_tanh<T>(x); }); break;
        case EXP: map(values, [](Real x) { return exp_of(x); }); break;
        case SQRT: map(values, [](Real x) { return sqrt_of(x); }); break;
        case TANH: map(values, [](Real x) { return tanh_of(x); }); break;
        case SILU: map(values, [](Real x) { return silu<T>(x); }); break;
        case RELU: map(values, [](Real x) { return relu<T>(x); }); break;
        case AFFINE: {
            Real scale = arguments.scale.value, shift = arguments.shift.value;
            map(values, [=](Real x) { return multiply_add(x, scale, shift); });
        }
        }
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            Vector y = pack<T>(values + k * N);
            store<T>(walk, chunks[k], &y);
        }
    });
}
