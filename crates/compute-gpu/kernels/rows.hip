// How a group of threads holds a row in registers, for kernels that need the whole row before they
// can write any of it.
//
// A row is cut where its output is aligned: a head, whole vectors, and a tail. Each thread takes up
// to VECTORS of the vectors and up to EDGES single elements of the head and tail. With EDGES = 0
// everything is aligned. SHIFTED says that an input is aligned differently from the output.
// A row too long for a block is SPLIT into segments; a row or a segment is a "piece".

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
typedef Dtype<PARAMETER_DTYPE>::Type Parameter;

constexpr int WIDE = per_vector<T>;
constexpr int HELD = VECTORS * WIDE + EDGES;

// Where each row of an operand starts. Strides are in bytes, outermost first.
struct Stream {
    u8 *address;
    i64 stride[3];
};

struct Rows {
    u64 count;
    u64 inner[2];  // the sizes of the two inner row axes
    u64 width;
    u64 segments;
    u64 blocks;
    u32 segment_width;
    u32 group;  // threads for a piece: a power of two up to a wave, or else the whole block
    u32 groups_per_block;
    u32 prefetch_distance;  // in rows; 0 for none
};

template <int N> struct Slot {
    static constexpr int size = N;
    int index;  // among the thread's vectors, or among its edges
    int first;  // its place among the values held
    u32 column;
};

struct Piece {
    u64 row, segment, first_column;
    u64 index[3];
    u32 width, group, lane;
    u32 head, vectors;
    bool exists;

    // A group past the last piece gets one of width 0, since it must still join its wave's shuffles.
    DEVICE Piece(const Rows &rows, const Stream &output, u64 block) {
        group = rows.group;
        bool alone = SPLIT || group > WAVE_SIZE;
        lane = alone ? threadIdx.x : threadIdx.x & (group - 1);
        row = alone ? block : block * rows.groups_per_block + (threadIdx.x >> (31 - __clz(group)));
        segment = SPLIT ? row / rows.count : 0;
        row -= segment * rows.count;
        exists = row < rows.count;
        first_column = segment * rows.segment_width;
        width = exists ? (u32)least<u64>(rows.width - first_column, rows.segment_width) : 0;

        index[0] = index[1] = 0;
        index[2] = row;
        if (row >= rows.inner[1]) {
            index[1] = row / rows.inner[1];
            index[2] = row - index[1] * rows.inner[1];
            index[0] = index[1] / rows.inner[0];
            index[1] -= index[0] * rows.inner[0];
        }
        head = EDGES ? least<u32>((-misalignment(start<T>(output)) & 15) / sizeof(T), width) : 0;
        vectors = (width - head) / WIDE;
    }

    DEVICE i64 offset(const Stream &stream) const {
        i64 inner = (i64)index[2] * stream.stride[2];
        if (index[2] == row) return inner;
        return inner + (i64)index[1] * stream.stride[1] + (i64)index[0] * stream.stride[0];
    }

    template <class S> DEVICE S *start(const Stream &stream) const {
        return (S *)(stream.address + offset(stream)) + first_column;
    }

    DEVICE bool has_vector(int k) const { return lane + k * group < vectors; }
    DEVICE bool has_edge(int k) const { return lane + k * group < width - vectors * WIDE; }

    DEVICE Slot<WIDE> vector(int k) const { return {k, k * WIDE, head + (lane + k * group) * WIDE}; }
    DEVICE Slot<1> edge(int k) const {
        u32 place = lane + k * group;
        return {k, VECTORS * WIDE + k, place < head ? place : place + vectors * WIDE};
    }

    template <class Visit> DEVICE void for_each_slot(Visit visit) const {
        UNROLL for (int k = 0; k < VECTORS; k++) if (has_vector(k)) visit(vector(k));
        UNROLL for (int k = 0; k < EDGES; k++) if (has_edge(k)) visit(edge(k));
    }

    // Asks for the row that this compute unit is likely to get next. A block that fills its unit
    // would otherwise leave memory idle while it computes.
    DEVICE void prefetch_next(const Rows &rows, const Stream &input) const {
        if (rows.prefetch_distance && lane == 0 && index[2] + rows.prefetch_distance < rows.inner[1]) {
            const u8 *next = (const u8 *)start<T>(input) + rows.prefetch_distance * input.stride[2];
            prefetch(next, width * sizeof(T));
        }
    }
};

// One operand's part of a piece. `fetch` starts a slot's load and `get` widens what it brought.
template <class S, bool Shifted> struct Reader {
    static constexpr int PARTS = sizeof(S) / sizeof(T);
    const S *start;
    const u8 *aligned;
    u32 shift, step;
    Loaded<PARTS, Shifted> vectors[VECTORS];
    S edges[EDGES ? EDGES : 1];

    DEVICE Reader(const Piece &piece, const S *first) : start(first) {
        shift = Shifted ? misalignment(first + piece.head) : 0;
        aligned = (const u8 *)(first + piece.vector(0).column) - shift;
        step = piece.group * WIDE * sizeof(S);
    }

    DEVICE void fetch(Slot<WIDE> slot, bool wanted = true) {
        vectors[slot.index].load(aligned + slot.index * step, shift, wanted);
    }
    DEVICE void fetch(Slot<1> slot, bool wanted = true) {
        edges[slot.index] = S{};
        if (wanted) edges[slot.index] = start[slot.column];
    }

    DEVICE void get(Slot<WIDE> slot, Real *values) const {
        UNROLL for (int i = 0; i < PARTS; i++) {
            unpack<S>(vectors[slot.index].template get<sizeof(S)>(i, shift), values + i * per_vector<S>);
        }
    }
    DEVICE void get(Slot<1> slot, Real *values) const { *values = widen(edges[slot.index]); }
};

// Calls `fetch(slot, wanted)` for BATCH vectors before `use(slot)` for any of them. Smaller batches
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

DEVICE void write(T *start, Slot<WIDE> slot, const Real *values) {
    store_vector(start + slot.column, pack<T>(values));
}
DEVICE void write(T *start, Slot<1> slot, const Real *values) { start[slot.column] = narrow<T>(*values); }

// Passes one value from each wave of a block to all of them. Two buffers take turns, so a single
// barrier is enough.
template <class Value> struct Exchange {
    u32 turn = 0;

    DEVICE static u32 lanes() { return 1u << (32 - __clz(blockDim.x / WAVE_SIZE - 1)); }

    // Each aligned run of `lanes()` lanes gets the values of all waves, padded with `neutral`.
    DEVICE Value operator()(Value ours, Value neutral) {
        __shared__ Value values[2][1024 / WAVE_SIZE];
        turn ^= 1;
        if (threadIdx.x % WAVE_SIZE == 0) values[turn][threadIdx.x / WAVE_SIZE] = ours;
        __syncthreads();
        u32 wave = threadIdx.x & (lanes() - 1);
        if (wave < blockDim.x / WAVE_SIZE) neutral = values[turn][wave];
        return neutral;
    }
};

enum Stage { WHOLE, MEASURE, FINISH };

// Runs `body` on each of this group's pieces. The last stage goes backwards, to start on what the
// first one left in the cache.
template <Stage stage, class Body> DEVICE void for_each_piece(const Rows &rows, const Stream &output, Body body) {
    for (u64 block = blockIdx.x; block < rows.blocks; block += gridDim.x) {
        body(Piece(rows, output, stage == FINISH ? rows.blocks - 1 - block : block));
    }
}
