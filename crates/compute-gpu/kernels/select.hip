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
            const u8 *condition = walk.operand[1].address + chunk.position[1];
            Vector taken = {};
#if ON_AMD
            u32 flags[N];
            UNROLL for (int i = 0; i < N; i++) flags[i] = chunk.has(i) ? load_global(condition + i * walk.operand[1].step) : 0;
            UNROLL for (int i = 0; i < N; i++) await_load(flags[i]), insert<T>(taken, i, flags[i] ? (T)~(T)0 : 0);
#else
            UNROLL for (int i = 0; i < N; i++) {
                if (chunk.has(i)) insert<T>(taken, i, condition[i * walk.operand[1].step] ? (T)~(T)0 : 0);
            }
#endif
            Vector y = a.part(0), other = b.part(0);
            UNROLL for (int i = 0; i < 4; i++) y.word[i] = (y.word[i] & taken.word[i]) | (other.word[i] & ~taken.word[i]);
            store<T>(walk, chunk, &y);
        }
    });
}
