// Running sums of rows with any strides. As in reduce.hip, a block takes `rows_per_block` rows, and
// the threads of a row are its "lanes". They take a "tile" of it at a time, EACH neighbouring elements
// each. Long rows are cut into segments. A block publishes its segment's total, waits for those before
// it, and reads the segment again from the cache. Blocks take segments in the order in which they ask
// for them, so none waits for one that has yet to start.

typedef Dtype<DTYPE>::Type T;
typedef NumberOf<T> Number;
// What is carried from tile to tile.
typedef Dtype<is_integer<T> ? 4 : 9>::Type Wide;

constexpr u32 THREADS = 256, N = per_vector<T>, EACH = N < 8 ? 8 : N;

// It starts with all bits set. Each word holds half of the value, and so shows by itself whether it has arrived.
struct Total {
    u64 halves[2];

    DEVICE volatile u64 GLOBAL *words() { return (volatile u64 GLOBAL *)halves; }

    DEVICE void publish(Wide value) {
        words()[0] = (u32)bit_cast<u64>(value);
        words()[1] = bit_cast<u64>(value) >> 32;
    }

    DEVICE Wide await() {
        for (;;) {
            u64 low = words()[0], high = words()[1];
            if (!((low | high) >> 32)) return bit_cast<Wide>(high << 32 | low);
        }
    }
};

// Strides are in bytes.
struct CumsumArguments {
    Nest<2> rows;  // where each starts in x and y
    const u8 *x;
    u8 *y;
    Total *totals;    // [row][segment]
    u64 *last_taken;  // a block's number; it starts at -1
    i64 x_step, y_step;
    u64 width, segments, segment_width, blocks;
    u32 rows_per_block, threads_along_rows;
};

// The sums of a value over the lanes before this one, and over all.
template <class Any> struct Scan { Any before, total; };

// A row's lanes are the threads whose numbers differ only in the bits from `first` up to `end`.
template <class Any> DEVICE Scan<Any> scan_lanes(Any value, u32 first, u32 end, Any *shared) {
    Scan<Any> scan = {empty_sum<Any>(), value};
    UNROLL for (u32 bit = 1; bit < WAVE_SIZE; bit *= 2) {
        if (bit < first || bit >= end) continue;
        Any other = shuffle_xor(scan.total, bit);
        if (threadIdx.x & bit) scan.before = plus(other, scan.before);
        scan.total = plus(scan.total, other);
    }
    first = greatest<u32>(first, WAVE_SIZE);
    if (first >= end) return scan;
    __syncthreads();
    shared[threadIdx.x] = scan.total;
    __syncthreads();
    Any total = empty_sum<Any>();
    for (u32 bits = 0; bits < end; bits += first) {
        u32 other = (threadIdx.x & ~(end - first)) | bits;
        if (other == threadIdx.x) scan.before = plus(total, scan.before);
        total = plus(total, shared[other]);
    }
    return {scan.before, total};
}

DEVICE bool is_vectors(const u8 *first, i64 step, u64 count) { return count == EACH && step == sizeof(T) && (u64)first % 16 == 0; }

DEVICE void load_terms(const u8 *first, i64 step, u32 count, Number *terms) {
    if (is_vectors(first, step, count)) {
        UNROLL for (u32 i = 0; i < EACH; i += N) unpack_numbers<T>(load_global_vector(first + i * sizeof(T)), terms + i);
        return;
    }
    // No load has a condition, so all are under way together.
    T elements[EACH];
    UNROLL for (u32 i = 0; i < EACH; i++) elements[i] = load_global((const T *)(first + least(i, count - 1) * step));
    UNROLL for (u32 i = 0; i < EACH; i++) terms[i] = i < count ? to_number(elements[i]) : empty_sum<Number>();
}

DEVICE void store_sums(u8 *first, i64 step, u32 count, const Number *sums) {
    if (is_vectors(first, step, count)) {
        UNROLL for (u32 i = 0; i < EACH; i += N) store_global_vector(first + i * sizeof(T), pack_numbers<T>(sums + i));
        return;
    }
    UNROLL for (u32 i = 0; i < EACH; i++) {
        if (i < count) store_global((T *)(first + i * step), from_number<T>(sums[i]));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) cumsum(CumsumArguments arguments) {
    __shared__ Number of_tiles[THREADS];
    __shared__ Wide of_segments[THREADS];
    __shared__ u64 taken;
    await_earlier_kernels();
    u32 rows = arguments.rows_per_block, lanes = THREADS / rows, next_lane = arguments.threads_along_rows ? 1 : rows;
    u32 lane = threadIdx.x / next_lane % lanes, row_in_block = arguments.threads_along_rows ? threadIdx.x / lanes : threadIdx.x % rows;

    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u64 row = block;
        if (arguments.segments > 1) {
            __syncthreads();
            if (threadIdx.x == 0) taken = atomicAdd(arguments.last_taken, 1ull) + 1;
            __syncthreads();
            row = taken;
        }
        u64 segment = divide(row, arguments.segments);
        row = row * rows + row_in_block;
        bool exists = row < arguments.rows.steps;
        i64 distance[2] = {};
        arguments.rows.advance(row, distance);
        Total *totals = arguments.totals + row * arguments.segments;
        Wide carried = empty_sum<Wide>();
        u64 start = segment * arguments.segment_width, end = least(start + arguments.segment_width, arguments.width);
        auto count_at = [&](u64 column) { return exists && column < end ? (u32)least<u64>(end - column, EACH) : 0; };
        auto own_sums = [&](u64 column, Number *sums) {
            u32 count = count_at(column);
            UNROLL for (u32 i = 0; i < EACH; i++) sums[i] = empty_sum<Number>();
            if (count) load_terms(arguments.x + distance[0] + (i64)column * arguments.x_step, arguments.x_step, count, sums);
            UNROLL for (u32 i = 1; i < EACH; i++) sums[i] = plus(sums[i - 1], sums[i]);
        };
        Number sums[EACH];
        if (arguments.segments > 1) {
            if (exists && lane == 0 && arguments.x_step == sizeof(T)) {
                prefetch(arguments.x + distance[0] + start * sizeof(T), (u32)least<u64>((end - start) * sizeof(T), 64 << 10));
            }
            for (u64 column = start + lane * EACH; column < end; column += lanes * EACH) {
                own_sums(column, sums);
                carried = plus(carried, (Wide)sums[EACH - 1]);
            }
            carried = scan_lanes(carried, next_lane, next_lane * lanes, of_segments).total;
            if (exists && lane == 0) totals[segment].publish(carried);
            carried = empty_sum<Wide>();
            for (u64 earlier = lane; exists && earlier < segment; earlier += lanes) carried = plus(carried, totals[earlier].await());
            carried = scan_lanes(carried, next_lane, next_lane * lanes, of_segments).total;
        }
        for (u64 tile = start; tile < end; tile += lanes * EACH) {
            u64 column = tile + lane * EACH;
            own_sums(column, sums);
            Scan<Number> scan = scan_lanes(sums[EACH - 1], next_lane, next_lane * lanes, of_tiles);
            Number before = plus((Number)carried, scan.before);
            carried = plus(carried, (Wide)scan.total);
            UNROLL for (u32 i = 0; i < EACH; i++) sums[i] = plus(before, sums[i]);
            store_sums(arguments.y + distance[1] + (i64)column * arguments.y_step, arguments.y_step, count_at(column), sums);
        }
    }
}
