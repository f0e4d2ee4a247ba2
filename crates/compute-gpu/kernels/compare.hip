// Comparisons of pairs of elements. A thread takes a chunk at a time; see elementwise.hip.

typedef Dtype<DTYPE>::Type T;
// Little is written, so wide elements are taken two vectors at a time.
constexpr int N = sizeof(T) < 4 ? per_vector<T> : 2 * per_vector<T>;

// The plan makes the others of these, by swapping the inputs or the answers.
enum Comparison : u32 { LESS, LESS_EQUAL, EQUAL };

struct CompareArguments {
    Walk<3> walk;
    Comparison comparison;
    u32 negates;
};

extern "C" __global__ void __launch_bounds__(256) compare(CompareArguments arguments) {
    const Walk<3> &walk = arguments.walk;
    for_each_chunk<u8, N>(walk, [&](const Chunk<N, 3> *chunk) {
        Input<T, N> a, b;
        a.fetch(walk, *chunk, 1);
        b.fetch(walk, *chunk, 2);
        NumberOf<T> left[N], right[N];
        UNROLL for (int i = 0; i < N; i += per_vector<T>) {
            unpack_numbers<T>(a.part(i / per_vector<T>), left + i);
            unpack_numbers<T>(b.part(i / per_vector<T>), right + i);
        }
        Vector y = {};
        auto answer = [&](auto holds) INLINE {
            UNROLL for (int i = 0; i < N; i++) insert<u8>(y, i, holds(left[i], right[i]));
        };
        if (arguments.comparison == LESS) answer([](auto a, auto b) { return a < b; });
        else if (arguments.comparison == LESS_EQUAL) answer([](auto a, auto b) { return a <= b; });
        else answer([](auto a, auto b) { return a == b; });
        UNROLL for (int i = 0; i < 4; i++) y.word[i] ^= arguments.negates * 0x01010101u;
        store<u8>(walk, *chunk, &y);
    });
}
