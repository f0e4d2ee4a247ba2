// A *panel* is a piece of a 16-bit operand in shared memory: some lines, by some values of k. It lies
// as the operand does in global memory, so its rows are lines if AlongK, and else values of k.
// Its width is a power of two.

template <int Lines, int Depth, bool AlongK> struct Panel {
    static constexpr bool ALONG_K = AlongK;
    static constexpr int HEIGHT = AlongK ? Lines : Depth, WIDTH = AlongK ? Depth : Lines;
    static constexpr int BYTES = 2 * Lines * Depth;
    // Fragments that are read an element at a time meet no conflict, and get constant offsets.
    static constexpr u32 SHUFFLED_BITS = AlongK || UNIT == MMA_UNIT ? 0x70 : 0;

    // Each row's vectors are shuffled, so that eight rows of one column lie in different banks.
    static DEVICE u32 offset(u32 line, u32 k) {
        u32 row = AlongK ? line : k, column = AlongK ? k : line;
        u32 shuffle = WIDTH < 64 ? row * WIDTH / 64 * 16 % (2 * WIDTH) : row * 16;
        return row * 2 * WIDTH + (2 * column ^ (shuffle & SHUFFLED_BITS));
    }

    // What lies a constant `line` and `k` beyond the offset `own`, for one XOR at most. Adding them
    // must carry nothing within a column's number, nor within the low three bits of a row's.
    template <class Address> static DEVICE Address beyond(Address panel, u32 own, u32 line, u32 k) {
        u32 step = offset(line, k);
        return panel + (own ^ (step & SHUFFLED_BITS)) + (step & ~SHUFFLED_BITS);
    }
};

// A transfer of one element, for an operand of any strides and alignment.
struct ElementTransfer {
    u32 held;  // Any narrower, and compilers wait for the load in order to pack it.

    DEVICE void start(u8 *, const u16 *from, bool present) {
        held = 0;
        if (present) held = load_global(from);
    }
    DEVICE void land(u8 *to) const { *(u16 *)to = (u16)held; }
};

template <bool Aligned> struct TransferOf { typedef Transfer Type; };
template <> struct TransferOf<false> { typedef ElementTransfer Type; };

// One thread's share of filling an operand's panels, one after another along k. What lies outside
// the operand becomes zeros. If Aligned, a row's vectors are aligned, and each is whole or absent.
template <class P, int Threads, bool Aligned> struct Feed {
    static constexpr int ELEMENTS = Aligned ? 8 : 1, ROW_THREADS = P::WIDTH / ELEMENTS;
    // In one pass, each thread makes one transfer.
    static constexpr int PASS_ROWS = Threads / ROW_THREADS, PASSES = P::HEIGHT / PASS_ROWS;
    static_assert(PASSES * Threads == P::HEIGHT * ROW_THREADS, "passes fill the panel exactly");

    const u16 *next;
    i64 row_stride, column_stride;
    int lines_left, depth_left;
    u32 own;
    typename TransferOf<Aligned>::Type transfers[PASSES];

    DEVICE Feed(const void *first, i64 line_stride, i64 k_stride, int lines, int depth)
        : row_stride(P::ALONG_K ? line_stride : k_stride),
          column_stride(Aligned ? 1 : P::ALONG_K ? k_stride : line_stride) {
        int row = threadIdx.x / ROW_THREADS, column = threadIdx.x % ROW_THREADS * ELEMENTS;
        int line = P::ALONG_K ? row : column, k = P::ALONG_K ? column : row;
        next = (const u16 *)first + row * row_stride + column * column_stride;
        lines_left = lines - line;
        depth_left = depth - k;
        own = P::offset(line, k);
    }

    DEVICE u8 *place(u8 *panel, int pass) const {
        int row = pass * PASS_ROWS;
        return P::beyond(panel, own, P::ALONG_K ? row : 0, P::ALONG_K ? 0 : row);
    }

    // Starts share number `share` of `shares` of the next panel's transfers.
    DEVICE void start(u8 *panel, int share, int shares) {
        int columns = P::ALONG_K ? depth_left : lines_left;
        int rows = columns <= 0 ? 0 : P::ALONG_K ? lines_left : depth_left;
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            if (pass * shares / PASSES != share) continue;
            transfers[pass].start(place(panel, pass), next, pass * PASS_ROWS < rows);
            next += PASS_ROWS * row_stride;
        }
        if (share == shares - 1) {
            if (P::ALONG_K) next += P::WIDTH * column_stride - P::HEIGHT * row_stride;
            depth_left -= P::ALONG_K ? P::WIDTH : P::HEIGHT;
        }
    }

    DEVICE void land(u8 *panel) const {
        UNROLL for (int pass = 0; pass < PASSES; pass++) transfers[pass].land(place(panel, pass));
    }

    // Asks the L2 cache for this thread's part of the panel that is `ahead` beyond the next.
    DEVICE void prefetch(int ahead) const {
        int depth = ahead * (P::ALONG_K ? P::WIDTH : P::HEIGHT);
        int columns = P::ALONG_K ? depth_left - depth : lines_left;
        int rows = columns <= 0 ? 0 : P::ALONG_K ? lines_left : depth_left - depth;
        const u16 *first = next + depth * (P::ALONG_K ? column_stride : row_stride);
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            if (pass * PASS_ROWS < rows) prefetch_line(first + pass * PASS_ROWS * row_stride);
        }
    }
};
