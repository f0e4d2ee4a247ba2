// Arithmetic on pairs of elements.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
constexpr int N = per_vector<T>;

enum Function : u64 { ADD, SUB, MUL, DIV };

struct BinaryArguments {
    Walk<3> walk;
    Function function;
};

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
            switch (arguments.function) {
            case ADD: UNROLL for (int i = 0; i < N; i++) left[i] += right[i]; break;
            case SUB: UNROLL for (int i = 0; i < N; i++) left[i] -= right[i]; break;
            case MUL: UNROLL for (int i = 0; i < N; i++) left[i] *= right[i]; break;
            case DIV: UNROLL for (int i = 0; i < N; i++) left[i] /= right[i]; break;
            }
            Vector y = pack<T>(left);
            store<T>(walk, chunks[k], &y);
        }
    });
}
