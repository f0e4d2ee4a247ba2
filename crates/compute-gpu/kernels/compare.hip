// Comparisons of pairs of elements. A thread takes a chunk at a time; see elementwise.hip.

typedef Dtype<DTYPE>::Type T;
constexpr int N = per_vector<T>;

struct CompareArguments {
    Walk<3> walk;
    u32 if_less, if_equal, if_greater, if_unordered;
};

extern "C" __global__ void __launch_bounds__(256) compare(CompareArguments arguments) {
    const Walk<3> &walk = arguments.walk;
    for_each_chunk<u8, N>(walk, [&](const Chunk<N, 3> *chunks) {
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            Input<T, N> a, b;
            a.fetch(walk, chunks[k], 1);
            b.fetch(walk, chunks[k], 2);
            NumberOf<T> left[N], right[N];
            unpack_numbers<T>(a.part(0), left);
            unpack_numbers<T>(b.part(0), right);
            Vector y = {};
            UNROLL for (int i = 0; i < N; i++) {
                u32 answer = left[i] < right[i] ? arguments.if_less : arguments.if_unordered;
                answer = left[i] == right[i] ? arguments.if_equal : answer;
                insert<u8>(y, i, left[i] > right[i] ? arguments.if_greater : answer);
            }
            store<u8>(walk, chunks[k], &y);
        }
    });
}
