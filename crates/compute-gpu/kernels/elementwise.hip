// How threads walk operands of one shape and any strides. A "chunk" is up to two vectors of elements
// along the innermost axis, cut where the output is aligned. Neighbouring threads take neighbouring
// chunks, and the grid loops over those that are left.

constexpr int MAX_OUTER_AXES = 7, SMALL_AXES = 4;
// Chunks that a thread loads before it uses any.
constexpr int IN_FLIGHT = CHUNKS;

// Strides are in elements; the outer ones go from the innermost axis outwards.
struct Operand {
    u8 *address;
    i64 step;
    i64 stride[MAX_OUTER_AXES];
    u64 padded;  // whether the aligned 16 bytes around each element may be read
};

// The output is operand 0.
template <int Count> struct Walk {
    u64 chunks, chunks_per_row, width;
    u32 outer_axes;
    u32 plain;  // whether all operands are padded, and run through memory along their one axis
    u64 size[MAX_OUTER_AXES];
    // For a walk whose positions fit 32 bits, its row's chunks and its first outer sizes. Otherwise zeros.
    Divisor small[SMALL_AXES];
    Operand operand[Count];
};

// N elements of each operand, of which those from `begin` up to `end` exist.
template <int N, int Count> struct Chunk {
    i64 position[Count];
    int begin, end;
    bool plain;  // whole, and every operand can be accessed by vectors

    template <class Output> DEVICE void locate(const Walk<Count> &walk, u64 index) {
        const Operand &output = walk.operand[0];
        plain = walk.plain && index > 0 && index + 1 < walk.chunks;
        if (N > 1 && plain) {
            begin = 0, end = N;
            UNROLL for (int i = 0; i < Count; i++) position[i] = index * N - misalignment(output.address) / sizeof(Output) % N;
            return;
        }
        if (walk.small[0].value) return locate_in<Output, i32>(walk, index);
        locate_in<Output, i64>(walk, index);
    }

    template <class Output, class Position> DEVICE void locate_in(const Walk<Count> &walk, u64 index) {
        const Operand &output = walk.operand[0];
        bool exists = index < walk.chunks;
        Position own[Count] = {};
        auto advance = [&](u32 axis, Position along) {
            UNROLL for (int i = 0; i < Count; i++) own[i] += along * (Position)walk.operand[i].stride[axis];
        };
        if constexpr (sizeof(Position) == 4) {
            u32 row = exists ? (u32)index : 0;
            index = walk.small[0].take(row);
            UNROLL for (u32 axis = 0; axis < SMALL_AXES; axis++) {
                if (axis + 1 < SMALL_AXES && axis + 1 < walk.outer_axes) advance(axis, walk.small[axis + 1].take(row));
                else {
                    advance(axis, row);
                    break;
                }
            }
        } else if (walk.outer_axes) {
            u64 row = index;
            index = divide(row, walk.chunks_per_row);
            KEEP_ROLLED for (u32 axis = 0; axis < walk.outer_axes; axis++) advance(axis, axis + 1 == walk.outer_axes ? row : divide(row, walk.size[axis]));
        }
        u32 lead = N > 1 && output.step == 1 ? misalignment((Output *)output.address + own[0]) / sizeof(Output) % N : 0;
        Position column = (Position)index * N - (Position)lead;
        begin = (int)greatest<Position>(-column, 0);
        end = exists ? (int)least<Position>((Position)walk.width - column, N) : 0;
        UNROLL for (int i = 0; i < Count; i++) position[i] = own[i] + column * (Position)walk.operand[i].step;
    }

    DEVICE bool is_whole() const { return begin == 0 && end == N; }
    DEVICE bool has(int i) const { return i >= begin && i < end; }
};

