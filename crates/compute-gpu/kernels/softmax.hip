// Softmax of scale * x, plus any mask.
// Those sums are the "scores". A group of threads reads a piece of a row into registers, adds up
// its exponentials, and writes it. rows.hip defines these words.

constexpr bool MASKED = SECOND_INPUT;

struct SoftmaxArguments {
    Rows rows;
    Stream x, mask, y;
    Stream query;  // its offset counts the rows above this one in its matrix
    i64 first_visible;  // how many columns a matrix's first row sees
    Scalar<Real> scale;
};

DEVICE void read_scores(const SoftmaxArguments &arguments, const Piece &piece, Real *held) {
    Reader<T, SHIFTED> x(piece, piece.start<T>(arguments.x));
    Reader<Parameter, (EDGES > 0)> mask(piece, piece.start<Parameter>(arguments.mask));
    Real scale = arguments.scale.value;
    auto fetch = [&](auto slot, bool present) {
        x.fetch_if(slot, present);
        if (MASKED) mask.fetch_if(slot, present);
    };
    read_piece(piece, fetch, [&](auto slot) {
        Real *scores = held + slot.first, added[slot.size];
        x.await(slot), x.get(slot, scores);
        if (MASKED) mask.await(slot), mask.get(slot, added);
        UNROLL for (int i = 0; i < slot.size; i++) {
            scores[i] = multiply_add(scores[i], scale, MASKED ? added[i] : 0);
        }
    });
    piece.prefetch_next(arguments.rows, arguments.x);

    if (arguments.first_visible >= (i64)arguments.rows.width) return;
    i64 visible = arguments.first_visible + piece.offset(arguments.query) - (i64)piece.first_column;
    u32 hidden_from = (u32)least<i64>(greatest<i64>(visible, 0), piece.width);
    piece.for_each_slot([&](auto slot) {
        UNROLL for (int i = 0; i < slot.size; i++) {
            if (slot.column + i >= hidden_from) held[slot.first + i] = -infinity();
        }
    });
}

struct Softmax {
    typedef Mass Summary;
    typedef Mass Exchanged;

    const SoftmaxArguments &arguments;
    // Each wave works from its own largest score, so that the block meets only once.
    Real largest;
    Real held[VECTORS * WIDE + EDGES];

    DEVICE Softmax(const SoftmaxArguments &arguments) : arguments(arguments) {}

    DEVICE Mass measure(const Piece &piece, Exchange<Mass> &exchange) {
        read_scores(arguments, piece, held);
        largest = -infinity();
        piece.for_each_slot([&](auto slot) {
            UNROLL for (int i = 0; i < slot.size; i++) largest = larger(largest, held[slot.first + i]);
        });
        largest = wave_largest(largest, LANES);

        Real subtracted = baseline(largest), sum = 0;
        piece.for_each_slot([&](auto slot) {
            Real *values = held + slot.first;
            UNROLL for (int i = 0; i < slot.size; i++) values[i] = exponential(values[i] - subtracted);
            Real part = values[0];
            UNROLL for (int i = 1; i < slot.size; i++) part += values[i];
            sum += part;
        });
        Mass mass = {largest, wave_sum(sum, LANES)};
        if (GROUP) return mass;
        return merge_lanes(exchange(mass, Mass{-infinity(), 0}), exchange.lanes());
    }

    template <class Segments> DEVICE static Mass merge(const SoftmaxArguments &arguments, Segments segments) {
        return merge_masses(arguments.rows.segments, threadIdx.x, segments);
    }

    DEVICE void write(const Piece &piece, Mass row) {
        Real factor = row.sum == 0 ? 0 : exponential(largest - baseline(row.largest)) / row.sum;
        T *y = piece.start<T>(arguments.y);
        piece.for_each_slot([&](auto slot) {
            UNROLL for (int i = 0; i < slot.size; i++) held[slot.first + i] *= factor;
            write_slot(y, slot, held + slot.first);
        });
    }
};

#if SPLIT

extern "C" __global__ void RESIDENT(MAX_THREADS, MIN_BLOCKS) segments(SoftmaxArguments arguments) {
    run_segments<Softmax>(arguments);
}

extern "C" __global__ void __launch_bounds__(WAVE_SIZE) merge_segments(SoftmaxArguments arguments) {
    merge_rows<Softmax>(arguments);
}

#else

extern "C" __global__ void RESIDENT(MAX_THREADS, MIN_BLOCKS) whole_rows(SoftmaxArguments arguments) {
    run_whole_rows<Softmax>(arguments);
}

#endif
