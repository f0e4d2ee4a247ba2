// Strided copy and fill, for elements of SIZE bytes. A thread takes IN_FLIGHT chunks at a time; see
// elementwise.hip.

typedef Bits<SIZE>::Type T;
constexpr int N = per_vector<T>;

extern "C" __global__ void __launch_bounds__(256) copy(Walk<2> walk) {
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 2> *chunks) {
        Input<T, N> x[IN_FLIGHT];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) x[k].fetch(walk, chunks[k], 1);
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            Vector y = x[k].part(0);
            store<T>(walk, chunks[k], &y);
        }
    });
}

#if !BRICKS

struct FillArguments {
    Walk<1> walk;
    u32 pattern[2];  // the element, repeated
};

extern "C" __global__ void __launch_bounds__(256) fill(FillArguments arguments) {
    Vector y = {{arguments.pattern[0], arguments.pattern[1], arguments.pattern[0], arguments.pattern[1]}};
    for_each_chunk<T, N>(arguments.walk, [&](const Chunk<N, 1> *chunks) {
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) store<T>(arguments.walk, chunks[k], &y);
    });
}

#endif
