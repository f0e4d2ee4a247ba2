// GGUF's block formats: the one file that knows their layouts. FORMAT is GGUF's number for one.
//
// A block has one or eight *pieces* of 32 weights. A weight is `scale * (code - ZERO) + shift`,
// where its code is a byte, and each half of a piece has one scale and one shift. A format gives:
// - `codes<N>(block, piece, at, words)`: N words of codes, from weight `at`, a multiple of 4 N;
// - `scale(block, piece, half)`.
// A `block` is anything that has `get<T>(offset)` and `words<N>(offset, words)`.

constexpr int PIECE = 32;
constexpr u32 EACH_BYTE = 0x01010101;

struct Scale { float scale, shift; };

template <int Bytes, int Pieces, int Zero, bool Shifts> struct Layout {
    static constexpr int BYTES = Bytes, PIECES = Pieces, ZERO = Zero;
    static constexpr bool SHIFTS = Shifts;
    // Every block starts at a multiple of this.
    static constexpr int ALIGNMENT = Bytes & -Bytes;
};

template <class Block> DEVICE float half_at(Block block, u32 offset) {
    return widen(f16{block.template get<u16>(offset)});
}

// Gives each code `Width` more bits, from bit `To` up. They start at bit `from` of its byte.
template <int N, int Width, int To, class Block>
DEVICE void add_bits(Block block, u32 offset, u32 from, u32 *codes) {
    u32 words[N];
    block.template words<N>(offset, words);
    UNROLL for (int i = 0; i < N; i++) {
        u32 turned = funnel_right(words[i], words[i], (from - To) % 32);
        codes[i] = (To ? codes[i] : 0) | (turned & (((1 << Width) - 1) << To) * EACH_BYTE);
    }
}

// The scale, any shift, any fifth bits, and then 16 bytes that each hold weights i and i + 16.
template <int Width, bool Shifts>
struct Nibbles : Layout<2 + 2 * Shifts + 4 * Width, 1, Shifts ? 0 : 1 << (Width - 1), Shifts> {
    template <int N, class Block> static DEVICE void codes(Block block, u32, u32 at, u32 *codes) {
        constexpr int HEADER = 2 + 2 * Shifts, WORDS = N < 4 ? N : 4;
        u32 words[WORDS], fifths = 0;
        block.template words<WORDS>(HEADER + 4 * (Width - 4) + at % 16, words);
        if constexpr (Width == 5) block.template words<1>(HEADER, &fifths);
        UNROLL for (int i = 0; i < N; i++) {
            codes[i] = words[i % WORDS] >> (at / 16 + i / 4) * 4 & 15 * EACH_BYTE;
            // The product moves each of four bits to a byte of its own.
            codes[i] |= (fifths >> (at + 4 * i) & 15) * 0x02040810 & 16 * EACH_BYTE;
        }
    }
    template <class Block> static DEVICE Scale scale(Block block, u32, u32) {
        return {half_at(block, 0), Shifts ? half_at(block, 2) : 0};
    }
};

// Two f16 factors, eight scales and eight minimums of six bits, any fifth bits, and the nibbles.
template <int Width> struct NibblesK : Layout<16 + 32 * Width, 8, 0, true> {
    template <int N, class Block> static DEVICE void codes(Block block, u32 piece, u32 at, u32 *codes) {
        add_bits<N, 4, 0>(block, 16 + 32 * (Width - 4) + piece / 2 * 32 + at, piece % 2 * 4, codes);
        if constexpr (Width == 5) add_bits<N, 1, 4>(block, 16 + at, piece, codes);
    }
    template <class Block> static DEVICE Scale scale(Block block, u32 piece, u32) {
        u32 header[4];
        block.template words<4>(0, header);
        // The last four pieces have their high bits above those of the first four.
        u32 byte = piece % 4 * 8, own = piece < 4 ? 63 : 48, from = piece < 4 ? byte : byte + 2;
        auto six_bits = [&](u32 word, u32 nibble) {
            return (float)((word >> from & own) | (header[3] >> (byte + nibble) & (63 - own)));
        };
        return {widen(f16{(u16)header[0]}) * six_bits(header[1], 0),
                -widen(f16{(u16)(header[0] >> 16)}) * six_bits(header[2], 4)};
    }
};

struct Q8_0 : Layout<34, 1, 128, false> {
    template <int N, class Block> static DEVICE void codes(Block block, u32, u32 at, u32 *codes) {
        block.template words<N>(2 + at, codes);
        UNROLL for (int i = 0; i < N; i++) codes[i] ^= 128 * EACH_BYTE;
    }
    template <class Block> static DEVICE Scale scale(Block block, u32, u32) { return {half_at(block, 0), 0}; }
};

struct Q2K : Layout<84, 8, 0, true> {
    template <int N, class Block> static DEVICE void codes(Block block, u32 piece, u32 at, u32 *codes) {
        add_bits<N, 2, 0>(block, 16 + piece / 4 * 32 + at, piece % 4 * 2, codes);
    }
    template <class Block> static DEVICE Scale scale(Block block, u32 piece, u32 half) {
        u32 both = block.template get<u8>(2 * piece + half);
        return {half_at(block, 80) * (float)(both & 15), -half_at(block, 82) * (float)(both >> 4)};
    }
};

