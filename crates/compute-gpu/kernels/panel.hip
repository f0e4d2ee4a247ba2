// A *panel* is a piece of an operand in shared memory: some lines, by some values of k. It lies as
// the operand does in global memory, so its rows are lines if AlongK, and else values of k. Its width
// is a power of two.

template <class T, int Lines, int Depth, bool AlongK> struct Panel {
    typedef T Element;
    static constexpr bool ALONG_K = AlongK;
    static constexpr int HEIGHT = AlongK ? Lines : Depth, WIDTH = AlongK ? Depth : Lines;
    static constexpr u32 ROW_BYTES = WIDTH * sizeof(T), BYTES = HEIGHT * ROW_BYTES;
    // Fragments that are read an element at a time meet no conflict, and get constant offsets.
    static constexpr u32 SHUFFLED_BITS = AlongK || UNIT == MMA_UNIT ? 0x70 : 0;

    // Each row's vectors are shuffled, so that eight rows of one column lie in different banks.
    static DEVICE u32 offset(u32 line, u32 k) {
        u32 row = AlongK ? line : k, column = AlongK ? k : line;
        u32 shuffle = ROW_BYTES < 128 ? row * ROW_BYTES / 128 * 16 % ROW_BYTES : row * 16;
        return row * ROW_BYTES + (column * (u32)sizeof(T) ^ (shuffle & SHUFFLED_BITS));
    }

    // What lies a constant `line` and `k` beyond the offset `own`, for one XOR at most. Adding them
    // must carry nothing within a column's number, nor within the low three bits of a row's.
    template <class Address> static DEVICE Address beyond(Address panel, u32 own, u32 line, u32 k) {
        u32 step = offset(line, k);
        return panel + (own ^ (step & SHUFFLED_BITS)) + (step & ~SHUFFLED_BITS);
    }
};

// A transfer of one 16-bit element, for an operand of any strides and alignment.
struct ElementTransfer {
    u32 held;  // Any narrower, and compilers wait for the load in order to pack it.

    DEVICE void start(u8 *, const void *from, bool present) {
        held = 0;
        if (present) held = load_global((const u16 *)from);
    }
    DEVICE void land(u8 *to) const { *(u16 *)to = (u16)held; }
};

template <bool Aligned> struct TransferOf { typedef Transfer Type; };
template <> struct TransferOf<false> { typedef ElementTransfer Type; };

enum Course { THROUGH_K, THROUGH_LINES };

// One thread's share of filling an operand's panels, one after another. What lies outside the
// operand becomes zeros. If Aligned, a row's vectors are aligned, and each is whole or absent.
template <class P, int Threads, Course C, bool Aligned = true> struct Feed {
    typedef typename P::Element T;
    static constexpr bool DOWNWARDS = P::ALONG_K == (C == THROUGH_LINES);
    static constexpr int ELEMENTS = Aligned ? per_vector<T> : 1, ROW_THREADS = P::WIDTH / ELEMENTS;
    // In one pass, each thread makes one transfer.
    static constexpr int PASS_ROWS = Threads / ROW_THREADS, PASSES = P::HEIGHT / PASS_ROWS;
    static_assert(PASSES * Threads == P::HEIGHT * ROW_THREADS, "passes fill the panel exactly");

    const T *next;
    i64 row_stride, column_stride;
    int rows_left, columns_left;
    u32 own;
    typename TransferOf<Aligned>::Type transfers[PASSES];

    DEVICE Feed(const T *first, i64 line_stride, i64 k_stride, int lines, int depth)
        : row_stride(P::ALONG_K ? line_stride : k_stride),
          column_stride(Aligned ? 1 : P::ALONG_K ? k_stride : line_stride) {
        int row = threadIdx.x / ROW_THREADS, column = threadIdx.x % ROW_THREADS * ELEMENTS;
        next = first + row * row_stride + column * column_stride;
        rows_left = (P::ALONG_K ? lines : depth) - row;
        columns_left = (P::ALONG_K ? depth : lines) - column;
        own = P::ALONG_K ? P::offset(row, column) : P::offset(column, row);
    }

    DEVICE u8 *place(u8 *panel, int pass) const {
        int row = pass * PASS_ROWS;
        return P::beyond(panel, own, P::ALONG_K ? row : 0, P::ALONG_K ? 0 : row);
    }

    // Starts share number `share` of `shares` of the next panel's transfers.
    DEVICE void start(u8 *panel, int share = 0, int shares = 1) {
        int rows = columns_left > 0 ? rows_left : 0;
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            if (pass * shares / PASSES != share) continue;
            transfers[pass].start(place(panel, pass), next, pass * PASS_ROWS < rows);
            next += PASS_ROWS * row_stride;
        }
        if (share < shares - 1) return;
        if (DOWNWARDS) rows_left -= P::HEIGHT;
        else next += P::WIDTH * column_stride - P::HEIGHT * row_stride, columns_left -= P::WIDTH;
    }

    DEVICE void land(u8 *panel) const {
        UNROLL for (int pass = 0; pass < PASSES; pass++) transfers[pass].land(place(panel, pass));
    }

    // Asks the L2 cache for this thread's part of the panel that is `ahead` beyond the next.
    DEVICE void prefetch(int ahead) const {
        int down = DOWNWARDS ? ahead * P::HEIGHT : 0, across = DOWNWARDS ? 0 : ahead * P::WIDTH;
        if (across >= columns_left) return;
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            int row = down + pass * PASS_ROWS;
            if (row < rows_left) prefetch_line(next + row * row_stride + across * column_stride);
        }
    }
};
