// Rows that are split among blocks. Each block measures its segment and publishes a "summary":
// the few numbers, such as its largest score, that the rest of the row needs of it.
//
// TOGETHER: the blocks of a row wait for each other's summaries with their segments still in
// registers, so the row is read once. Nothing promises that they all run at once, so a block that
// has waited too long measures the missing segment itself; the result is the same bits.
//
// A row that the device cannot hold takes three launches, and is read twice: MEASURE, a merge
// that leaves the row's summary in place of its first segment's, and FINISH.

#if SPLIT

constexpr u32 MOST_SEGMENTS_TOGETHER = 512;
// A poll takes about half a microsecond; blocks that run at once are tens of microseconds apart.
constexpr u32 PATIENCE = 4096;
constexpr u32 NONE = ~0u;

// A summary starts with all bits set, which no published word has. Each word thus shows by itself
// whether it has arrived, and no fence is needed.
typedef Bits<sizeof(Real)>::Type Word;
constexpr Word UNPUBLISHED = ~(Word)0;

template <class Summary> struct Words {
    static constexpr int COUNT = sizeof(Summary) / sizeof(Word);
    Word word[COUNT];

    DEVICE static volatile Word *place(const Rows &rows, u64 row, u64 segment) {
        return (volatile Word *)rows.summaries + (row * rows.segments + segment) * COUNT;
    }

    DEVICE static void publish(const Rows &rows, u64 row, u64 segment, Summary summary) {
        Words words = bit_cast<Words>(summary);
        UNROLL for (int i = 0; i < COUNT; i++) words.word[i] = least(words.word[i], UNPUBLISHED - 1);
#if ON_AMD
        typedef typename Whole<Words>::Type Together;
        *(volatile Together GLOBAL *)place(rows, row, segment) = bit_cast<Together>(words);
#else
        UNROLL for (int i = 0; i < COUNT; i++) place(rows, row, segment)[i] = words.word[i];
#endif
    }

    DEVICE static Words load(const Rows &rows, u64 row, u64 segment) {
#if ON_AMD
        // Each volatile access is waited for, so there is only one.
        typename Whole<Words>::Type loaded = *(volatile typename Whole<Words>::Type GLOBAL *)place(rows, row, segment);
#else
        // Pairs of f32 are polled as one.
        struct { u64 at[sizeof(Summary) / 8]; } loaded;
        UNROLL for (int i = 0; i < sizeof(Summary) / 8; i++) loaded.at[i] = ((volatile u64 *)place(rows, row, segment))[i];
#endif
        return bit_cast<Words>(loaded);
    }

    DEVICE bool is_published() const {
        bool published = true;
        UNROLL for (int i = 0; i < COUNT; i++) published &= word[i] != UNPUBLISHED;
        return published;
    }
};

// Gives a segment of the row that is still missing, or NONE and the row's summary.
template <class Op, class Arguments>
DEVICE u32 meet(const Arguments &arguments, u64 row, u32 patience, typename Op::Summary &summary) {
    typedef typename Op::Summary Summary;
    __shared__ Words<Summary> gathered[MOST_SEGMENTS_TOGETHER];
    __shared__ Summary merged;
    __shared__ u32 first_missing;
    const Rows &rows = arguments.rows;
    u32 segments = (u32)rows.segments;
    for (u32 i = threadIdx.x; i < segments; i += blockDim.x) {
        Words<Summary> words = Words<Summary>::load(rows, row, i);
        for (; patience && !words.is_published(); patience--) words = Words<Summary>::load(rows, row, i);
        gathered[i] = words;
    }
    __syncthreads();
    if (threadIdx.x < WAVE_SIZE) {
        u32 missing = NONE;
        for (u32 i = threadIdx.x; i < segments; i += WAVE_SIZE) {
            if (!gathered[i].is_published()) missing = least(missing, i);
        }
        Summary ours = {};
        if (wave_any(missing != NONE)) missing = wave_reduce(missing, [](u32 a, u32 b) { return least(a, b); });
        else ours = Op::merge(arguments, [&](u64 i) { return bit_cast<Summary>(gathered[i]); });
        if (threadIdx.x == 0) first_missing = missing, merged = ours;
    }
    __syncthreads();
    summary = merged;
    return first_missing;
}

template <class Op, class Arguments> DEVICE void run_segments(const Arguments &arguments) {
    typedef typename Op::Summary Summary;
    const Rows &rows = arguments.rows;
    Exchange<typename Op::Exchanged> exchange;
    await_earlier_kernels();
    for (u64 block = blockIdx.x; block < rows.blocks; block += gridDim.x) {
        // Blocks that wait for each other must be neighbours. The others go row by row within a
        // segment, to share its parameters; FINISH backwards, to start on what is still cached.
        u64 major = rows.stage == FINISH ? rows.blocks - 1 - block : block;
        u64 minor = divide(major, rows.stage == TOGETHER ? rows.segments : rows.count);
        u64 row = rows.stage == TOGETHER ? major : minor, own = rows.stage == TOGETHER ? minor : major;

        u32 patience = PATIENCE;
        for (u64 segment = own;; patience = 0) {
            Piece piece(rows, arguments.y, row, segment);
            Op op(arguments);
            Summary summary = op.measure(piece, exchange);
            if (rows.stage == FINISH) summary = bit_cast<Summary>(Words<Summary>::load(rows, row, 0));
            else if (threadIdx.x == 0) Words<Summary>::publish(rows, row, segment, summary);
            if (rows.stage == MEASURE) break;

            u32 missing = NONE;
            if (rows.stage == TOGETHER) {
                // With no patience left, this block's own summary must be out before it looks.
                if (!patience) __syncthreads();
                missing = meet<Op>(arguments, row, patience, summary);
            }
            if (missing == NONE && segment == own) {
                op.write(piece, summary);
                break;
            }
            segment = missing == NONE ? own : missing;
        }
    }
}

// One wave a row.
template <class Op, class Arguments> DEVICE void merge_rows(const Arguments &arguments) {
    typedef typename Op::Summary Summary;
    const Rows &rows = arguments.rows;
    await_earlier_kernels();
    for (u64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
        Summary *segments = (Summary *)rows.summaries + row * rows.segments;
        Summary merged = Op::merge(arguments, [&](u64 i) { return load_global(segments + i); });
        if (threadIdx.x == 0) store_global(segments, merged);
    }
}

#endif
