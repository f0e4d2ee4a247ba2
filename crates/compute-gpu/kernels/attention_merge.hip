// Adds up the shares of a row's parts, and writes y. A block takes one row: each thread sums some of
// the parts for four columns, and the first threads then sum those.

constexpr int MOST_THREADS = 256;
constexpr int IN_FLIGHT = 4;

extern "C" __global__ void __launch_bounds__(MOST_THREADS) attention_merge(const Attention op) {
    __shared__ Share sums[MOST_THREADS];
    u32 parts = op.parts.value, across = (op.columns + 3) / 4, down = least(blockDim.x / across, parts);
    u32 first_part = threadIdx.x / across, column = threadIdx.x % across * 4;
    u32 pair = op.first_block + blockIdx.x, row = op.rows.take(pair);
    await_earlier_kernels();

    const Share nothing = {{}, -infinity(), 0, {}};
    Share sum = nothing;
    KEEP_ROLLED for (u32 part = first_part; first_part < down && part < parts; part += IN_FLIGHT * down) {
        Share shares[IN_FLIGHT];
        UNROLL for (u32 i = 0; i < IN_FLIGHT; i++) {
            shares[i] = load_global(share_at(op, pair, row, least(part + i * down, parts - 1), column));
        }
        UNROLL for (u32 i = 0; i < IN_FLIGHT; i++) {
            sum.add(part + i * down < parts ? shares[i] : nothing, op.to_log2);
        }
    }
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (first_part > 0) return;
    _Pragma("unroll 4") for (u32 other = 1; other < down; other++) {
        sum.add(sums[other * across + threadIdx.x], op.to_log2);
    }
    finish(op, pair, row, column, sum);
}
