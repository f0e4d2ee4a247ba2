// Kernels that read a tensor of indices in row-major order.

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
    note_first_bad(arguments.first_bad, first_bad);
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
