// Sums and extremes of columns that lie side by side in memory. A thread takes a vector of neighbouring
// columns, or "strip", and shares a segment of its terms with other "lanes". The last strip of a row
// is moved back to end with it, and so repeats some results of the one before.

constexpr u32 THREADS = 256, N = per_vector<T>, AT_ONCE = 4;

// The nest's operands are x, in bytes, and the results or partials.
struct ColumnsArguments {
    Nest<2> rows;
    const u8 *x;
    Results results;
    Partial *partials;  // null if there is one segment
    i64 term_stride, result_stride;
    u64 columns, row_strips, strips, sets, blocks;
    u32 segment_terms, side_by_side, shifted, padding;
};

template <u32 Count> struct Exactly { static constexpr u32 COUNT = Count; };

template <bool Sums, bool Shifted> DEVICE void fold_strip(const u8 *first, i64 stride, u32 count, bool mirrors, Fold<Sums> *folds) {
    auto take = [&](auto how_many, u32 number) {
        constexpr u32 COUNT = decltype(how_many)::COUNT;
        Loaded<1, Shifted> loaded[COUNT];
        u32 shift[COUNT];
        UNROLL for (u32 k = 0; k < COUNT; k++, first += stride) {
            shift[k] = Shifted ? misalignment(first) : 0;
            loaded[k].load(first - shift[k], shift[k]);
        }
        Number terms[COUNT][N];
        UNROLL for (u32 k = 0; k < COUNT; k++) unpack_numbers<T>(loaded[k].template get<sizeof(T)>(0, shift[k]), terms[k]);
        UNROLL for (u32 k = COUNT - 1; Sums && k > 0; k--) {
            UNROLL for (u32 i = 0; i < N; i++) terms[k - 1][i] = plus(terms[k - 1][i], terms[k][i]);
        }
        UNROLL for (u32 k = 0; k < (Sums ? 1 : COUNT); k++) {
            UNROLL for (u32 i = 0; i < N; i++) folds[i].take(terms[k][i], number + k, mirrors);
        }
    };
    u32 number = 0;
    KEEP_ROLLED for (; number + AT_ONCE <= count; number += AT_ONCE) take(Exactly<AT_ONCE>{}, number);
    KEEP_ROLLED for (; number < count; number++) take(Exactly<1>{}, number);
}

struct Shared {
    Number values[THREADS * N];
    u32 indices[THREADS * N];  // within the segment
    i64 positions[THREADS];
};

template <bool Sums> DEVICE void reduce(const ColumnsArguments &arguments, Shared &shared) {
    const u32 side_by_side = arguments.side_by_side, lanes = THREADS / side_by_side, lane = threadIdx.x / side_by_side;
    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u64 segment = block, first_strip = divide(segment, arguments.sets) * side_by_side;
        u64 start = segment * arguments.segment_terms, row = first_strip + threadIdx.x % side_by_side;
        u32 terms = (u32)least<u64>(arguments.results.terms - start, arguments.segment_terms), used_lanes = least(lanes, terms);
        bool exists = row < arguments.strips && lane < used_lanes;
        u64 column = least(divide(row, arguments.row_strips) * N, arguments.columns - N);
        i64 distance[2] = {(i64)(column * sizeof(T)) + (i64)(start + lane) * arguments.term_stride, (i64)column * arguments.result_stride};
        arguments.rows.advance(row, distance);

        Fold<Sums> folds[N];
        const u8 *first = arguments.x + distance[0];
        u32 count = exists ? (terms - lane + lanes - 1) / lanes : 0;
        if (arguments.shifted) fold_strip<Sums, true>(first, lanes * arguments.term_stride, count, arguments.results.mirrors(), folds);
        else fold_strip<Sums, false>(first, lanes * arguments.term_stride, count, arguments.results.mirrors(), folds);

        __syncthreads();
        shared.positions[threadIdx.x] = distance[1];
        UNROLL for (u32 i = 0; i < N; i++) {
            shared.values[threadIdx.x * N + i] = folds[i].value;
            if (!Sums) shared.indices[threadIdx.x * N + i] = folds[i].index * lanes + lane;
        }
        __syncthreads();
        u32 results = N * (u32)least<u64>(arguments.strips - first_strip, side_by_side);
        KEEP_ROLLED for (u32 result = threadIdx.x; result < results; result += THREADS) {
            Partial total = of_no_terms<Sums>();
            for (u32 place = result; place < used_lanes * side_by_side * N; place += side_by_side * N) {
                total = combine<Sums>(total, Partial{shared.values[place], Sums ? 0 : start + shared.indices[place]});
            }
            i64 position = shared.positions[result / N] + result % N * arguments.result_stride;
            if (arguments.partials) store_global(arguments.partials + (position + segment), total);
            else arguments.results.write(position, total);
        }
    }
}

extern "C" __global__ void RESIDENT(THREADS, sizeof(Number) == 4 ? 4 : 1) reduce_columns(ColumnsArguments arguments) {
    __shared__ Shared shared;
    await_earlier_kernels();
    if (arguments.results.sums()) reduce<true>(arguments, shared);
    else reduce<false>(arguments, shared);
}
