// LayerNorm and RMSNorm, with or without a residual that is added first.
// A group of threads reads a piece of a row into registers, adds up its moments, and writes it.
// rows.hip defines these words.

constexpr bool RESIDUAL = SECOND_INPUT;

struct NormArguments {
    Rows rows;
    Stream x, residual, y, sum;
    const Parameter *weight, *bias;
    Scalar<Real> eps, inverse_width;
    u32 weighted, biased;
    u64 centred;
};

// The parameters of very long rows stay in the L1 cache only if the rows themselves keep out of it.
constexpr bool CROWDED = !RESIDUAL && (SPLIT || VECTORS > 6);
constexpr Reuse ROW_REUSE = CROWDED ? Reuse::NEVER : Reuse::UNKNOWN;
constexpr Reuse PARAMETER_REUSE = CROWDED ? Reuse::SOON : Reuse::UNKNOWN;

template <bool ByWords> struct ParameterLoad { typedef Loaded<PARTS<Parameter>, (EDGES > 0), PARAMETER_REUSE> Type; };
template <> struct ParameterLoad<true> { typedef LoadedWords Type; };

typedef Reader<T, SHIFTED, Loaded<1, SHIFTED, ROW_REUSE>> RowReader;
typedef Reader<Parameter, (EDGES > 0), ParameterLoad<EDGES && sizeof(Parameter) == 2>::Type> ParameterReader;

#if ON_AMD
// A load under a condition is waited for in full, with the stores before it. So the parameters
// of several vectors are loaded together: as many as fit the registers that the row leaves.
constexpr int PARAMETER_REGISTERS = 2 * sizeof(ParameterReader::vectors[0]) / 4;
constexpr int SPARE_REGISTERS = (SPLIT ? 56 : 72) - 4 * VECTORS;
constexpr int PARAMETER_BATCH = SPARE_REGISTERS > PARAMETER_REGISTERS ? SPARE_REGISTERS / PARAMETER_REGISTERS : 1;
#endif

DEVICE Sums group_sums(Sums sums, Exchange<Sums> &exchange) {
    sums = lane_sums(sums, LANES);
    return GROUP ? sums : lane_sums(exchange(sums, Sums{0, 0}), exchange.lanes());
}

// A thread's elements of a piece. Vectors stay packed, which halves the registers of f16 and bf16.
struct Held {
    Vector vectors[VECTORS];
    Real edges[EDGES ? EDGES : 1];

    DEVICE void take(Slot<WIDE> slot, const RowReader &x) { vectors[slot.index] = x.packed(slot); }
    DEVICE void take(Slot<1> slot, const RowReader &x) { x.get(slot, edges + slot.index); }

    DEVICE void round(Slot<WIDE> slot, const Real *values) { vectors[slot.index] = pack<T>(values); }
    DEVICE void round(Slot<1> slot, const Real *values) { edges[slot.index] = widen(narrow<T>(*values)); }

    DEVICE void store(Slot<WIDE> slot, T *start) const { store_global_vector(start + slot.column, vectors[slot.index]); }
    DEVICE void store(Slot<1> slot, T *start) const { write_slot(start, slot, edges + slot.index); }

    DEVICE void get(Slot<WIDE> slot, Real *values) {
        // Or else the compiler keeps what it widened for an earlier pass, and spills.
        if constexpr (sizeof(T) == 2) make_opaque(vectors[slot.index]);
        unpack<T>(vectors[slot.index], values);
    }
    DEVICE void get(Slot<1> slot, Real *values) const { *values = edges[slot.index]; }
};

struct Norm {
    typedef Moments Summary;
    typedef Sums Exchanged;

    const NormArguments &arguments;
    Held held;

    DEVICE Norm(const NormArguments &arguments) : arguments(arguments) {}

    // Gives this thread's sums at scale 1 and pivot 0, where the zeros of absent slots add nothing.
    DEVICE Sums read(const Piece &piece) {
        RowReader x(piece, piece.start<T>(arguments.x));
        RowReader residual(piece, piece.start<T>(arguments.residual));
        auto fetch = [&](auto slot, bool present) {
            x.fetch_if(slot, present);
            if (RESIDUAL) residual.fetch_if(slot, present);
        };
        Sums sums = {0, 0};
        read_piece(piece, fetch, [&](auto slot) {
            Real values[slot.size], added[slot.size];
            x.await(slot);
            held.take(slot, x);
            if constexpr (RESIDUAL) {
                residual.await(slot);
                held.get(slot, values), residual.get(slot, added);
                UNROLL for (int i = 0; i < slot.size; i++) values[i] += added[i];
                // It is the rounded sum that is normalised.
                held.round(slot, values);
            }
            held.get(slot, values);
            add_to(sums, values);
        });
        piece.prefetch_next(arguments.rows, arguments.x);
        if (RESIDUAL) piece.prefetch_next(arguments.rows, arguments.residual);
        return sums;
    }

