// What elementwise.hip offers, by bricks: for operands that run through memory along different axes, or
// whose rows are short. A chunk is a part of one of the output's runs.
//
// A run may cover several axes. All but the slowest of them make a *period*, and a table for each input,
// in shared memory, says where the elements of a period lie in its image.

constexpr int IN_FLIGHT = 1;
constexpr u32 TABLE_ENTRIES = BRICK_THREADS;

struct Target {
    Runs runs;
    Sides within;  // the axes of a run
    Divisor period;
    u32 period_pitch[3];
    // In each input's image, a chunk whose phase is below this has its elements side by side, or is one element repeated.
    u32 plain_below[3];
    u32 repeats;  // a bit for each input of the second kind
};

template <int Count> struct Walk {
    Grid grid;
    Target target;
    Image image[3];
};

// One at the end of a run is moved inside it, and has only the elements from `begin` up to `end`.
template <int N, int Count> struct Chunk {
    u8 *address;
    u32 place[Count - 1], phase;  // where its first element's period starts in each image, and its place in that
    int begin, end;

    DEVICE bool is_whole() const { return end - begin == N; }
    DEVICE bool has(int i) const { return i >= begin && i < end; }
};

DEVICE u32 *table_of(int input) { return (u32 *)brick_tables() + input * TABLE_ENTRIES; }

template <class E, int N> struct Input {
    static constexpr int PARTS = (N * sizeof(E) + 15) / 16;
    Vector parts[PARTS];

    template <int Count> DEVICE void fetch(const Walk<Count> &walk, const Chunk<N, Count> &chunk, int which) {
        const int input = which - 1;
        const Image &image = walk.image[input];
        const u32 place = chunk.place[input], first = place + chunk.phase * (u32)sizeof(E);
        const bool is_plain = chunk.phase < walk.target.plain_below[input];
        if (is_plain && (walk.target.repeats >> input & 1)) {
            const E element = *image.at<E>(place);
            gather([&](u32) { return element; });
        } else if (is_plain && N * sizeof(E) >= 16) {
            u32 shift = first % 16;
            Vector stored[PARTS + 1];
            UNROLL for (int i = 0; i < PARTS; i++) parts[i] = stored[i] = *image.at<Vector>(first - shift + 16 * i);
            if (!shift) return;
            stored[PARTS] = *image.at<Vector>(first - shift + 16 * PARTS);
            UNROLL for (int i = 0; i < PARTS; i++) parts[i] = join<sizeof(E)>(stored[i], stored[i + 1], shift);
        } else if (walk.target.period.value == 1) {
            gather([&](u32 i) { return *image.at<E>(place + i * walk.target.period_pitch[input]); });
        } else {
            gather([&](u32 i) { return *image.at<E>(place + table_of(input)[chunk.phase + i]); });
        }
    }

    template <class Element> DEVICE void gather(Element element) {
        UNROLL for (int i = 0; i < PARTS; i++) parts[i] = {};
        UNROLL for (int i = 0; i < N; i++) insert<E>(parts[i / per_vector<E>], i % per_vector<E>, element(i));
    }

    DEVICE Vector part(int i) const { return parts[i]; }
};

template <int N> struct Flags : Input<u8, N> {
    DEVICE bool is_set(int i) const { return extract<u8>(this->parts[0], i); }
};

template <class E, int N, int Count> DEVICE void store(const Walk<Count> &, const Chunk<N, Count> &chunk, const Vector *parts) {
    if (chunk.is_whole()) store_parts<E, N>((E *)chunk.address, parts);
    else store_elements<E, N>((E *)chunk.address, 1, chunk, parts);
}

// Once for each block. A barrier follows.
template <int Count> DEVICE void make_lists(const Walk<Count> &walk) {
    walk.target.runs.template make_list<Count - 1>();
    UNROLL for (int input = 0; input < Count - 1; input++) walk.image[input].runs.template make_list<1>(input + 1);
    if (walk.target.period.value == 1 || threadIdx.x >= walk.target.period.value + 16) return;
    Offset<Count - 1> own = walk.target.within.template at<Count - 1>(threadIdx.x);
    UNROLL for (int input = 0; input < Count - 1; input++) table_of(input)[threadIdx.x] = own.place[input];
}

// Runs `body` on this thread's chunks of a brick whose images are full.
template <class Output, int N, int Count, class Body>
DEVICE void for_each_chunk_of(const Walk<Count> &walk, const Corner<Count> &corner, Body body) {
    const Target &target = walk.target;
    const int last = target.runs.bytes.whole / sizeof(Output) - N;
    const Portion portion = target.runs.portion(corner.ends);
    u8 *const first_address = target.runs.address + corner.distance[0];
    u32 origin[Count - 1];
    UNROLL for (int input = 0; input < Count - 1; input++) origin[input] = walk.image[input].origin(corner.distance[input + 1]);
    KEEP_ROLLED for (u32 item = 16 * threadIdx.x; item < 16 * target.runs.items; item += 16 * BRICK_THREADS) {
        u32 into = item;
        Offset<Count - 1> run = target.runs.template take<Count - 1>(into);
        u8 *address = first_address + run.distance;
        int start = portion.start(address) / sizeof(Output), end = portion.end(address) / sizeof(Output);
        int column = start + into / (16 / N) - (portion.start_mask ? 0 : misalignment(address) / sizeof(Output) % N);
        if ((run.missing_at & corner.ends) || column >= end) continue;
        u32 inside = least(greatest(column, 0), last);
        Chunk<N, Count> chunk;
        chunk.address = address + inside * (u32)sizeof(Output);
        chunk.begin = greatest(column, 0) - inside, chunk.end = least(column + N, end) - inside;
        chunk.phase = target.period.take(inside);
        UNROLL for (int input = 0; input < Count - 1; input++) {
            chunk.place[input] = origin[input] + run.place[input] + inside * target.period_pitch[input];
        }
        body(&chunk);
    }
}

template <class Output, int N, int Count, class Body> DEVICE void for_each_chunk(const Walk<Count> &walk, Body body) {
    make_lists(walk);
    walk.grid.template for_each<Count>(blockIdx.x, walk.grid.bricks, gridDim.x, [&](const Corner<Count> &corner) INLINE {
        UNROLL for (int input = 0; input < Count - 1; input++) reloaded(walk).image[input].fill(corner.distance[input + 1], corner.ends);
        await_images();
        for_each_chunk_of<Output, N>(reloaded(walk), corner, body);
    });
}
