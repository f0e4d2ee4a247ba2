// Gather and scatter of rows. Rows are moved as bytes, in the widest word that divides them all.
// A thread takes one word of one row at a time. A "place" is a position in the list of indices.

// Strides are in bytes.
struct IndexedArguments {
    Indices indices;
    u8 *table, *rows;
    u64 *winners;  // for each row of the table that a scatter names, the last place that names it
    i64 table_stride, row_stride;
    u64 count, words_per_row, word_size;
};

// Calls `body(place, index, word of the table, word of the rows)`. The table's word is null where
// the index is out of range.
template <class Body> DEVICE void for_each_word(const IndexedArguments &arguments, Body body) {
    for_each_item(arguments.count * arguments.words_per_row, [&](u64 place) {
        u64 byte = divide(place, arguments.words_per_row) * arguments.word_size;
        u64 index = arguments.indices.at(place);
        u8 *in_table = nullptr;
        if (index < arguments.indices.rows) in_table = arguments.table + (i64)index * arguments.table_stride + byte;
        else if (byte == 0) arguments.indices.report_bad(place);
        body(place, index, in_table, arguments.rows + (i64)place * arguments.row_stride + byte);
    });
}

extern "C" __global__ void __launch_bounds__(256) gather(IndexedArguments arguments) {
    for_each_word(arguments, [&](u64, u64, u8 *in_table, u8 *in_rows) {
        move_word(arguments.word_size, in_rows, in_table);
    });
}

extern "C" __global__ void __launch_bounds__(256) clear_winners(IndexedArguments arguments) {
    for_each_item(arguments.count, [&](u64 place) {
        u64 index = arguments.indices.at(place);
        if (index < arguments.indices.rows) arguments.winners[index] = 0;
    });
}

extern "C" __global__ void __launch_bounds__(256) elect_winners(IndexedArguments arguments) {
    for_each_item(arguments.count, [&](u64 place) {
        u64 index = arguments.indices.at(place);
        if (index < arguments.indices.rows) atomicMax(arguments.winners + index, place);
    });
}

// With few indices there is no table of winners, and each looks at those after it.
DEVICE bool is_last_of_its_index(const IndexedArguments &arguments, u64 place, u64 index) {
    if (arguments.winners) return arguments.winners[index] == place;
    bool last = true;
    for (u64 later = place + 1; later < arguments.count; later++) last &= arguments.indices.at(later) != index;
    return last;
}

extern "C" __global__ void __launch_bounds__(256) scatter(IndexedArguments arguments) {
    for_each_word(arguments, [&](u64 place, u64 index, u8 *in_table, u8 *in_rows) {
        if (in_table && is_last_of_its_index(arguments, place, index)) move_word(arguments.word_size, in_table, in_rows);
    });
}
