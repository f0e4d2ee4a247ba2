// Sorts a tile of entries in shared memory. An entry is a key with an index below it, so no two are
// equal and any sort is stable. A thread takes eight entries through three stages of the network at a
// time, in registers.

constexpr u32 THREADS = 256, EACH = 8, TILE = THREADS * EACH;

typedef Bits<SIZE>::Type Element;
typedef Bits<SIZE == 8 ? 8 : 4>::Type Key;

struct alignas(2 * sizeof(Key)) Entry {
    Key index, key;
};

// It follows every real entry, whose index has 31 bits.
DEVICE Entry no_entry() { return {~(Key)0, ~(Key)0}; }
DEVICE bool is_real(Entry entry) { return entry.index != ~(Key)0; }

DEVICE bool precedes(Entry a, Entry b) {
    if constexpr (SIZE == 8) return (a.key < b.key) | ((a.key == b.key) & ((u32)a.index < (u32)b.index));
    else return ((u64)a.key << 32 | a.index) < ((u64)b.key << 32 | b.index);
}

DEVICE Entry choose(bool first, Entry a, Entry b) { return {first ? a.index : b.index, first ? a.key : b.key}; }

// The gaps spread each stage's accesses over the banks.
struct Tile {
    Entry entries[TILE + TILE / EACH];

    DEVICE Entry &operator[](u32 place) { return entries[place + place / EACH]; }
};

DEVICE Tile &shared_tile() {
    __shared__ Tile tile;
    return tile;
}

DEVICE void order(Entry &a, Entry &b, bool falls) {
    bool swaps = precedes(b, a) != falls;
    Entry first = choose(swaps, b, a);
    b = choose(swaps, a, b), a = first;
}

// One stage among a thread's entries, between those that are `Gap` apart.
template <u32 Gap, class Falls> DEVICE void stage(Entry *held, Falls falls) {
    UNROLL for (u32 i = 0; i < EACH; i++) {
        if (!(i & Gap)) order(held[i], held[i + Gap], falls(i));
    }
}

// Sorts each `run` of the first `count` entries, if its first half rises and its second falls.
// A run falls if its place has the bit `falling`. All three are powers of two, or that bit 0.
DEVICE void merge_runs(Tile &tile, u32 count, u32 run, u32 falling) {
    KEEP_ROLLED for (u32 span = run; span > 1;) {
        u32 gap = greatest(span / EACH, 1u);
        u32 first = (threadIdx.x & ~(gap - 1)) * EACH + (threadIdx.x & (gap - 1));
        if (first < count) {
            Entry held[EACH];
            auto falls = [=](u32) { return (first & falling) != 0; };
            UNROLL for (u32 i = 0; i < EACH; i++) held[i] = tile[first + i * gap];
            if (span >= 8) stage<4>(held, falls);
            if (span >= 4) stage<2>(held, falls);
            stage<1>(held, falls);
            UNROLL for (u32 i = 0; i < EACH; i++) tile[first + i * gap] = held[i];
        }
        __syncthreads();
        span = gap;
    }
}

// Sorts each `run` of the first `count` entries. Both are powers of two, from 8 up.
// The block must be in step before, and is after.
DEVICE void sort_runs(Tile &tile, u32 count, u32 run) {
    u32 first = threadIdx.x * EACH;
    if (first < count) {
        Entry held[EACH];
        UNROLL for (u32 i = 0; i < EACH; i++) held[i] = tile[first + i];
        auto in_twos = [](u32 i) { return (i & 2) != 0; };
        auto in_fours = [](u32 i) { return (i & 4) != 0; };
        auto whole = [=](u32) { return (first & EACH & (run - 1)) != 0; };
        stage<1>(held, in_twos);
        stage<2>(held, in_fours), stage<1>(held, in_fours);
        stage<4>(held, whole), stage<2>(held, whole), stage<1>(held, whole);
        UNROLL for (u32 i = 0; i < EACH; i++) tile[first + i] = held[i];
    }
    __syncthreads();
    KEEP_ROLLED for (u32 size = 2 * EACH; size <= run; size *= 2) merge_runs(tile, count, size, size & (run - 1));
}