// An input's share of a chunk, in parts of one vector. Loading is apart from use, so that loads overlap.
template <class E, int N> struct Input {
    static constexpr int PARTS = N * sizeof(E) / 16;
    Loaded<PARTS, true> loaded;
    u32 shift;
    bool repeats;  // whether one element stands for all
#if ON_AMD
    // Elements that are loaded one by one get registers of their own, and are put together when
    // used. If both ways filled `loaded`, each input would wait for the one before it.
    bool by_elements;
    typename Bits<sizeof(E) < 4 ? 4 : sizeof(E)>::Type elements[N];
#endif

    template <int Count> DEVICE void fetch(const Walk<Count> &walk, const Chunk<N, Count> &chunk, int which) {
        const Operand &operand = walk.operand[which];
        const E *first = (const E *)operand.address + chunk.position[which];
        shift = misalignment(first);
        bool by_vectors = chunk.plain || (operand.step == 1 && chunk.is_whole() && (operand.padded || !shift));
#if ON_AMD
        by_elements = !by_vectors;
#endif
        repeats = !by_vectors && operand.step == 0 && chunk.end > 0;
        if (by_vectors) {
            UNROLL for (int i = 0; i < PARTS; i++) loaded.part[i] = load_global_vector((const u8 *)first - shift + 16 * i);
            if (shift) loaded.part[PARTS] = load_global_vector((const u8 *)first - shift + 16 * PARTS);
            return;
        }
        shift = 0;
        clear();
        if (repeats) return keep(0, load_global(first));
        UNROLL for (int i = 0; i < N; i++) {
            if (chunk.has(i)) keep(i, load_global(first + i * operand.step));
        }
    }

#if ON_AMD
    typedef typename Bits<sizeof(E)>::Type Word;

    DEVICE void clear() {
        UNROLL for (int i = 0; i < N; i++) elements[i] = 0;
    }
    DEVICE void keep(int i, E element) { elements[i] = bit_cast<Word>(element); }

    DEVICE Vector as_loaded(int i) {
        if (i == 0) loaded.await();
        if (!by_elements) return vector(i);
        Vector together = {};
        UNROLL for (int k = 0; k < per_vector<E>; k++) {
            await_load(elements[i * per_vector<E> + k]);
            insert<Word>(together, k, elements[i * per_vector<E> + k]);
        }
        return together;
    }
#else
    DEVICE void clear() { loaded = {}; }
    DEVICE void keep(int i, E element) { insert<E>(loaded.part[i / per_vector<E>], i % per_vector<E>, element); }
    DEVICE Vector as_loaded(int i) const { return vector(i); }
#endif

    DEVICE Vector part(int i) {
        if (!repeats) return as_loaded(i);
        Vector one = as_loaded(0);
        u32 word = one.word[0] * (sizeof(E) == 1 ? 0x01010101u : sizeof(E) == 2 ? 0x10001u : 1);
        u32 next = sizeof(E) == 8 ? one.word[1] : word;
        return {{word, next, word, next}};
    }

    DEVICE Vector vector(int i) const { return shift ? loaded.template get<sizeof(E)>(i, shift) : loaded.part[i]; }
};

// A chunk's bytes, as conditions.
template <int N> struct Flags {
    u32 flags[N];

    template <int Count> DEVICE void fetch(const Walk<Count> &walk, const Chunk<N, Count> &chunk, int which) {
        const Operand &operand = walk.operand[which];
        const u8 *first = operand.address + chunk.position[which];
        UNROLL for (int i = 0; i < N; i++) flags[i] = chunk.has(i) ? load_global(first + i * operand.step) : 0;
    }

    DEVICE bool is_set(int i) {
        await_load(flags[i]);
        return flags[i];
    }
};

// Chunks are cut for operand 0, so another output's may not be aligned.
template <class E, int N, int Count>
DEVICE void store(const Walk<Count> &walk, const Chunk<N, Count> &chunk, const Vector *parts, int which = 0) {
    const Operand &operand = walk.operand[which];
    E *first = (E *)operand.address + chunk.position[which];
    bool is_whole = chunk.plain || (operand.step == 1 && chunk.is_whole());
    if (is_whole && (which == 0 || !misalignment(first))) store_parts<E, N>(first, parts);
    else store_elements<E, N>(first, operand.step, chunk, parts);
}

// Runs `body` on this thread's chunks, IN_FLIGHT at a time.
template <class Output, int N, int Count, class Body> DEVICE void for_each_chunk(const Walk<Count> &walk, Body body) {
    await_earlier_kernels();
    u64 per_block = blockDim.x * IN_FLIGHT;
    for (u64 first = blockIdx.x * per_block + threadIdx.x; first < walk.chunks; first += gridDim.x * per_block) {
        Chunk<N, Count> chunks[IN_FLIGHT];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) chunks[k].template locate<Output>(walk, first + k * blockDim.x);
        body(chunks);
    }
}
