// What elementwise.hip offers, by bricks: for operands that run through memory along different axes, or
// whose rows are short. A chunk is a part of one of the output's runs.
//
// A run may cover several axes. All but the slowest of them make a *period*, and a table for each input,
// at the start of shared memory, says where the elements of a period lie in its image.

constexpr int IN_FLIGHT = 1;
constexpr u32 TABLE_ENTRIES = BRICK_THREADS;

struct Target {
    Runs runs;
    Sides within;  // the axes of a run
    Divisor period;
    u32 period_pitch[3];
    u32 in_order, padding;  // a bit for each input whose image has a run's elements side by side
};

template <int Count> struct Walk {
    Grid grid;
    Target target;
    Image image[3];
};

template <int N, int Count> struct Chunk {
    u8 *address;
    u32 place[Count - 1], phase;  // where its first element's period starts in each image, and its place in that
    int begin, end;

    DEVICE bool is_whole() const { return begin == 0 && end == N; }
    DEVICE bool has(int i) const { return i >= begin && i < end; }
};

DEVICE u32 *table_of(int input) { return (u32 *)brick_memory() + input * TABLE_ENTRIES; }

template <class E, int N> struct Input {
    static constexpr int PARTS = (N * sizeof(E) + 15) / 16;
    Vector parts[PARTS];

    template <int Count> DEVICE void fetch(const Walk<Count> &walk, const Chunk<N, Count> &chunk, int which) {
        const int input = which - 1;
        const Image &image = walk.image[input];
        const u32 place = chunk.place[input], first = place + chunk.phase * (u32)sizeof(E);
        if (N * sizeof(E) >= 16 && (walk.target.in_order >> input & 1) && first % 16 == 0 && chunk.is_whole()) {
            UNROLL for (int i = 0; i < PARTS; i++) parts[i] = *image.at<Vector>(first + 16 * i);
        } else if (walk.target.period.value == 1) {
            gather(image, [&](u32 i) { return place + i * walk.target.period_pitch[input]; });
        } else {
            gather(image, [&](u32 i) { return place + table_of(input)[chunk.phase + i]; });
        }
    }

    template <class Place> DEVICE void gather(const Image &image, Place place) {
        UNROLL for (int i = 0; i < PARTS; i++) parts[i] = {};
        UNROLL for (int i = 0; i < N; i++) insert<E>(parts[i / per_vector<E>], i % per_vector<E>, *image.near<E>(place(i)));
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

// Once for each block, before it first waits for its images.
template <int Count> DEVICE void fill_tables(const Walk<Count> &walk) {
    if (walk.target.period.value == 1) return;
    u32 place[Count - 1] = {};
    i64 unused = 0;
    walk.target.within.advance(threadIdx.x, 0, unused, place);
    UNROLL for (int input = 0; input < Count - 1; input++) table_of(input)[threadIdx.x] = place[input];
}

// Runs `body` on this thread's chunks of a brick whose images are full.
template <class Output, int N, int Count, int Distances, class Body>
DEVICE void for_each_chunk_of(const Walk<Count> &walk, const Corner<Distances> &corner, Body body) {
    const Target &target = walk.target;
    const int length = target.runs.bytes.at(corner.ends) / sizeof(Output);
    u32 origin[Count - 1];
    UNROLL for (int input = 0; input < Count - 1; input++) origin[input] = walk.image[input].origin(corner.distance[input + 1]);
    KEEP_ROLLED for (u32 item = threadIdx.x; item < target.runs.items(); item += BRICK_THREADS) {
        Chunk<N, Count> chunk;
        UNROLL for (int input = 0; input < Count - 1; input++) chunk.place[input] = origin[input];
        u32 run = item;
        int column = N * target.runs.vectors.take(run);
        i64 distance = corner.distance[0];
        if (!target.runs.sides.advance(run, corner.ends, distance, chunk.place)) continue;
        column -= misalignment(target.runs.address + distance) / sizeof(Output) % N;
        if (column >= length) continue;
        chunk.address = target.runs.address + distance + column * (int)sizeof(Output);
        chunk.begin = greatest(-column, 0), chunk.end = least(length - column, N);
        // The first chunk may start before the run.
        u32 periods = column + N * target.period.value;
        chunk.phase = target.period.take(periods);
        UNROLL for (int input = 0; input < Count - 1; input++) chunk.place[input] += (periods - N) * target.period_pitch[input];
        body(&chunk);
    }
}

template <class Output, int N, int Count, class Body> DEVICE void for_each_chunk(const Walk<Count> &walk, Body body) {
    fill_tables(walk);
    await_earlier_kernels();
    for (u32 brick = blockIdx.x; brick < walk.grid.bricks; brick += gridDim.x) {
        if (brick != blockIdx.x) __syncthreads();
        Corner<Count> corner = walk.grid.template locate<Count>(brick);
        UNROLL for (int input = 0; input < Count - 1; input++) walk.image[input].fill(corner.distance[input + 1], corner.ends);
        await_images();
        for_each_chunk_of<Output, N>(walk, corner, body);
    }
}
