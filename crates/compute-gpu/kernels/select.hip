// A choice between elements of SIZE bytes. A thread takes a chunk at a time; see elementwise.hip.

typedef Bits<SIZE>::Type T;
constexpr int N = per_vector<T>;

extern "C" __global__ void __launch_bounds__(256) choose(Walk<4> walk) {
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 4> *chunks) {
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            const Chunk<N, 4> &chunk = chunks[k];
            Input<T, N> a, b;
            a.fetch(walk, chunk, 2);
            b.fetch(walk, chunk, 3);
            Flags<N> condition;
            condition.fetch(walk, chunk, 1);
            Vector taken = {};
            UNROLL for (int i = 0; i < N; i++) insert<T>(taken, i, condition.is_set(i) ? (T)~(T)0 : 0);
            Vector y = a.part(0), other = b.part(0);
            UNROLL for (int i = 0; i < 4; i++) y.word[i] = (y.word[i] & taken.word[i]) | (other.word[i] & ~taken.word[i]);
            store<T>(walk, chunk, &y);
        }
    });
}
