// Kernels that read a tensor of indices in row-major order. Each block notes its first bad index,
// and a second launch reports the first of those.

constexpr u32 THREADS = 256;
constexpr u64 NONE = ~0ull;

// The operands are y, the table and the indices. Strides are in bytes.
struct AlongArguments {
    Indices indices;
    Nest<3> nest;
    u8 *y;
    const u8 *table;
    u64 *first_bad;  // a step of the nest for each block
    i64 table_stride;
    u64 blocks, word_size;
};

DEVICE u64 least_of_block(u64 value) {
    __shared__ u64 of_waves[THREADS / WAVE_SIZE];
    value = wave_reduce(value, [](u64 a, u64 b) { return least(a, b); });
    if (threadIdx.x % WAVE_SIZE == 0) of_waves[threadIdx.x / WAVE_SIZE] = value;
    __syncthreads();
    UNROLL for (u32 wave = 0; wave < THREADS / WAVE_SIZE; wave++) value = least(value, of_waves[wave]);
    return value;
}

// Calls `body(index, address in y, address in the table at index 0)`.
template <class Body> DEVICE void for_each_index(const AlongArguments &arguments, Body body) {
    u64 first_bad = NONE;
    for_each_item(arguments.nest.steps, [&](u64 step) {
        i64 distance[3] = {};
        arguments.nest.advance(step, distance);
        u64 index = arguments.indices.at_byte(distance[2]);
        if (arguments.indices.is_bad(index)) first_bad = least(first_bad, step);
        body(index, arguments.y + distance[0], arguments.table + distance[1]);
    });
    first_bad = least_of_block(first_bad);
    if (threadIdx.x == 0) store_global(arguments.first_bad + blockIdx.x, first_bad);
}

extern "C" __global__ void __launch_bounds__(THREADS) gather_along(AlongArguments arguments) {
    for_each_index(arguments, [&](u64 index, u8 *to, const u8 *from) {
        move_word(arguments.word_size, to, index < arguments.indices.rows ? from + (i64)index * arguments.table_stride : nullptr);
    });
}

// Gives each index as a u32. Those out of range become the table's size, and so are sorted last.
extern "C" __global__ void __launch_bounds__(THREADS) make_keys(AlongArguments arguments) {
    for_each_index(arguments, [&](u64 index, u8 *to, const u8 *) {
        store_global((u32 *)to, (u32)least(index, arguments.indices.rows));
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) report_first_bad(AlongArguments arguments) {
    u64 step = NONE;
    for_each_item(arguments.blocks, [&](u64 block) { step = least(step, load_global(arguments.first_bad + block)); });
    step = least_of_block(step);
    if (threadIdx.x || step == NONE) return;
    i64 distance[3] = {};
    arguments.nest.advance(step, distance);
    arguments.indices.write_report(arguments.indices.at_byte(distance[2]));
}
