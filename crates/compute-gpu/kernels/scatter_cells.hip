// Scatter-add of floats into a short axis. A "fibre" is the elements along the axis, and a "cell" one
// place of one fibre of y. A block holds a range of places of a few fibres in shared memory, and takes
// a segment of their terms, in rounds.
//
// Sums of integers do not depend on their order. So a round finds each cell's largest term, and adds
// the terms as fixed-point numbers that reach 37 bits below it, in two words.

typedef Dtype<DTYPE>::Type T;

constexpr u32 EACH = 8;
// A round's THREADS * EACH terms cannot overflow a word.
constexpr int HIGH_BITS = 18, LOW_BITS = 19;

// The operands of the nest are x, y and the indices, in row-major order. Strides are in bytes.
struct CellsArguments {
    Indices indices;
    Nest<3> fibres;
    const u8 *x;
    u8 *y;
    float *partial;  // [segment][table][cell], where a "table" is a block's cells
    u64 *first_bad;
    i64 x_stride, y_stride, index_stride;
    u64 tables, blocks;
    u64 inner_fibres;  // those that follow the axis in row-major order
    u32 slots, segments, segment_slots;
    u32 range, ranges, table_fibres;
    u32 threads_along_fibres, padding;

    DEVICE u32 cells() const { return range * table_fibres; }
    // Neighbouring threads mostly have cells in different banks.
    DEVICE u32 cell(u32 fibre, u32 place) const { return threads_along_fibres ? fibre * range + place : place * table_fibres + fibre; }
};

// One fibre of a table.
struct Fibre {
    u64 number;
    u32 first_place;
    bool exists;
    i64 distance[3];

    DEVICE Fibre(const CellsArguments &arguments, u64 table, u32 own) : distance{} {
        first_place = (u32)divide(table, arguments.ranges) * arguments.range;
        number = table * arguments.table_fibres + own;
        exists = number < arguments.fibres.steps;
        arguments.fibres.advance(least(number, arguments.fibres.steps - 1), distance);
    }

    // A place with no term keeps its bits.
    DEVICE void add(const CellsArguments &arguments, u32 place, float sum) const {
        if (!exists || first_place + place >= arguments.indices.rows || __float_as_uint(sum) == 0x80000000u) return;
        T *y = (T *)(arguments.y + distance[1] + (first_place + place) * arguments.y_stride);
        store_global(y, narrow<T>(widen(load_global(y)) + sum));
    }
};

// Beside a term that is not finite, the words count those that may be +inf and -inf.
struct Cells {
    u32 *largest;
    i32 *high, *low;
    float *sums;

    DEVICE Cells(u32 *shared, u32 count) : largest(shared), high((i32 *)shared + count), low(high + count), sums((float *)low + count) {}

    DEVICE void clear(u32 cell) const { largest[cell] = 0, high[cell] = 0, low[cell] = 0; }
    DEVICE static int shift(u32 largest) { return 126 + HIGH_BITS - (int)(largest >> 23); }

    DEVICE void add(u32 cell, float term) const {
        bool is_finite = largest[cell] < 0x7f800000u;
        float scaled = is_finite ? ldexpf(term, shift(largest[cell])) : 0, whole = rintf(scaled);
        i32 rest = (i32)rintf((scaled - whole) * (1 << LOW_BITS));
        atomicAdd(high + cell, is_finite ? (i32)whole : (i32) !(term < infinity()));
        atomicAdd(low + cell, is_finite ? rest : (i32) !(term > -infinity()));
    }

    DEVICE void end_round(u32 cell) const {
        if (!largest[cell]) return;
        float sum = ldexpf((float)((i64)high[cell] * (1 << LOW_BITS) + low[cell]), -shift(largest[cell]) - LOW_BITS);
        if (largest[cell] >= 0x7f800000u) sum = (high[cell] ? infinity() : 0) - (low[cell] ? infinity() : 0);
        sums[cell] += sum;
        clear(cell);
    }
};

