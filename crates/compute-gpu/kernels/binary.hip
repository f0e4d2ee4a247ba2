// Arithmetic on pairs of elements. A thread takes a chunk at a time; see elementwise.hip.
// FUNCTIONS(ROW) is core's table. The module does not compile if a row has no FUNCTION here.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
constexpr int N = per_vector<T>;

#define ENUMERATOR(name) name,
enum class Function : u64 { FUNCTIONS(ENUMERATOR) };

struct BinaryArguments {
    Walk<3> walk;
    Function function;
};

DEVICE bool has_sign(Real x) { return __float_as_uint((float)x) >> 31; }

#define FUNCTION(name, value) DEVICE Real apply_##name(Real a, Real b) { return value; }

FUNCTION(Add, a + b)
FUNCTION(Sub, a - b)
FUNCTION(Mul, a * b)
FUNCTION(Div, a / b)
FUNCTION(Minimum, ((a < b) | (a != a) | ((a == b) & has_sign(a))) ? a : b)

#define CASE(name)                                                                    \
    case Function::name:                                                              \
        UNROLL for (int i = 0; i < N; i++) left[i] = apply_##name(left[i], right[i]); \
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
            Real left[N], right[N];
            unpack<T>(a[k].part(0), left);
            unpack<T>(b[k].part(0), right);
            switch (arguments.function) { FUNCTIONS(CASE) }
            Vector y = pack<T>(left);
            store<T>(walk, chunks[k], &y);
        }
    });
}
