// How a group of threads holds a row in registers, for kernels that need the whole row before they
// can write any of it.
//
// A "group" is a few lanes of a wave or a whole block, and takes one "piece": a row or, if rows are
// too long for a block and so SPLIT, a "segment" of one. A piece is cut where its output is aligned:
// a head, whole vectors, and a tail. The single elements of the head and tail are its "edges".
// A thread has VECTORS "slots" for vectors and EDGES for edges, and may leave some empty.
//
// With EDGES = 0 the output and the parameters (weight, bias or mask) are aligned. SHIFTED says that
// an input is aligned differently from the output. A block has at most MAX_THREADS.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
typedef Dtype<PARAMETER_DTYPE>::Type Parameter;

constexpr int WIDE = per_vector<T>;
// A group is GROUP lanes of a wave or, where GROUP is 0, the whole block.
constexpr u32 LANES = GROUP ? GROUP : WAVE_SIZE;

// Where each row of an operand starts. Strides are in bytes, outermost first.
struct Stream {
    u8 *address;
    i64 stride[3];
};

// What a launch on split rows does; see segments.hip.
enum Stage : u32 { TOGETHER, MEASURE, FINISH };

struct Rows {
    u64 count;
    u64 inner[2];  // the sizes of the two inner row axes
    u64 width;
    u64 segments;
    u64 blocks;
    Real *summaries;  // of each segment
    u32 segment_width;
    Stage stage;
    u64 prefetch_distance;  // in rows; 0 for none
};

template <int N> struct Slot {
    static constexpr int size = N;
    int index;  // among the thread's vectors, or among its edges
    int first;  // its place among the values held
    u32 column;
};

struct Piece {
    u64 first_column;
    u64 inner;
    u32 middle, outer;
    u32 width, lane;
    u32 head, vectors;
    // Each wave takes a run of vectors, so that a thread's own lie a constant step apart.
    u32 first_vector;

    // A group past the last row gets a piece of width 0, since it must still join its wave's shuffles.
    DEVICE Piece(const Rows &rows, const Stream &output, u64 row, u64 segment = 0) {
        lane = GROUP ? threadIdx.x % LANES : threadIdx.x;
        first_vector = lane / LANES * LANES * VECTORS + lane % LANES;
        first_column = segment * rows.segment_width;
        width = SPLIT ? (u32)least<u64>(rows.width - first_column, rows.segment_width) : (u32)rows.width;
        if (GROUP && row >= rows.count) width = 0;

        inner = row, middle = outer = 0;
        if (row >= rows.inner[1]) {
            u64 matrix = row;
            inner = divide(matrix, rows.inner[1]);
            outer = (u32)matrix / (u32)rows.inner[0];
            middle = (u32)matrix - outer * (u32)rows.inner[0];
        }
        head = EDGES ? least<u32>((-misalignment(start<T>(output)) & 15) / sizeof(T), width) : 0;
        vectors = (width - head) / WIDE;
    }

    DEVICE i64 offset(const Stream &stream) const {
        return (i64)inner * stream.stride[2] + middle * stream.stride[1] + outer * stream.stride[0];
    }

    template <class S> DEVICE S *start(const Stream &stream) const {
        return (S *)(stream.address + offset(stream)) + first_column;
    }

    DEVICE bool has_vector(int k) const { return (i32)(vectors - first_vector) > k * (i32)LANES; }
    DEVICE bool has_edge(int k) const { return lane + k * LANES < width - vectors * WIDE; }

    DEVICE Slot<WIDE> vector(int k) const { return {k, k * WIDE, head + (first_vector + k * LANES) * WIDE}; }
    DEVICE Slot<1> edge(int k) const {
        u32 place = lane + k * LANES;
        return {k, VECTORS * WIDE + k, place < head ? place : place + vectors * WIDE};
    }

    // Edges come last: on narrow rows, storing them first cost up to 20 points of a copy's speed.
    template <class Visit> DEVICE void for_each_slot(Visit visit) const {
        UNROLL for (int k = 0; k < VECTORS; k++) if (has_vector(k)) visit(vector(k));
        UNROLL for (int k = 0; k < EDGES; k++) if (has_edge(k)) visit(edge(k));
    }

    // Asks for the rows that this compute unit is likely to get next. Memory would otherwise be idle
    // while it computes. A block of many rows asks only if they lie back to back.
    DEVICE void prefetch_next(const Rows &rows, const Stream &input) const {
        if (threadIdx.x != 0 || !rows.prefetch_distance) return;
        u32 count = GROUP ? blockDim.x / LANES : 1, bytes = width * sizeof(T);
        if (inner + rows.prefetch_distance + count > rows.inner[1] || (GROUP && input.stride[2] != bytes)) return;
        prefetch((const u8 *)start<T>(input) + rows.prefetch_distance * input.stride[2], count * bytes);
    }
};