extern "C" __global__ void RESIDENT(THREADS, 4) add_to_cells(CellsArguments arguments) {
    extern __shared__ u32 shared[];
    const Cells cells(shared, arguments.cells());
    const u32 lanes = THREADS / arguments.table_fibres, NO_CELL = ~0u;
    const u32 lane = arguments.threads_along_fibres ? threadIdx.x % lanes : threadIdx.x / arguments.table_fibres;
    const u32 own = arguments.threads_along_fibres ? threadIdx.x / lanes : threadIdx.x % arguments.table_fibres;
    auto for_own_cells = [&](auto visit) {
        for (u32 place = lane; place < arguments.range; place += lanes) visit(place, arguments.cell(own, place));
    };
    u64 first_bad = NONE;
    await_earlier_kernels();

    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u64 segment = block, table = divide(segment, arguments.tables);
        const Fibre fibre(arguments, table, own);
        for_own_cells([&](u32, u32 cell) { cells.clear(cell), cells.sums[cell] = -0.0f; });
        u32 start = (u32)segment * arguments.segment_slots, end = start + least(arguments.segment_slots, arguments.slots - start);
        u32 bad_slot = NO_CELL;
        for (u32 first = start + lane; first - lane < end; first += lanes * EACH) {
            // No load has a condition, so all are under way together.
            auto slot = [&](u32 i) { return least(first + i * lanes, end - 1); };
            T terms[EACH];
            u32 to[EACH];
            UNROLL for (u32 i = 0; i < EACH; i++) terms[i] = load_global((const T *)(arguments.x + fibre.distance[0] + slot(i) * arguments.x_stride));
            arguments.indices.read_each<EACH>([&](u32 i) { return fibre.distance[2] + slot(i) * arguments.index_stride; }, [&](u32 i, u64 index) {
                if (arguments.indices.is_bad(index)) bad_slot = least(bad_slot, slot(i));
                u32 place = (u32)index - fibre.first_place;
                bool counts = fibre.exists & (first + i * lanes < end) & (index < arguments.indices.rows) & (place < arguments.range);
                to[i] = counts ? arguments.cell(own, place) : NO_CELL;
            });
            __syncthreads();
            UNROLL for (u32 i = 0; i < EACH; i++) {
                if (to[i] != NO_CELL) atomicMax(cells.largest + to[i], __float_as_uint(widen(terms[i])) & 0x7fffffffu);
            }
            __syncthreads();
            UNROLL for (u32 i = 0; i < EACH; i++) {
                if (to[i] != NO_CELL) cells.add(to[i], widen(terms[i]));
            }
            __syncthreads();
            for_own_cells([&](u32, u32 cell) { cells.end_round(cell); });
        }
        for_own_cells([&](u32 place, u32 cell) {
            if (arguments.segments == 1) fibre.add(arguments, place, cells.sums[cell]);
            else store_global(arguments.partial + (block * arguments.cells() + cell), cells.sums[cell]);
        });
        if (bad_slot == NO_CELL || !fibre.exists) continue;
        u64 outer = fibre.number, inner = divide(outer, arguments.inner_fibres);
        first_bad = least(first_bad, (outer * arguments.slots + bad_slot) * arguments.inner_fibres + inner);
    }
    note_first_bad(arguments.first_bad, first_bad);
}

// Adds the segments' sums to y. SHARERS threads take each cell.
extern "C" __global__ void __launch_bounds__(THREADS) add_segments(CellsArguments arguments) {
    constexpr u32 SHARERS = 32;
    const u64 all = arguments.tables * arguments.cells();
    for_each_item((all * SHARERS + THREADS - 1) / THREADS * THREADS, [&](u64 item) {
        u64 table = item / SHARERS;
        float sum = -0.0f;
        _Pragma("unroll 4") for (u32 segment = item % SHARERS; segment < (table < all ? arguments.segments : 0); segment += SHARERS) {
            sum += load_global(arguments.partial + (segment * all + table));
        }
        sum = wave_sum(sum, SHARERS);
        if (item % SHARERS || table >= all) return;
        u32 cell = (u32)divide(table, arguments.cells());
        u32 own = arguments.threads_along_fibres ? cell / arguments.range : cell % arguments.table_fibres;
        Fibre(arguments, table, own).add(arguments, arguments.threads_along_fibres ? cell % arguments.range : cell / arguments.table_fibres, sum);
    });
}
