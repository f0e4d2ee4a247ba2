// Each block of a kernel notes its first bad index, as its place in row-major order. A second launch,
// `report_first_bad`, reports the first of those.

constexpr u32 THREADS = 256;
constexpr u64 NONE = ~0ull;

DEVICE u64 least_of_block(u64 value) {
    __shared__ u64 of_waves[THREADS / WAVE_SIZE];
    value = wave_reduce(value, [](u64 a, u64 b) { return least(a, b); });
    if (threadIdx.x % WAVE_SIZE == 0) of_waves[threadIdx.x / WAVE_SIZE] = value;
    __syncthreads();
    UNROLL for (u32 wave = 0; wave < THREADS / WAVE_SIZE; wave++) value = least(value, of_waves[wave]);
    return value;
}

DEVICE void note_first_bad(u64 *of_blocks, u64 own) {
    own = least_of_block(own);
    if (threadIdx.x == 0) store_global(of_blocks + blockIdx.x, own);
}