// The vectors of S that go with one of T.
template <class S> constexpr int PARTS = sizeof(S) / sizeof(T);

// One operand's part of a piece. `fetch` starts a slot's load and `get` widens what it brought.
template <class S, bool Shifted, class Load = Loaded<PARTS<S>, Shifted>> struct Reader {
    static constexpr int STEP = LANES * WIDE * sizeof(S);
    const S *start;
    const u8 *aligned;
    u32 shift;
    Load vectors[VECTORS];
    S edges[EDGES ? EDGES : 1];

    DEVICE Reader(const Piece &piece, const S *first) : start(first) {
        shift = Shifted ? misalignment(first + piece.head) : 0;
        aligned = (const u8 *)(first + piece.vector(0).column) - shift;
    }

    DEVICE void fetch(Slot<WIDE> slot) { vectors[slot.index].load(aligned + slot.index * STEP, shift); }
    DEVICE void fetch(Slot<1> slot) { edges[slot.index] = load_global(start + slot.column); }

    // Zeros stand in for a slot that the piece does not have.
    template <int N> DEVICE void fetch_if(Slot<N> slot, bool present) {
        if constexpr (N == 1) edges[slot.index] = {};
        else vectors[slot.index] = {};
        if (present) fetch(slot);
    }

    DEVICE void await(Slot<WIDE> slot) { vectors[slot.index].await(); }
    DEVICE void await(Slot<1>) {}

    DEVICE Vector packed(Slot<WIDE> slot, int part = 0) const {
        return vectors[slot.index].template get<sizeof(S)>(part, shift);
    }

    DEVICE void get(Slot<WIDE> slot, Real *values) const {
        UNROLL for (int i = 0; i < PARTS<S>; i++) unpack<S>(packed(slot, i), values + i * per_vector<S>);
    }
    DEVICE void get(Slot<1> slot, Real *values) const { *values = widen(edges[slot.index]); }
};

// Calls `fetch(slot, present)` for BATCH vectors before `use(slot)` for any of them. Smaller batches
// are for classes whose loads would not fit in the registers.
template <class Fetch, class Use> DEVICE void read_piece(const Piece &piece, Fetch fetch, Use use) {
    UNROLL for (int k = 0; k < EDGES; k++) fetch(piece.edge(k), piece.has_edge(k));
    UNROLL for (int first = 0; first < VECTORS; first += BATCH) {
        UNROLL for (int k = first; k < first + BATCH && k < VECTORS; k++) {
            fetch(piece.vector(k), piece.has_vector(k));
        }
        UNROLL for (int k = first; k < first + BATCH && k < VECTORS; k++) use(piece.vector(k));
    }
    UNROLL for (int k = 0; k < EDGES; k++) use(piece.edge(k));
}

template <Reuse Hint = Reuse::UNKNOWN, int N> DEVICE void write_slot(T *start, Slot<N> slot, const Real *values) {
    if constexpr (N == 1) store_global(start + slot.column, narrow<T>(*values));
    else store_global_vector<Hint>(start + slot.column, pack<T>(values));
}

// Passes one value from each wave of a block to all of them. Two buffers take turns, so a single
// barrier is enough.
template <class Value> struct Exchange {
    u32 turn = 0;

    DEVICE static u32 lanes() { return 1u << (32 - __clz(blockDim.x / WAVE_SIZE - 1)); }

    // Each aligned run of `lanes()` lanes gets the values of all waves, padded with `neutral`.
    DEVICE Value operator()(Value ours, Value neutral) {
        __shared__ Value values[2][MAX_THREADS / WAVE_SIZE];
        turn ^= 1;
        if (threadIdx.x % WAVE_SIZE == 0) values[turn][threadIdx.x / WAVE_SIZE] = ours;
        __syncthreads();
        u32 wave = threadIdx.x & (lanes() - 1);
        if (wave < blockDim.x / WAVE_SIZE) neutral = values[turn][wave];
        return neutral;
    }
};

// An op is a class with these members:
//   Summary                    a struct of Reals: all that writing needs to know of the whole row
//   Exchanged                  what its waves pass to each other
//   Op(arguments)              starts with no piece
//   measure(piece, exchange)   reads a piece into registers, and gives its summary
//   merge(arguments, summary)  by one wave: a row's summary, from `summary(i)` of each segment
//   write(piece, summary)      writes the piece that was last measured
template <class Op, class Arguments> DEVICE void run_whole_rows(const Arguments &arguments) {
    const Rows &rows = arguments.rows;
    Exchange<typename Op::Exchanged> exchange;
    await_earlier_kernels();
    for (u64 block = blockIdx.x; block < rows.blocks; block += gridDim.x) {
        Piece piece(rows, arguments.y, GROUP ? block * (blockDim.x / LANES) + threadIdx.x / LANES : block);
        Op op(arguments);
        op.write(piece, op.measure(piece, exchange));
    }
}
