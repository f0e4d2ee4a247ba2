// Arithmetic on pairs of elements. A thread takes a chunk at a time; see elementwise.hip.
// FUNCTIONS(ROW) is core's table. The module does not compile if a row is not in binary_functions.hip.

typedef Dtype<DTYPE>::Type T;
typedef NumberOf<T> Number;
constexpr int N = per_vector<T>;

#define ENUMERATOR(name) name,
enum class Function : u64 { FUNCTIONS(ENUMERATOR) };

struct BinaryArguments {
    Walk<3> walk;
    Function function;
};

// A power of floats needs many registers and compiles slowly, so it is in a module of its own.
#define CASE(name)                                                                            \
    case Function::name:                                                                      \
        if constexpr (COSTLY == (Function::name == Function::Pow && !is_integer<T>)) {        \
            UNROLL for (int i = 0; i < N; i++) left[i] = binary_##name<T>(left[i], right[i]); \
        }                                                                                     \
        break;

extern "C" __global__ void __launch_bounds__(256) binary(BinaryArguments arguments) {
    const Walk<3> &walk = arguments.walk;
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 3> *chunks) {
        Input<T, N> a[IN_FLIGHT], b[IN_FLIGHT];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            a[k].fetch(walk, chunks[k], 1);
            b[k].fetch(walk, chunks[k], 2);
        }
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            Number left[N], right[N];
            unpack_numbers<T>(a[k].part(0), left);
            unpack_numbers<T>(b[k].part(0), right);
            switch (arguments.function) { FUNCTIONS(CASE) }
            Vector y = pack_numbers<T>(left);
            store<T>(walk, chunks[k], &y);
        }
    });
}
