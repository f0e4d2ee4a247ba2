// A function of each element. A thread takes a chunk at a time; see elementwise.hip.
// The function is chosen at run time, so two modules serve a dtype.
// FUNCTIONS(ROW) is core's table. The module does not compile if a row is not in unary_functions.hip.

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

#define CASE(name)                                                                                     \
    case Function::name:                                                                               \
        if constexpr (is_costly_##name == COSTLY) {                                                    \
            UNROLL for (int i = 0; i < IN_FLIGHT * N; i++)                                             \
                values[i] = unary_##name<T>(values[i], arguments.first.value, arguments.second.value); \
        }                                                                                              \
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
