// Softmax or a norm of rows that lie side by side in both x and y; see across.hip. A *strip* is ROWS
// such rows, which one aligned word cuts across. A block takes some neighbouring strips, and their
// lanes take the columns in turn, straight into registers.
//
// If a strip has several lanes it has ROWS or more. The block's threads then regroup, a few to a row, to put
// that row's parts together.

constexpr u32 N = per_vector<T>, WORDS = ROWS * sizeof(T) / 4;

// The nest's operands are x and y.
struct StripsArguments {
    Function function;
    Nest<2> strips;
    u8 *x, *y;
    i64 x_step, y_step;
    u64 width, sets, blocks, zero;
    u32 strip_bits, lane_bits;  // a block has 2^strip_bits strips, of 2^lane_bits lanes each
};

struct alignas(4 * WORDS) Word {
    u32 part[WORDS];
};

// The exchanges between a block's two groupings. They must take turns, since each has only one barrier.
struct Regrouping {
    u32 strip_bits, member_bits;

    DEVICE u32 members() const { return 1 << member_bits; }
    DEVICE u32 member() const { return threadIdx.x & (members() - 1); }
    DEVICE u32 strip() const { return threadIdx.x >> member_bits & ((1 << strip_bits) - 1); }
    DEVICE u32 row() const { return threadIdx.x >> member_bits >> strip_bits; }  // in that strip

    DEVICE static u8 *memory() {
        extern __shared__ Vector vectors_of_strips[];
        return (u8 *)vectors_of_strips;
    }

    // Takes a lane's part of each row, and gives a member ROWS parts of its row.
    template <class Part> DEVICE void gather(Part (&parts)[ROWS]) const {
        auto at = [&](u32 row, u32 thread) -> Part & {
            u32 place = row * blockDim.x + thread;
            return ((Part *)(memory() + (ROWS * sizeof(Finisher) << strip_bits)))[place + place / 16];
        };
        UNROLL for (u32 i = 0; i < ROWS; i++) at(i, threadIdx.x) = parts[i];
        __syncthreads();
        UNROLL for (u32 i = 0; i < ROWS; i++) parts[i] = at(row(), ((member() + (i << member_bits)) << strip_bits) + strip());
    }

    // Takes what members know of their row, and gives a lane that of each of its rows.
    DEVICE void publish(Finisher own, Finisher (&rows)[ROWS]) const {
        Finisher *all = (Finisher *)memory();
        if (member() == 0) all[threadIdx.x >> member_bits] = own;
        __syncthreads();
        UNROLL for (u32 i = 0; i < ROWS; i++) rows[i] = all[(i << strip_bits) + (threadIdx.x & ((1 << strip_bits) - 1))];
    }
};

// One lane's columns of a strip's segment.
struct Share {
    const StripsArguments &arguments;
    u32 lane, width;
    Vector held[EACH * ROWS / N + (EACH * ROWS % N > 0)] = {};

    DEVICE bool has(u32 i) const { return is_sure(i) || lane + (i << arguments.lane_bits) < width; }

    // A column that is not there reads another, so that no load waits for a branch.
    DEVICE void read(const u8 *address) {
        address += least(lane, width - 1) * arguments.x_step;
        UNROLL for (u32 i = 0; i < EACH; i++) {
            if (i && has(i)) address += arguments.x_step << arguments.lane_bits;
            Word word = load_global((const Word *)address);
            UNROLL for (u32 k = 0; k < WORDS; k++) held[(i * WORDS + k) / 4].word[(i * WORDS + k) % 4] = word.part[k];
        }
    }

    DEVICE Real value(u32 i, u32 row) const {
        Real values[N];
        unpack<T>(held[(i * ROWS + row) / N], values);
        return values[(i * ROWS + row) % N] * (IS_NORM ? 1 : arguments.function.scale_or_eps);
    }

    // Or else the widened elements are kept for the next pass, in twice the registers.
    DEVICE void forget() {
        UNROLL for (u32 i = 0; sizeof(T) == 2 && i < EACH * WORDS; i++) held[i / 4].word[i % 4] ^= (u32)arguments.zero;
    }

    DEVICE void write(u8 *address, u64 first_column, const Finisher (&rows)[ROWS]) {
        forget();
        const Columns weights = arguments.function.weights.from(first_column), biases = arguments.function.biases.from(first_column);
        address += lane * arguments.y_step;
        Real weight[4], bias[4];
        UNROLL for (u32 i = 0; i < EACH; i++, address += arguments.y_step << arguments.lane_bits) {
            // No load can be moved ahead of a store, so those of four columns go together.
            UNROLL for (u32 k = 0; IS_NORM && i % 4 == 0 && k < 4; k++) {
                u32 column = has(i + k) ? lane + ((i + k) << arguments.lane_bits) : 0;
                weight[k] = weights[column], bias[k] = biases[column];
            }
            Real results[N] = {};
            UNROLL for (u32 row = 0; row < ROWS; row++) {
                Real result = rows[row](value(i, row));
                results[row] = IS_NORM ? multiply_add(result, weight[i % 4], bias[i % 4]) : result;
            }
            Vector packed = pack<T>(results);
            Word word;
            UNROLL for (u32 k = 0; k < WORDS; k++) word.part[k] = packed.word[k];
            if (has(i)) store_global((Word *)address, word);
        }
    }

#if IS_NORM
    DEVICE Sums sums(u32 row, Real scale, Real pivot) const {
        Sums sums = {0, 0};
        UNROLL for (u32 i = 0; i < EACH; i++) sums = with_term(sums, has(i) ? multiply_add(value(i, row), scale, -pivot) : 0);
        return sums;
    }

