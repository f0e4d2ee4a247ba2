// Sort and top-k, in passes. Each pass cuts a row of `width` entries into segments, and leaves the
// first `keep` of each, in order, side by side. The first pass makes its entries from x, and the last,
// whose row is one segment, writes the results.

// Rows have two axes, the inner first. Strides are in elements.
struct Strided {
    u8 *address;
    i64 step, inner, outer;

    DEVICE i64 offset(u64 inner_row, u64 outer_row) const { return (i64)inner_row * inner + (i64)outer_row * outer; }
};

struct SortArguments {
    Strided x, y, indices;
    const Entry *from;  // null in the first pass
    Entry *to;          // null in the last
    u64 rows, inner_rows, blocks;
    u64 flip, least_nan;  // as core's `SortKeys`
    u32 width, segment, segments, keep, kept_width, index_size;
};

// One row's entries on their way through a pass.
struct Row {
    const SortArguments &arguments;
    u64 number, inner, outer;

    DEVICE Row(const SortArguments &arguments, u64 number) : arguments(arguments), number(number), outer(number) {
        inner = divide(outer, arguments.inner_rows);
    }

    DEVICE Element element(u32 index) const {
        const Strided &x = arguments.x;
        return load_global((const Element *)x.address + x.offset(inner, outer) + index * x.step);
    }

    DEVICE Entry entry_of(Element bits, u32 index) const {
        constexpr Key SIGN = (Key)1 << (8 * SIZE - 1);
        Key magnitude = bits & (SIGN - 1), least_nan = (Key)arguments.least_nan;
        bool is_below_zero = (bits & SIGN) && magnitude < least_nan;
        Key of_float = is_below_zero ? SIGN - magnitude : SIGN | least(magnitude, least_nan);
        return {index, (least_nan ? of_float : bits) ^ (Key)arguments.flip};
    }

    DEVICE Entry earlier(u32 place) const { return load_global(arguments.from + (number * arguments.width + place)); }

    // Those at `first` and every `gap` after it, as far as they lie before `end`, which is not 0.
    // No load has a condition, so all are under way together.
    DEVICE void read(u32 first, u32 gap, u32 end, Entry *held) const {
        if (arguments.from) {
            UNROLL for (u32 i = 0; i < EACH; i++) held[i] = earlier(least(first + i * gap, end - 1));
        } else {
            Element bits[EACH];
            UNROLL for (u32 i = 0; i < EACH; i++) bits[i] = element(least(first + i * gap, end - 1));
            UNROLL for (u32 i = 0; i < EACH; i++) held[i] = entry_of(bits[i], first + i * gap);
        }
        UNROLL for (u32 i = 0; i < EACH; i++) held[i] = choose(first + i * gap < end, held[i], no_entry());
    }

    // Writes the entries at `first` and every `gap` after it, up to `end`. `sorted` gives each.
    template <class Sorted> DEVICE void write(u32 segment, u32 first, u32 gap, u32 end, Sorted sorted) const {
        if (first >= end) return;
        Entry held[EACH];
        UNROLL for (u32 i = 0; i < EACH; i++) held[i] = sorted(least(first + i * gap, end - 1));
        if (arguments.to) {
            Entry *to = arguments.to + (number * arguments.kept_width + segment * arguments.keep);
            UNROLL for (u32 i = 0; i < EACH; i++) {
                if (first + i * gap < end) store_global(to + (first + i * gap), held[i]);
            }
            return;
        }
        // A key has lost the sign of a zero and the bits of a NaN, so the values are read again.
        Element bits[EACH];
        UNROLL for (u32 i = 0; i < EACH; i++) bits[i] = element((u32)held[i].index);
        const Strided &y = arguments.y, &indices = arguments.indices;
        UNROLL for (u32 i = 0; i < EACH; i++) {
            u32 place = first + i * gap, index = (u32)held[i].index;
            if (place >= end) continue;
            store_global((Element *)y.address + y.offset(inner, outer) + place * y.step, bits[i]);
            i64 at = indices.offset(inner, outer) + place * indices.step;
            if (arguments.index_size == 8) store_global((u64 *)indices.address + at, (u64)index);
            else store_global((u32 *)indices.address + at, index);
        }
    }
};

// Segments of a power of two up to a tile. Short rows share one.
extern "C" __global__ void __launch_bounds__(THREADS) sort_tiles(SortArguments arguments) {
    Tile &tile = shared_tile();
    await_earlier_kernels();
    u32 run = arguments.segment, lanes = run / EACH, lane = threadIdx.x & (lanes - 1);
    u32 own = (threadIdx.x - lane) * EACH;
    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u64 number = block * (TILE / run) + own / run;
        u32 segment = (u32)divide(number, arguments.segments), start = segment * run;
        Row row(arguments, least(number, arguments.rows - 1));
        Entry held[EACH];
        row.read(start + lane, lanes, arguments.width, held);
        UNROLL for (u32 i = 0; i < EACH; i++) tile[own + lane + i * lanes] = held[i];
        __syncthreads();
        sort_runs(tile, TILE, run);
        u32 count = number < arguments.rows ? least(arguments.keep, arguments.width - start) : 0;
        row.write(segment, lane, lanes, count, [&](u32 place) { return tile[own + place]; });
        __syncthreads();
    }
}

