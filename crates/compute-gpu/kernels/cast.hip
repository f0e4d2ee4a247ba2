// Casts, by the rules of `compute_core::Scalar`. A pair of dtypes that models use is compiled on its
// own, as FROM_DTYPE and TO_DTYPE. With ANY_PAIR, one kernel does all the others element by element.
// A thread takes a chunk at a time (see elementwise.hip): up to eight elements, or one with ANY_PAIR.

template <class E> constexpr bool is_integer =
    is_same<E, u8> || is_same<E, u32> || is_same<E, i16> || is_same<E, i32> || is_same<E, i64>;

constexpr u32 F8_REBIAS = (127 - 7) << 3;

DEVICE float widen(f8e4m3 x) {
    u32 bits = x.bits & 0x7f;
    float magnitude = bits == 0x7f ? not_a_number() : bits < 8 ? bits * 0x1p-9f : __uint_as_float((bits + F8_REBIAS) << 20);
    return x.bits & 0x80 ? -magnitude : magnitude;
}

DEVICE f8e4m3 round_to_f8(float value) {
    float magnitude = fminf(fabsf(value), 448.0f);
    u32 bits = __float_as_uint(magnitude);
    u32 normal = ((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - F8_REBIAS;
    u32 rounded = value != value ? 0x7f : magnitude < 0x1p-6f ? (u32)rintf(magnitude * 512) : normal;
    return {(u8)((__float_as_uint(value) >> 24 & 0x80) | rounded)};
}

// An f32 that rounds to any narrower float as the value itself would: exact, or else odd.
DEVICE float round_to_odd(double value) {
    float nearest = (float)value;
    u32 bits = __float_as_uint(nearest) - (fabs((double)nearest) > fabs(value));
    return __uint_as_float(bits | ((double)nearest != value));
}
DEVICE float round_to_odd(i64 value) {
    u64 magnitude = value < 0 ? -(u64)value : value;
    int dropped = greatest(40 - __clzll((i64)(magnitude | 1)), 0);
    u64 kept = magnitude >> dropped << dropped;
    float odd = (float)(kept | (u64)(kept != magnitude) << dropped);
    return value < 0 ? -odd : odd;
}

DEVICE i64 truncate(double value) {
    if (value != value) return 0;
    return value >= 0x1p63 ? 0x7fffffffffffffffll : (i64)greatest(value, -0x1p63);
}
DEVICE i64 truncate(i64 value) { return value; }

template <class To, class Value> DEVICE To convert(Value value) {
    if constexpr (is_same<To, i64>) {
        return truncate(value);
    } else if constexpr (is_integer<To>) {
        constexpr bool is_signed = (To)-1 < 0;
        constexpr i64 count = 1ll << 8 * sizeof(To), lowest = is_signed ? -count / 2 : 0;
        return (To)least(greatest(truncate(value), lowest), lowest + count - 1);
    } else if constexpr (is_same<To, f8e4m3>) {
        return round_to_f8(round_to_odd(value));
    } else if constexpr (sizeof(To) == 2) {
        return narrow<To>(round_to_odd(value));
    } else {
        return (To)value;
    }
}

struct CastArguments {
    Walk<2> walk;
    u32 from, to;
};

#if ANY_PAIR

// Calls `use` with a value of the type that has this dtype code.
template <int Code = 0, class Use> DEVICE void with_dtype(u32 code, Use use) {
    if (code == Code) use(typename Dtype<Code>::Type{});
    else if constexpr (Code < 9) with_dtype<Code + 1>(code, use);
}

extern "C" __global__ void __launch_bounds__(256) cast(CastArguments arguments) {
    const Walk<2> &walk = arguments.walk;
    for_each_chunk<Vector, 1>(walk, [&](const Chunk<1, 2> *chunk) {
        i64 integer = 0;
        double real = 0;
        bool from_integer = false;
        with_dtype(arguments.from, [&](auto type) {
            auto element = load_global((const decltype(type) *)walk.operand[1].address + chunk->position[1]);
            if constexpr (is_integer<decltype(type)>) integer = element, from_integer = true;
            else real = widen(element);
        });
        with_dtype(arguments.to, [&](auto type) {
            typedef decltype(type) To;
            To converted = from_integer ? convert<To>(integer) : convert<To>(real);
            store_global((To *)walk.operand[0].address + chunk->position[0], converted);
        });
    });
}

#else

typedef Dtype<FROM_DTYPE>::Type From;
typedef Dtype<TO_DTYPE>::Type To;
constexpr int N = BRICKS ? per_vector<To> : 8;

extern "C" __global__ void __launch_bounds__(256) cast(CastArguments arguments) {
    const Walk<2> &walk = arguments.walk;
    for_each_chunk<To, N>(walk, [&](const Chunk<N, 2> *chunk) {
        Input<From, N> x;
        x.fetch(walk, *chunk, 1);
        float values[8];
        UNROLL for (int i = 0; i * per_vector<From> < N; i++) unpack<From>(x.part(i), values + i * per_vector<From>);
        Vector y[N / per_vector<To>];
        UNROLL for (int i = 0; i < N / per_vector<To>; i++) y[i] = pack<To>(values + i * per_vector<To>);
        store<To>(walk, *chunk, y);
    });
}

#endif