    DEVICE Moments measure_alone(u32 row) {
        auto sums_at = [&](Real scale, Real pivot) INLINE { return forget(), sums(row, scale, pivot); };
        return settle((Real)1 / width, arguments.function.centred, sums(row, 1, 0), sums_at);
    }

    DEVICE Moments measure_together(Regrouping block) {
        auto total = [&](auto sums_of) INLINE {
            Sums parts[ROWS];
            UNROLL for (u32 row = 0; row < ROWS; row++) parts[row] = sums_of(row);
            block.gather(parts);
            UNROLL for (u32 i = 1; i < ROWS; i++) parts[0] = {parts[0].plain + parts[i].plain, parts[0].squares + parts[i].squares};
            return lane_sums(parts[0], block.members());
        };
        auto sums_at = [&](Real scale, Real pivot) INLINE {
            Finisher rows[ROWS];
            block.publish({scale, pivot}, rows);
            forget();
            return total([&](u32 row) INLINE { return sums(row, rows[row].scale, rows[row].pivot); });
        };
        return settle<true>((Real)1 / width, arguments.function.centred, total([&](u32 row) INLINE { return sums(row, 1, 0); }), sums_at);
    }
#else
    DEVICE Mass measure_alone(u32 row) const {
        Real scores[EACH], largest = -infinity(), sum = 0;
        UNROLL for (u32 i = 0; i < EACH; i++) largest = larger(largest, scores[i] = has(i) ? value(i, row) : -infinity());
        UNROLL for (u32 i = 0; i < EACH; i++) sum += exponential(scores[i] - baseline(largest));
        return {largest, sum};
    }

    DEVICE Mass measure_together(Regrouping block) const {
        Mass parts[ROWS], all = {-infinity(), 0};
        UNROLL for (u32 row = 0; row < ROWS; row++) parts[row] = measure_alone(row);
        block.gather(parts);
        UNROLL for (Mass part : parts) all.largest = larger(all.largest, part.largest);
        UNROLL for (Mass part : parts) all.sum += part.sum * exponential(part.largest - baseline(all.largest));
        return merge_lanes(all, block.members());
    }
#endif
};

constexpr u32 MOST_THREADS = STAGE == WHOLE && !ALONE ? 1024 : 256;

extern "C" __global__ void RESIDENT(MOST_THREADS, STAGE == WHOLE ? 0 : 3) strip_rows(StripsArguments arguments) {
    const Function &function = arguments.function;
    const u32 strip_bits = arguments.strip_bits, segment_width = EACH << arguments.lane_bits;
    const Regrouping regrouped = {strip_bits, arguments.lane_bits - ROWS / 2};
    await_earlier_kernels();
    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        // The second reading goes backwards, to start on what is still cached.
        u64 segment = STAGE == WHOLE ? 0 : STAGE == MEASURE ? block : arguments.blocks - 1 - block;
        const u64 first_strip = (STAGE == WHOLE ? block : divide(segment, arguments.sets)) << strip_bits, first_column = segment * segment_width;
        const u64 own = first_strip + (threadIdx.x & ((1 << strip_bits) - 1)), strip = least(own, arguments.strips.steps - 1);
        i64 distance[2] = {(i64)first_column * arguments.x_step, (i64)first_column * arguments.y_step};
        arguments.strips.advance(strip, distance);
        Share share = {reloaded(arguments), ALONE ? 0 : threadIdx.x >> strip_bits, (u32)least<u64>(arguments.width - first_column, segment_width)};
        share.read(arguments.x + distance[0]);

        Finisher rows[ROWS];
        if (STAGE == MEASURE) {
            Summary summary = share.measure_together(regrouped);
            u64 measured = first_strip + regrouped.strip();
            if (regrouped.member() == 0 && measured < arguments.strips.steps) function.keep(measured * ROWS + regrouped.row(), segment, summary);
            __syncthreads();
            continue;
        } else if (STAGE == FINISH) {
            UNROLL for (u32 row = 0; row < ROWS; row++) rows[row] = function.finisher(strip * ROWS + row);
        } else if (ALONE) {
            UNROLL for (u32 row = 0; row < ROWS; row++) rows[row] = Finisher::of(share.measure_alone(row), function.scale_or_eps);
        } else {
            regrouped.publish(Finisher::of(share.measure_together(regrouped), function.scale_or_eps), rows);
        }
        if (own == strip) share.write(arguments.y + distance[1], first_column, rows);
    }
}
