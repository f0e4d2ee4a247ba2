// Reading 16 bytes from an address that is not a multiple of 16, by aligned loads. The plan makes
// sure that the aligned 16 bytes around every element may be read.

DEVICE u32 misalignment(const void *address) { return (u32)(u64)address & 15; }

// Bytes `shift` to `shift + 15` of the pair, where `shift` is a multiple of `Step` below 16.
// Selects and not an indexed array, which would leave the registers.
template <int Step> DEVICE Vector join(Vector low, Vector high, u32 shift) {
    u32 word[8];
    UNROLL for (int i = 0; i < 4; i++) word[i] = low.word[i], word[i + 4] = high.word[i];
    UNROLL for (int skip = 2; skip >= (Step == 8 ? 2 : 1); skip--) {
        UNROLL for (int i = 0; i < 4 + skip; i++) {
            u32 here = word[i], further = word[i + skip];
            word[i] = shift & 4 * skip ? further : here;
        }
    }
    Vector joined;
    UNROLL for (int i = 0; i < 4; i++) {
        joined.word[i] = Step < 4 ? funnel_right(word[i], word[i + 1], (shift & 3) * 8) : word[i];
    }
    return joined;
}

// `Count` vectors as loaded. Loading is apart from use, so that many loads are under way at once.
template <int Count, bool Shifted, Reuse Hint = Reuse::UNKNOWN> struct Loaded {
    Vector part[Count + Shifted];

    // `aligned` is `shift` bytes before the first element.
    DEVICE void load(const u8 *aligned, u32 shift) {
        UNROLL for (int i = 0; i < Count; i++) part[i] = load_global_vector<Hint>(aligned + 16 * i);
        // With no shift the last part is not needed, and may not exist.
        if constexpr (Shifted) part[Count] = load_global_vector<Hint>(aligned + (shift ? 16 * Count : 0));
    }

    DEVICE void await() {
        UNROLL for (int i = 0; i < Count + Shifted; i++) await_load(part[i]);
    }

    template <int Step> DEVICE Vector get(int i, u32 shift) const {
        if constexpr (Shifted) return join<Step>(part[i], part[i + 1], shift);
        else return part[i];
    }
};

// One shifted vector of 16-bit elements, loaded a word at a time. For data in the L1 cache the extra
// loads cost less than the selects of `join`.
struct LoadedWords {
    u32 word[5];

    DEVICE void load(const u8 *aligned, u32 shift) {
        const u32 *first = (const u32 *)(aligned + (shift & 12));
        UNROLL for (int i = 0; i < 4; i++) word[i] = load_global(first + i);
        word[4] = shift & 2 ? load_global(first + 4) : 0;
    }

    DEVICE void await() {
        UNROLL for (int i = 0; i < 5; i++) await_load(word[i]);
    }

    template <int Step> DEVICE Vector get(int, u32 shift) const {
        Vector vector;
        UNROLL for (int i = 0; i < 4; i++) vector.word[i] = funnel_right(word[i], word[i + 1], (shift & 2) * 8);
        return vector;
    }
};
