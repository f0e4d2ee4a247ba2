// The second half of the prelude: operations across the lanes of a wave. They need every lane.

#if ON_AMD

// A shuffle passes through the shared memory unit, and is waited for. A data-parallel primitive
// (DPP) is part of an arithmetic instruction, but has only fixed patterns, mostly within a row of
// 16 lanes. RDNA changed those that go further.
#if defined(__GFX8__) || defined(__GFX9__)
#define COMPUTE_RDNA 0
#else
#define COMPUTE_RDNA 1
#endif

enum compute_Pattern {
    COMPUTE_ROTATE_ROW = 0x120,       // plus the distance
    COMPUTE_MIRROR_EIGHT = 0x141,
    COMPUTE_FROM_ROW_BEFORE = 0x142,  // its last lane; not on RDNA
    COMPUTE_FROM_LANE_31 = 0x143,     // to the lanes after it; not on RDNA
    COMPUTE_XOR_IN_ROW = 0x160,       // plus the mask; only on RDNA
};

template <class T, class Move> DEVICE T compute_move_words(T value, Move move) {
    struct { int at[(sizeof(T) + 3) / 4]; } words = {};
    __builtin_memcpy(&words, &value, sizeof value);
    UNROLL for (u32 i = 0; i < sizeof words / 4; i++) words.at[i] = move(words.at[i]);
    __builtin_memcpy(&value, &words, sizeof value);
    return value;
}

// A lambda is not forced inline by DEVICE, and one that crosses lanes must be.
#define COMPUTE_EACH_WORD(value, moved) \
    compute_move_words(value, [&](int word) __attribute__((always_inline)) { return (int)(moved); })

template <int Pattern, class T> DEVICE T compute_dpp(T value) {
    return COMPUTE_EACH_WORD(value, __builtin_amdgcn_update_dpp(0, word, Pattern, 15, 15, true));
}

template <class T> DEVICE T compute_shuffle(T value, int lanes) {
    return COMPUTE_EACH_WORD(value, __shfl_xor(word, lanes));
}

template <int Lane, class T> DEVICE T compute_read_lane(T value) {
    return COMPUTE_EACH_WORD(value, __builtin_amdgcn_readlane(word, Lane));
}

#if COMPUTE_RDNA
DEVICE int compute_other_row(int word) {
    word = __builtin_amdgcn_permlanex16(word, word, 0x76543210, 0xfedcba98, false, false);
#ifdef __clang__
    // Or else the compiler may move it into a branch that only some lanes take (llvm-project#142962).
    asm volatile("" : "+v"(word));
#endif
    return word;
}
#endif

// `shuffle_xor` by a power of two up to 16.
template <int Bit, class T> DEVICE T compute_swap(T value) {
    // Patterns below 0x100 list the source of each of four neighbours, in two bits.
    if constexpr (Bit < 4) return compute_dpp<0b11'10'01'00 ^ 0b01'01'01'01 * Bit>(value);
#if COMPUTE_RDNA
    else if constexpr (Bit < 16) return compute_dpp<COMPUTE_XOR_IN_ROW + Bit>(value);
    else return COMPUTE_EACH_WORD(value, compute_other_row(word));
#else
    else if constexpr (Bit == 4) return compute_dpp<0b00'01'10'11>(compute_dpp<COMPUTE_MIRROR_EIGHT>(value));
    else if constexpr (Bit == 8) return compute_dpp<COMPUTE_ROTATE_ROW + 8>(value);
    else return compute_shuffle(value, Bit);
#endif
}

template <class T> DEVICE T shuffle_xor(T value, int lanes) {
    if (__builtin_constant_p(lanes)) {
        if (lanes == 1) return compute_swap<1>(value);
        if (lanes == 2) return compute_swap<2>(value);
        if (lanes == 4) return compute_swap<4>(value);
        if (lanes == 8) return compute_swap<8>(value);
        if (lanes == 16) return compute_swap<16>(value);
    }
    return compute_shuffle(value, lanes);
}

DEVICE bool wave_any(bool vote) { return __any(vote); }

#else

template <class T> DEVICE T shuffle_xor(T value, int lanes) {
    return __shfl_xor_sync(0xffffffffu, value, lanes);
}
DEVICE bool wave_any(bool vote) { return __any_sync(0xffffffffu, vote); }

#endif

// Combines `value` over each aligned group of `lanes`, a power of two up to the wave's size.
// Every lane gets its group's result.
template <class T, class Combine> DEVICE T wave_reduce(T value, Combine combine, u32 lanes = WAVE_SIZE) {
#if ON_AMD
    if (lanes > 1) value = combine(value, compute_swap<1>(value));
    if (lanes > 2) value = combine(value, compute_swap<2>(value));
    // Each four lanes agree by now, so any lane of the other four will do.
    if (lanes > 4) value = combine(value, compute_dpp<COMPUTE_MIRROR_EIGHT>(value));
    if (lanes > 8) value = combine(value, compute_swap<8>(value));
    if (lanes <= 16) return value;
#if COMPUTE_RDNA
    value = combine(value, compute_swap<16>(value));
    if constexpr (WAVE_SIZE > 32) value = lanes > 32 ? (T)combine(value, shuffle_xor(value, 32)) : value;
    return value;
#else
    // The results gather in the last row of each group.
    value = combine(value, compute_dpp<COMPUTE_FROM_ROW_BEFORE>(value));
    if (lanes > 32) return compute_read_lane<63>((T)combine(value, compute_dpp<COMPUTE_FROM_LANE_31>(value)));
    T low = compute_read_lane<31>(value), high = compute_read_lane<63>(value);
    return __lane_id() < 32 ? low : high;
#endif
#else
    UNROLL for (u32 step = 1; step < WAVE_SIZE; step *= 2) {
        if (step < lanes) value = combine(value, shuffle_xor(value, step));
    }
    return value;
#endif
}

template <class T> DEVICE T wave_sum(T value, u32 lanes = WAVE_SIZE) {
    return wave_reduce(value, [](T a, T b) { return a + b; }, lanes);
}
