// One row or a few, of any dtype, times quantised weights, with f32 multiply-adds.
//
// A thread keeps 32 values of each of ROWS rows of a in its registers, and so takes the same piece
// of line after line. A *group* of threads spans a part of k, and takes LINES lines of each stage.
// The threads' sums meet in shared memory, where *teams* of lanes add them up a stage later.

constexpr int MOST_THREADS = 512;
constexpr int PASSES = LINES * Format::BYTES / Format::PIECES / 16 + 1;
// Whether ZERO is taken out of a sum, like a shift. Q8_0's is not in its bytes, and would add to the error.
constexpr bool FACTORS = Format::ZERO < 128;

struct Rows {
    Product product;
    Stretches stretches;
    u32 group_threads, groups, team_lanes;
    // The blocks for each part of k. Those across take stages in turn.
    u32 down;
    u64 across;
};

struct Activations {
    float values[ROWS][PIECE];
    float totals[ROWS][2];  // Of each half, for the shifts.

    // Rows past the last repeat it.
    DEVICE Activations(const Product &product, i64 top, i64 first_k) : totals{} {
        constexpr int PER_VECTOR = per_vector<Element>;
        UNROLL for (int row = 0; row < ROWS; row++) {
            const Element *from = element_at<Element>(product.a, 0, least(top + row, product.m - 1), 0);
            UNROLL for (int i = 0; i < PIECE; i += PER_VECTOR) {
                unpack<Element>(load_global_vector(from + first_k + i), values[row] + i);
            }
            UNROLL for (int i = 0; i < PIECE; i++) totals[row][i / 16] += values[row][i];
        }
    }

    DEVICE float times(const Piece &piece, int row) const {
        float sum = 0;
        UNROLL for (int half = 0; half < 2; half++) {
            float codes = 0;
            UNROLL for (int i = 16 * half; i < 16 * half + 16; i++) {
                codes = fmaf(FACTORS ? small_code(piece.codes, i) : level(piece.codes, i), values[row][i], codes);
            }
            Scale own = piece.halves[half];
            if (Format::SHIFTS) sum = fmaf(own.scale * CODE_UNIT, codes, fmaf(own.shift, totals[row][half], sum));
            else if (FACTORS) sum = fmaf(own.scale, fmaf(codes, CODE_UNIT, -Format::ZERO * totals[row][half]), sum);
            else sum = fmaf(own.scale, codes, sum);
        }
        return sum;
    }
};

// Adds up a stage's sums, which lie as [line, row, piece], and writes them out.
DEVICE void deliver(const Rows &job, const float *sums, u32 pieces, i64 part, i64 top, i64 left) {
    const Product &product = job.product;
    u32 team_bits = __ffs(job.team_lanes) - 1, member = threadIdx.x & (job.team_lanes - 1);
    u32 results = count_before(product.n, left, job.groups * LINES) * ROWS;
    u32 of_wave = threadIdx.x / WAVE_SIZE * WAVE_SIZE >> team_bits;
    KEEP_ROLLED for (; of_wave < results; of_wave += blockDim.x >> team_bits) {
        u32 result = of_wave + (lane() >> team_bits);
        i64 row = top + result % ROWS, column = left + result / ROWS;
        bool is_present = result < results && row < product.m;
        Bias bias = {};
        if (is_present && product.bias.address) bias = load_bias(product, 0, column);
        const float *own = sums + result * job.group_threads;
        float sum = 0;
        _Pragma("unroll 4") for (u32 i = is_present ? member : pieces; i < pieces; i += job.team_lanes) sum += own[i];
        sum = wave_sum(sum, job.team_lanes);
        if (!is_present || member) continue;
        if (product.sums) store_global(sums_at(product, part, 0, row, column), sum);
        else store_global(element_at<Output>(product.y, 0, row, column), narrow<Output>(sum + bias.value()));
    }
}

extern "C" __global__ void RESIDENT(MOST_THREADS, 1) quantized_rows(const Rows job) {
    extern __shared__ Vector shared[];
    const Product &product = job.product;
    u32 stage_bytes = job.stretches.stage_bytes, lines = job.groups * LINES;
    u8 *ring = (u8 *)shared;
    float *sums = (float *)(ring + STAGES * stage_bytes);

    u64 part = product.first_tile + blockIdx.x;
    i64 top = ROWS * take_digit(part, job.down), left = lines * take_digit(part, job.across);
    i64 first_k = part * product.part_depth, step = lines * job.across;
    u32 pieces = count_before(product.k, first_k, (int)product.part_depth) / PIECE;
    u32 group = threadIdx.x / job.group_threads, piece = threadIdx.x % job.group_threads;
    bool multiplies = group < job.groups && piece < pieces;

    BlockFeed<PASSES> feed(job.stretches, lines, product.b.column_stride, blockDim.x);
    u64 first = (u64)element_at<u8>(product.b, bytes_of(first_k), 0, left);
    u64 step_bytes = step * product.b.column_stride;
    KEEP_ROLLED for (u32 i = 0; i < job.stretches.prefetched; i++) feed.prefetch(first + i * step_bytes);
    await_earlier_kernels();

    UNROLL for (int stage = 0; stage < STAGES_AHEAD; stage++) {
        feed.start(ring + stage * stage_bytes, first + stage * step_bytes);
        close_round();
    }
    Activations activations(product, top, first_k + (multiplies ? piece * PIECE : 0));
    u32 full = 0, filling = (STAGES - 1) * stage_bytes;
    u32 writing = 0, reading = LINES * ROWS * blockDim.x;
    KEEP_ROLLED for (bool has_sums = false;; has_sums = true) {
        if (STAGES == 1) __syncthreads();
        feed.land(ring + full);
        await_transfers<STAGES_AHEAD - 1>();
        __syncthreads();
        feed.start(ring + filling, first + STAGES_AHEAD * step_bytes);
        close_round();
        if (has_sums) deliver(job, sums + reading, pieces, part, top, left - step);
        if (left >= product.n) break;
        if (multiplies) {
            float own[LINES][ROWS];
            UNROLL for (int i = 0; i < LINES; i++) {
                Piece weights = feed.piece(ring + full, first, group * LINES + i, piece);
                UNROLL for (int row = 0; row < ROWS; row++) own[i][row] = activations.times(weights, row);
            }
            float *to = sums + writing + group * LINES * ROWS * job.group_threads + piece;
            UNROLL for (int i = 0; i < LINES * ROWS; i++) to[i * job.group_threads] = own[i / ROWS][i % ROWS];
        }
        left += step, first += step_bytes;
        filling = full;
        full = full == (STAGES - 1) * stage_bytes ? 0 : full + stage_bytes;
        u32 written = writing;
        writing = reading, reading = written;
    }
}
