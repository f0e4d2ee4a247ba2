// What elementwise.hip offers, by bricks: for operands that run through memory along different axes, or
// whose rows are short. A chunk is a part of one of the output's runs.
//
// A run may cover several axes. All but the slowest of them make a *period*, and a table for each input,
// at the start of shared memory, says where the elements of a period lie in its image.
//
// Writing part of a 32-byte sector of memory makes the card read the rest. So where runs are not
// aligned, neighbouring bricks overlap by a sector, and share out each run at a sector's boundary.

constexpr int IN_FLIGHT = 1;
constexpr u32 TABLE_ENTRIES = BRICK_THREADS, SECTOR = 32;

struct Target {
    Runs runs;
    Sides within;  // the axes of a run
    Divisor period;
    u32 period_pitch[3];
    u32 in_order;  // a bit for each input whose image has a run's elements side by side
    u32 overlap;   // the bytes of a run that the next brick has too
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

DEVICE u32 *table_of(int input) { return (u32 *)brick_memory() + input * TABLE_ENTRIES; }

template <class E, int N> struct Input {
    static constexpr int PARTS = (N * sizeof(E) + 15) / 16;
    Vector parts[PARTS];

    template <int Count> DEVICE void fetch(const Walk<Count> &walk, const Chunk<N, Count> &chunk, int which) {
        const int input = which - 1;
        const Image &image = walk.image[input];
        const u32 place = chunk.place[input], first = place + chunk.phase * (u32)sizeof(E);
        if (N * sizeof(E) >= 16 && (walk.target.in_order >> input & 1)) {
            u32 shift = first % 16;
            Vector stored[PARTS + 1];
            UNROLL for (int i = 0; i < PARTS; i++) parts[i] = stored[i] = *image.at<Vector>(first - shift + 16 * i);
            if (!shift) return;
            stored[PARTS] = *image.at<Vector>(first - shift + 16 * PARTS);
            UNROLL for (int i = 0; i < PARTS; i++) parts[i] = join<sizeof(E)>(stored[i], stored[i + 1], shift);
        } else if (walk.target.period.value == 1) {
            gather(image, [&](u32 i) { return place + i * walk.target.period_pitch[input]; });
        } else {
            gather(image, [&](u32 i) { return place + table_of(input)[chunk.phase + i]; });
        }
    }

    template <class Place> DEVICE void gather(const Image &image, Place place) {
        UNROLL for (int i = 0; i < PARTS; i++) parts[i] = {};
        UNROLL for (int i = 0; i < N; i++) insert<E>(parts[i / per_vector<E>], i % per_vector<E>, *image.at<E>(place(i)));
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
    UNROLL for (int input = 0; input < Count - 1; input++) walk.image[input].runs.template make_list<1>();
    if (walk.target.period.value == 1) return;
    Offset<Count - 1> own = walk.target.within.template at<Count - 1>(threadIdx.x);
    UNROLL for (int input = 0; input < Count - 1; input++) table_of(input)[threadIdx.x] = own.place[input];
}

// Runs `body` on this thread's chunks of a brick whose images are full.
template <class Output, int N, int Count, int Distances, class Body>
DEVICE void for_each_chunk_of(const Walk<Count> &walk, const Corner<Distances> &corner, Body body) {
    const Target &target = walk.target;
    const int length = target.runs.bytes.at(corner.ends) / sizeof(Output), last = target.runs.bytes.whole / sizeof(Output) - N;
    const u32 start_mask = target.overlap && !(corner.ends >> BRICK_AXES & target.runs.bytes.bit) ? SECTOR - 1 : 0;
    const u32 end_mask = target.overlap && !(corner.ends & target.runs.bytes.bit) ? SECTOR - 1 : 0;
    const u32 own_bytes = length * sizeof(Output) - (end_mask ? target.overlap : 0);
    u8 *const first_address = target.runs.address + corner.distance[0];
    u32 origin[Count - 1];
    UNROLL for (int input = 0; input < Count - 1; input++) origin[input] = walk.image[input].origin(corner.distance[input + 1]);
    KEEP_ROLLED for (u32 item = threadIdx.x; item < target.runs.items; item += BRICK_THREADS) {
        u32 number = item, vector = target.runs.vectors.take(number);
        Offset<Count - 1> run = target.runs.template listed<Count - 1>(number);
        u8 *address = first_address + run.distance;
        u32 low = (u32)(u64)address;
        int start = (-low & start_mask) / sizeof(Output), end = (own_bytes + (-(low + own_bytes) & end_mask)) / sizeof(Output);
        int column = start + N * vector - (start_mask ? 0 : misalignment(address) / sizeof(Output) % N);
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
    await_earlier_kernels();
    for (u32 brick = blockIdx.x; brick < walk.grid.bricks; brick += gridDim.x) {
        __syncthreads();
        Corner<Count> corner = walk.grid.template locate<Count>(brick);
        UNROLL for (int input = 0; input < Count - 1; input++) walk.image[input].fill(corner.distance[input + 1], corner.ends);
        await_images();
        for_each_chunk_of<Output, N>(walk, corner, body);
    }
}
