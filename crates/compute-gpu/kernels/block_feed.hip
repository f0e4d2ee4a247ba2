// Brings quantised weights to shared memory as they are. Blocks have odd sizes, so only there can
// each thread take a piece of its own while global memory is read in whole, neighbouring vectors.
//
// A *stage* holds the same stretch of some *lines*, which are rows of w and columns of the product's
// b. It has the aligned vectors that cover each, so a stretch starts up to 14 bytes into its place.

// Transfers that hold registers are a stage of their own.
static_assert(TRANSFERS_HOLD_REGISTERS == (STAGES == 1), "one stage fills while another is used");
constexpr int STAGES_AHEAD = STAGES == 1 ? 1 : STAGES - 1;

struct Stretches {
    u64 end;             // The address after w's last byte.
    u32 vectors, pitch;  // Those that cover a stretch, and those from one place to the next.
    u32 stage_bytes;     // With a spare vector, since a word past a block may be read.
    u32 prefetched;      // The stages to ask for while the kernel ahead still runs.
};

// The bytes of so many weights, which fill whole blocks.
DEVICE u64 bytes_of(u64 weights) { return weights / (PIECE * Format::PIECES) * Format::BYTES; }

struct SharedBlock {
    const u8 *stage;
    u32 first;

    template <class T> DEVICE T get(u32 offset) const { return *(const T *)(stage + first + offset); }

    template <int N> DEVICE void words(u32 offset, u32 *words) const {
        if constexpr (Format::ALIGNMENT == 2) {
            const u32 *aligned = (const u32 *)(stage + ((first + offset) & ~3u));
            u32 bits = (first + offset) * 8 % 32;
            UNROLL for (int i = 0; i < N; i++) words[i] = funnel_right(aligned[i], aligned[i + 1], bits);
        } else {
            constexpr int AT_ONCE = words_at_once<N>;
            UNROLL for (int i = 0; i < N; i += AT_ONCE) {
                Words<AT_ONCE> some = get<Words<AT_ONCE>>(offset + 4 * i);
                UNROLL for (int j = 0; j < AT_ONCE; j++) words[i + j] = some.word[j];
            }
        }
    }
};

struct Piece {
    u32 codes[PIECE / 4];
    Scale halves[2];
};

// One thread's share of filling stages, in up to `Passes` transfers. What lies past w is not filled.
// Everywhere, `first` is the address of the stretch of a stage's first line.
template <int Passes> struct BlockFeed {
    static constexpr u32 ABSENT = 1u << 31;
    const Stretches &stretches;
    u32 stride, threads;
    u32 offsets[Passes];
    Transfer transfers[Passes];

    DEVICE BlockFeed(const Stretches &stretches, u32 lines, u32 stride, u32 threads)
        : stretches(stretches), stride(stride), threads(threads), transfers{} {
        u32 pitch = stretches.pitch, line = threadIdx.x / pitch, vector = threadIdx.x % pitch;
        UNROLL for (int pass = 0; pass < Passes; pass++) {
            offsets[pass] = line < lines && vector < stretches.vectors ? line * stride + vector * 16 : ABSENT;
            line += threads / pitch, vector += threads % pitch;
            if (vector >= pitch) line++, vector -= pitch;
        }
    }

    static DEVICE u32 skipped(u32 address) { return Format::ALIGNMENT == 16 ? 0 : address % 16; }

    template <class Visit> DEVICE void each_vector(u64 first, Visit visit) const {
        const u8 *aligned = (const u8 *)(first - skipped(first));
        u32 left = count_before(stretches.end, (i64)aligned, ABSENT - 16);
        UNROLL for (int pass = 0; pass < Passes; pass++) {
            u32 offset = offsets[pass] + skipped(first);
            offset -= skipped(offset);
            if (offset < left) visit(pass, aligned + offset);
        }
    }

    DEVICE u8 *place(u8 *stage, int pass) const { return stage + (threadIdx.x + pass * threads) * 16; }

    DEVICE void prefetch(u64 first) const {
        each_vector(first, [](int, const u8 *from) { prefetch_line(from); });
    }

    DEVICE void start(u8 *stage, u64 first) {
        each_vector(first, [&](int pass, const u8 *from) __attribute__((always_inline)) {
            transfers[pass].start(place(stage, pass), from, true);
        });
    }

    DEVICE void land(u8 *stage) const {
        UNROLL for (int pass = 0; pass < Passes; pass++) {
            if (offsets[pass] != ABSENT) transfers[pass].land(place(stage, pass));
        }
    }

    // Piece number `index` of a line's stretch.
    DEVICE Piece piece(const u8 *stage, u64 first, u32 line, u32 index) const {
        u32 start = line * stretches.pitch * 16 + skipped((u32)first + line * stride);
        SharedBlock block = {stage, start + index / Format::PIECES * Format::BYTES};
        Piece piece;
        Format::codes<PIECE / 4>(block, index % Format::PIECES, 0, piece.codes);
        UNROLL for (int half = 0; half < 2; half++) {
            piece.halves[half] = Format::scale(block, index % Format::PIECES, half);
        }
        return piece;
    }
};