// Segments of two sorted runs. A block finds where its tile of the result starts in each.
extern "C" __global__ void __launch_bounds__(THREADS) merge_pairs(SortArguments arguments) {
    Tile &tile = shared_tile();
    await_earlier_kernels();
    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u64 number = block;
        u32 done = (u32)divide(number, (arguments.keep + TILE - 1) / TILE) * TILE;
        u32 segment = (u32)divide(number, arguments.segments), a = segment * arguments.segment;
        u32 both = least(arguments.segment, arguments.width - a);
        u32 in_a = least(arguments.segment / 2, both), b = a + in_a, in_b = both - in_a;
        if (done >= both) continue;
        Row row(arguments, number);

        u32 low = done - least(done, in_b), high = least(done, in_a);
        while (low < high) {
            u32 middle = low + (high - low) / 2;
            if (precedes(row.earlier(a + middle), row.earlier(b + done - 1 - middle))) low = middle + 1;
            else high = middle;
        }
        // The lesser of one run and the other reversed are the first of both, rising and then falling.
        Entry rising[EACH], falling[EACH];
        row.read(a + low + threadIdx.x, THREADS, b, rising);
        row.read(b + (done - low) + (TILE - 1 - threadIdx.x), -THREADS, a + both, falling);
        UNROLL for (u32 i = 0; i < EACH; i++) {
            tile[threadIdx.x + i * THREADS] = choose(precedes(rising[i], falling[i]), rising[i], falling[i]);
        }
        __syncthreads();
        merge_runs(tile, TILE, TILE, 0);
        u32 end = least(least(arguments.keep, both), done + TILE);
        row.write(segment, done + threadIdx.x, THREADS, end, [&](u32 place) { return tile[place - done]; });
        __syncthreads();
    }
}

constexpr u32 GROUP = 32, GROUPS = THREADS / GROUP;

// An entry with `keep` or more at or before it, and seldom many more: the last of those that each
// group of threads needs for its share, among each thread's `best`.
DEVICE Entry first_limit(Entry best, u32 keep) {
    __shared__ Entry bests[THREADS], limits[GROUPS];
    u32 group = threadIdx.x / GROUP, rank = 0;
    bests[threadIdx.x] = best;
    if (threadIdx.x % GROUP == 0) limits[group] = no_entry();
    __syncthreads();
    _Pragma("unroll 8") for (u32 i = 0; i < GROUP; i++) rank += precedes(bests[group * GROUP + i], best);
    if (rank == (keep - 1) / GROUPS && is_real(best)) limits[group] = best;
    __syncthreads();
    Entry limit = limits[0];
    UNROLL for (u32 i = 1; i < GROUPS; i++) limit = choose(precedes(limit, limits[i]), limits[i], limit);
    return limit;
}

// Sorts the first `count` entries, however many they are.
DEVICE void sort_candidates(Tile &tile, u32 count) {
    u32 padded = count <= EACH ? EACH : 2u << (31 - __clz(count - 1));
    for (u32 place = count + threadIdx.x; place < padded; place += THREADS) tile[place] = no_entry();
    __syncthreads();
    sort_runs(tile, padded, padded);
}

// Segments of any length, of which no more than THREADS are kept. Only the entries that pass a limit
// become candidates, and sorting those now and then tightens it.
extern "C" __global__ void __launch_bounds__(THREADS) select_first(SortArguments arguments) {
    Tile &tile = shared_tile();
    __shared__ u32 offered;
    await_earlier_kernels();
    const u32 keep = arguments.keep;
    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u64 number = block;
        u32 segment = (u32)divide(number, arguments.segments), start = segment * arguments.segment;
        u32 end = start + least(arguments.segment, arguments.width - start);
        Row row(arguments, number);
        Entry held[EACH], limit = no_entry();
        if (threadIdx.x == 0) offered = 0;
        for (u32 first = start; first < end; first += TILE) {
            row.read(first + threadIdx.x, THREADS, end, held);
            if (first == start) {
                Entry best = held[0];
                UNROLL for (u32 i = 1; i < EACH; i++) best = choose(precedes(held[i], best), held[i], best);
                limit = first_limit(best, keep);
            }
            // An entry that finds the tile full waits until it has been thinned out.
            for (bool overflowed = true; overflowed;) {
                UNROLL for (u32 i = 0; i < EACH; i++) {
                    if (!is_real(held[i]) || precedes(limit, held[i])) continue;
                    u32 place = atomicAdd(&offered, 1u);
                    if (place < TILE) tile[place] = held[i], held[i] = no_entry();
                }
                __syncthreads();
                u32 count = offered;
                overflowed = count > TILE;
                __syncthreads();
                if (count < 4 * greatest(keep, GROUP) && end - first > TILE) break;
                if (threadIdx.x == 0) offered = least(count, keep);
                sort_candidates(tile, least(count, TILE));
                if (count >= keep) limit = tile[keep - 1];
            }
        }
        row.write(segment, threadIdx.x, THREADS, least(keep, end - start), [&](u32 place) { return tile[place]; });
        __syncthreads();
    }
}
