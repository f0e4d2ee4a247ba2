// An activation times a second tensor. A thread takes a chunk at a time; see elementwise.hip.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
constexpr int N = per_vector<T>;

// FUNCTIONS(ROW) is core's table of unary functions, of which the activations are some.
#define ENUMERATOR(name) name,
enum class Function : u64 { FUNCTIONS(ENUMERATOR) };

struct GatedArguments {
    Walk<3> walk;
    Function activation;
};

#define CASE(name, function)                                                 \
    case Function::name:                                                     \
        UNROLL for (int i = 0; i < N; i++) gates[i] = function<T>(gates[i]); \
        break;

extern "C" __global__ void __launch_bounds__(256) gated(GatedArguments arguments) {
    const Walk<3> &walk = arguments.walk;
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 3> *chunks) {
        Input<T, N> a, b;
        a.fetch(walk, chunks[0], 1);
        b.fetch(walk, chunks[0], 2);
        Real gates[N], values[N];
        unpack<T>(a.part(0), gates);
        unpack<T>(b.part(0), values);
        switch (arguments.activation) {
            CASE(GeluErf, gelu_erf) CASE(GeluTanh, gelu_tanh) CASE(Silu, silu) CASE(Relu, relu)
        default: break;
        }
        UNROLL for (int i = 0; i < N; i++) values[i] *= gates[i];
        Vector y = pack<T>(values);
        store<T>(walk, chunks[0], &y);
    });
}
