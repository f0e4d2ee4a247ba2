// Rotary position embedding; heads.hip says how threads share the work. A head's first places are
// each two words that turn, and its others are each one word that passes unchanged. A word is a
// vector where the layouts allow, and otherwise an element.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
constexpr int N = per_vector<T>;

// Strides are in bytes.
struct Table {
    const u8 *first;
    i64 stride, step;
};

struct RopeArguments {
    HeadsWalk walk;
    Heads x, y;  // they may be the same
    Table cos, sin;
    u64 turning_places;
    u32 interleaved, tables_are_f32;
};

template <class E, int Count> struct alignas(sizeof(E) * Count) Entries { E at[Count]; };

// The entries of two runs of `Count` columns.
template <class E, int Count>
DEVICE void read_runs(const Table &table, u64 row, u64 first, u64 second, Real *values) {
    const u8 *start = table.first + (i64)row * table.stride;
    auto one = load_global((const Entries<E, Count> *)(start + (i64)first * table.step));
    auto two = load_global((const Entries<E, Count> *)(start + (i64)second * table.step));
    UNROLL for (int i = 0; i < Count; i++) values[i] = widen(one.at[i]), values[Count + i] = widen(two.at[i]);
}

template <int Count>
DEVICE void read_angles(const RopeArguments &arguments, u64 row, u64 first, u64 second, Real *cos, Real *sin) {
    if (sizeof(T) == 2 && arguments.tables_are_f32) {
        read_runs<Real, Count>(arguments.cos, row, first, second, cos);
        read_runs<Real, Count>(arguments.sin, row, first, second, sin);
    } else {
        read_runs<T, Count>(arguments.cos, row, first, second, cos);
        read_runs<T, Count>(arguments.sin, row, first, second, sin);
    }
}

DEVICE void turn(Real &a, Real &b, Real cos, Real sin) {
    Real first = multiply_add(a, cos, -(b * sin));
    b = multiply_add(b, cos, a * sin);
    a = first;
}

// Place i is vector i of each half of the turning elements, whichever way they pair.
DEVICE void turn_words(const RopeArguments &arguments, u64 row, u64 place, Vector *low, Vector *high) {
    Real cos[N], sin[N];
    u64 first = place * (arguments.interleaved ? N / 2 : N);
    u64 second = first + (arguments.interleaved ? arguments.turning_places : 1) * (N / 2);
    read_angles<N / 2>(arguments, row, first, second, cos, sin);
    UNROLL for (int h = 0; h < HEADS_PER_THREAD; h++) {
        Real values[2 * N];
        unpack<T>(low[h], values);
        unpack<T>(high[h], values + N);
        if (arguments.interleaved) {
            UNROLL for (int i = 0; i < N; i++) turn(values[2 * i], values[2 * i + 1], cos[i], sin[i]);
        } else {
            UNROLL for (int i = 0; i < N; i++) turn(values[i], values[N + i], cos[i], sin[i]);
        }
        low[h] = pack<T>(values), high[h] = pack<T>(values + N);
    }
}

// Place i is pair i.
DEVICE void turn_words(const RopeArguments &arguments, u64 row, u64 place, T *low, T *high) {
    Real cos[2], sin[2];
    read_angles<1>(arguments, row, place, place, cos, sin);
    UNROLL for (int h = 0; h < HEADS_PER_THREAD; h++) {
        Real a = widen(low[h]), b = widen(high[h]);
        turn(a, b, cos[0], sin[0]);
        low[h] = narrow<T>(a), high[h] = narrow<T>(b);
    }
}

template <class Word> DEVICE void rope(const RopeArguments &arguments) {
    const HeadsWalk &walk = arguments.walk;
    const Heads &x = arguments.x, &y = arguments.y;
    walk.for_each_share([&](const Share &share) __attribute__((always_inline)) {
        const u8 *from = x.at(share.sequence, share.first_head, share.token);
        u8 *to = y.at(share.sequence, share.first_head, share.token);
        i64 first = share.place, second = share.place + arguments.turning_places;
        bool turns = share.place < arguments.turning_places;
        if (is_same<Word, T> && arguments.interleaved && turns) first *= 2, second = first + 1;

        Word low[HEADS_PER_THREAD], high[HEADS_PER_THREAD];
        load_heads(from + second * x.step, x.head_stride, share.heads, high);
        if (turns) {
            load_heads(from + first * x.step, x.head_stride, share.heads, low);
            u64 row = walk.index(share.sequence, share.token);
            if (walk.indices.is_bad(row)) {
                walk.report_bad(share);
                UNROLL for (int h = 0; h < HEADS_PER_THREAD; h++) low[h] = high[h] = Word{};
            } else {
                turn_words(arguments, row, share.place, low, high);
            }
            store_heads(to + first * y.step, y.head_stride, share.heads, low);
        }
        store_heads(to + second * y.step, y.head_stride, share.heads, high);
    });
}

extern "C" __global__ void __launch_bounds__(256) rope_vectors(RopeArguments arguments) { rope<Vector>(arguments); }
extern "C" __global__ void __launch_bounds__(256) rope_elements(RopeArguments arguments) { rope<T>(arguments); }
