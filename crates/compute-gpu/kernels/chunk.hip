// Writing a chunk of N elements, for both elementwise.hip and brick_walk.hip.

template <class E, int N> DEVICE void store_parts(E *first, const Vector *parts) {
    if constexpr (N < per_vector<E>) {
        typedef typename Bits<N * sizeof(E)>::Type Word;
        store_global((Word *)first, extract<Word>(parts[0], 0));
    }
    UNROLL for (int i = 0; i < N / per_vector<E>; i++) store_global_vector(first + i * per_vector<E>, parts[i]);
}

template <class E, int N, class Chunk> DEVICE void store_elements(E *first, i64 step, const Chunk &chunk, const Vector *parts) {
    UNROLL for (int i = 0; i < N; i++) {
        if (chunk.has(i)) store_global(first + i * step, extract<E>(parts[i / per_vector<E>], i % per_vector<E>));
    }
}