    DEVICE void write_sum(const Piece &piece) {
        T *sum = piece.start<T>(arguments.sum);
        bool in_step = !SHIFTED || misalignment(sum + piece.head) == 0;
        piece.for_each_slot([&](auto slot) {
            if (slot.size == 1 || in_step) return held.store(slot, sum);
#if ON_AMD
            // Its cards store a vector whole at any address.
            struct Unaligned { T element[WIDE]; };
            store_global((Unaligned *)(sum + slot.column), bit_cast<Unaligned>(held.vectors[slot.index]));
#else
            Real values[slot.size];
            held.get(slot, values);
            UNROLL for (int i = 0; i < slot.size; i++) sum[slot.column + i] = narrow<T>(values[i]);
#endif
        });
    }

    template <int N> DEVICE void deviations(Slot<N> slot, Real scale, Real pivot, Real *values) {
        held.get(slot, values);
        UNROLL for (int i = 0; i < N; i++) values[i] = multiply_add(values[i], scale, -pivot);
    }

    DEVICE Moments measure(const Piece &piece, Exchange<Sums> &exchange) {
        Sums first = read(piece);
        if (RESIDUAL) write_sum(piece);
        if (SPLIT && arguments.rows.stage == FINISH) return {};
        Real inverse_count = SPLIT ? (Real)1 / piece.width : arguments.inverse_width.value;
        return settle(inverse_count, arguments.centred, group_sums(first, exchange), [&](Real scale, Real pivot) {
            Sums sums = {0, 0};
            piece.for_each_slot([&](auto slot) {
                Real values[slot.size];
                deviations(slot, scale, pivot, values);
                add_to(sums, values);
            });
            return group_sums(sums, exchange);
        });
    }

    template <class Segments> DEVICE static Moments merge(const NormArguments &arguments, Segments segments) {
        const Rows &rows = arguments.rows;
        return merge_moments(rows.width, rows.segment_width, rows.segments, arguments.centred, threadIdx.x, segments);
    }

    template <bool Weighted, bool Biased> DEVICE void write_with(const Piece &piece, Moments moments) {
        Real eps = arguments.eps.value * moments.scale * moments.scale;
        Real factor = inverse_root(moments.variance + eps), shift = -moments.mean * factor;
        T *y = piece.start<T>(arguments.y);
        ParameterReader weight(piece, arguments.weight + (Weighted ? piece.first_column : 0));
        ParameterReader bias(piece, arguments.bias + (Biased ? piece.first_column : 0));
        // The edges' parameters come first, so that writing does not wait for each in turn.
        UNROLL for (int k = 0; k < EDGES; k++) {
            if (Weighted) weight.fetch_if(piece.edge(k), piece.has_edge(k));
            if (Biased) bias.fetch_if(piece.edge(k), piece.has_edge(k));
        }
        auto write = [&](auto slot) {
            Real values[slot.size], weights[slot.size], biases[slot.size];
            deviations(slot, moments.scale, moments.pivot, values);
            if (Weighted) weight.get(slot, weights);
            if (Biased) bias.get(slot, biases);
            UNROLL for (int i = 0; i < slot.size; i++) {
                Real normalised = multiply_add(values[i], factor, shift);
                values[i] = multiply_add(normalised, Weighted ? weights[i] : 1, Biased ? biases[i] : (Real)-0.0);
            }
            write_slot<ROW_REUSE>(y, slot, values);
        };
#if ON_AMD
        UNROLL for (int first = 0; first < VECTORS; first += PARAMETER_BATCH) {
            int end = least(first + PARAMETER_BATCH, VECTORS);
            UNROLL for (int k = first; k < end; k++) {
                if (Weighted) weight.fetch_if(piece.vector(k), piece.has_vector(k));
                if (Biased) bias.fetch_if(piece.vector(k), piece.has_vector(k));
            }
            UNROLL for (int k = first; k < end; k++) {
                if (Weighted) weight.await(piece.vector(k));
                if (Biased) bias.await(piece.vector(k));
            }
            UNROLL for (int k = first; k < end; k++) if (piece.has_vector(k)) write(piece.vector(k));
        }
        UNROLL for (int k = 0; k < EDGES; k++) if (piece.has_edge(k)) write(piece.edge(k));
#else
        piece.for_each_slot([&](auto slot) {
            if (Weighted && slot.size > 1) weight.fetch(slot);
            if (Biased && slot.size > 1) bias.fetch(slot);
            write(slot);
        });
#endif
    }

    DEVICE void write(const Piece &piece, Moments moments) {
        if (arguments.weighted && arguments.biased) write_with<true, true>(piece, moments);
        else if (arguments.weighted) write_with<true, false>(piece, moments);
        else if (arguments.biased) write_with<false, true>(piece, moments);
        else write_with<false, false>(piece, moments);
    }
};

#if SPLIT

extern "C" __global__ void RESIDENT(MAX_THREADS, MIN_BLOCKS) segments(NormArguments arguments) {
    run_segments<Norm>(arguments);
}

extern "C" __global__ void __launch_bounds__(WAVE_SIZE) merge_segments(NormArguments arguments) {
    merge_rows<Norm>(arguments);
}

#else

extern "C" __global__ void RESIDENT(MAX_THREADS, MIN_BLOCKS) whole_rows(NormArguments arguments) {
    run_whole_rows<Norm>(arguments);
}

#endif