struct Q3K : Layout<110, 8, 4, false> {
    template <int N, class Block> static DEVICE void codes(Block block, u32 piece, u32 at, u32 *codes) {
        add_bits<N, 2, 0>(block, 32 + piece / 4 * 32 + at, piece % 4 * 2, codes);
        add_bits<N, 1, 2>(block, at, piece, codes);
    }
    template <class Block> static DEVICE Scale scale(Block block, u32 piece, u32 half) {
        int low = block.template get<u8>(96 + piece % 4 * 2 + half) >> piece / 4 * 4 & 15;
        int high = block.template get<u8>(104 + piece % 2 * 2 + half) >> piece / 2 * 2 & 3;
        return {half_at(block, 108) * (float)(16 * high + low - 32), 0};
    }
};

struct Q6K : Layout<210, 8, 32, false> {
    template <int N, class Block> static DEVICE void codes(Block block, u32 piece, u32 at, u32 *codes) {
        add_bits<N, 4, 0>(block, piece / 4 * 64 + piece % 2 * 32 + at, piece / 2 % 2 * 4, codes);
        add_bits<N, 2, 4>(block, 128 + piece / 4 * 32 + at, piece % 4 * 2, codes);
    }
    template <class Block> static DEVICE Scale scale(Block block, u32 piece, u32 half) {
        return {half_at(block, 208) * (float)(signed char)block.template get<u8>(192 + 2 * piece + half), 0};
    }
};

template <int Number> struct FormatOf;
template <> struct FormatOf<2> : Nibbles<4, false> {};
template <> struct FormatOf<3> : Nibbles<4, true> {};
template <> struct FormatOf<6> : Nibbles<5, false> {};
template <> struct FormatOf<7> : Nibbles<5, true> {};
template <> struct FormatOf<8> : Q8_0 {};
template <> struct FormatOf<10> : Q2K {};
template <> struct FormatOf<11> : Q3K {};
template <> struct FormatOf<12> : NibblesK<4> {};
template <> struct FormatOf<13> : NibblesK<5> {};
template <> struct FormatOf<14> : Q6K {};
typedef FormatOf<FORMAT> Format;

// The widest access to N words of a block.
template <int N> constexpr int words_at_once = 4 * N < Format::ALIGNMENT ? N : Format::ALIGNMENT / 4;
template <int N> struct alignas(4 * N) Words { u32 word[N]; };

// Code number `i`, less ZERO.
DEVICE float level(const u32 *codes, int i) {
#if ON_AMD
    return (float)(codes[i / 4] >> i % 4 * 8 & 255) - Format::ZERO;
#else
    // NVIDIA's conversions are slow, so the code becomes the last byte of 2^23.
    return __uint_as_float(__byte_perm(codes[i / 4], 0x4b000000, 0x7440 + i % 4)) - (0x1p23f + Format::ZERO);
#endif
}

// Code number `i` itself, in units of CODE_UNIT. NVIDIA's cards get it soonest from a subnormal f16.
constexpr float CODE_UNIT = ON_AMD ? 1 : 0x1p24f;
DEVICE float small_code(const u32 *codes, int i) {
#if ON_AMD
    return (float)(codes[i / 4] >> i % 4 * 8 & 255);
#else
    u32 pair = i % 2 ? __byte_perm(codes[i / 4], 0, 0x4341) : codes[i / 4] & 0x00ff00ff;
    float low, high;
    asm("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
        : "=f"(low), "=f"(high) : "r"(pair));
    return i & 2 ? high : low;
#endif
}

// The same as `scale * level`, where the scale is an f16, but for the sign of a zero and the kind of
// a non-finite result. Such a scale has so few bits that its product with `zero` is exact.
DEVICE float scaled_level(const u32 *codes, int i, float scale) {
#if ON_AMD
    float code = small_code(codes, i), zero = Format::ZERO;
#else
    float code = __uint_as_float(__byte_perm(codes[i / 4], 0x47000000, 0x7404 + i % 4 * 16));
    float zero = 0x1p15f + Format::ZERO;
#endif
    return fmaf(scale, code, -zero * scale);
}

// The weights of the codes in a vector of T, from number `first`.
template <class T, bool ForProduct = false> DEVICE Vector weights_of(const u32 *codes, int first, Scale scale) {
    float weights[per_vector<T>];
    UNROLL for (int i = 0; i < per_vector<T>; i++) {
        if (Format::SHIFTS) weights[i] = fmaf(scale.scale, level(codes, first + i), scale.shift);
        else if (ForProduct && Format::PIECES == 1) weights[i] = scaled_level(codes, first + i, scale.scale);
        else weights[i] = scale.scale * level(codes, first + i);
    }
    return pack<T>(weights);
}
