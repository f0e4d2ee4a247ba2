// Scatter without atomics. A "list" is the indices along the axis, and its "columns" are the
// elements that share it. Each list comes sorted, so the terms for one place are a "run" of its
// "slots", in their first order. One thread for each column of a run writes the result.
//
// A "span" of level n is RADIX^n aligned slots. Those that lie inside a run are added up first, level
// by level, so that no thread has many terms however long a run is.

typedef Dtype<DTYPE>::Type T;
typedef NumberOf<T> Number;

constexpr u32 RADIX_BITS = 5, RADIX = 1 << RADIX_BITS, MAX_LEVELS = 7;

// The operands of the nests are x and y. Strides are in bytes.
struct ScatterArguments {
    Nest<2> lists, columns;
    const u8 *x;
    u8 *y;
    const u32 *keys, *positions;  // [list][slot]: the place in y, and that in x
    Number *sums[MAX_LEVELS];     // [list][span][column], from level 1 up
    i64 x_stride, y_stride;
    u32 slots, places, word_size;
    u32 level;  // the one to add up, or else the highest that was
};

// A word of columns of one list.
struct Fibre {
    const ScatterArguments &arguments;
    u64 list, word;
    u32 span;

    // From the number of a thread, when there is one for each span of a level.
    DEVICE Fibre(const ScatterArguments &arguments, u64 item, u32 level) : arguments(arguments), list(item) {
        word = divide(list, arguments.columns.steps);
        span = (u32)divide(list, arguments.slots >> RADIX_BITS * level);
    }

    DEVICE u32 key(u32 slot) const { return load_global(arguments.keys + (list * arguments.slots + slot)); }

    DEVICE void locate(i64 (&distance)[2]) const {
        arguments.lists.advance(list, distance);
        arguments.columns.advance(word, distance);
    }

    DEVICE const u8 *term(i64 distance, u32 slot) const {
        u32 position = load_global(arguments.positions + (list * arguments.slots + slot));
        return arguments.x + distance + position * arguments.x_stride;
    }

    template <int N> DEVICE Number *sum(u32 level, u32 slot) const {
        u32 bits = RADIX_BITS * level;
        return arguments.sums[level - 1] + ((list * (arguments.slots >> bits) + (slot >> bits)) * arguments.columns.steps + word) * N;
    }
};

template <class Body> DEVICE void for_each_span(const ScatterArguments &arguments, u32 level, Body body) {
    u64 items = arguments.lists.steps * (arguments.slots >> RADIX_BITS * level) * arguments.columns.steps;
    for_each_item(items, [&](u64 item) { body(Fibre(arguments, item, level)); });
}

extern "C" __global__ void __launch_bounds__(256) write_last_of_runs(ScatterArguments arguments) {
    for_each_span(arguments, 0, [&](const Fibre &fibre) {
        u32 slot = fibre.span, key = fibre.key(slot);
        if (key == arguments.places || (slot + 1 < arguments.slots && fibre.key(slot + 1) == key)) return;
        i64 distance[2] = {};
        fibre.locate(distance);
        move_word(arguments.word_size, arguments.y + distance[1] + key * arguments.y_stride, fibre.term(distance[0], slot));
    });
}

// The sums of N neighbouring columns.
template <int N> struct Sums {
    Number of[N];

    DEVICE Sums() {
        UNROLL for (int i = 0; i < N; i++) of[i] = empty_sum<Number>();
    }

    DEVICE void add_elements(const u8 *address) {
        Number terms[N];
        if constexpr (N == 1) terms[0] = to_number(load_global((const T *)address));
        else unpack_numbers<T>(load_global_vector(address), terms);
        UNROLL for (int i = 0; i < N; i++) of[i] = plus(of[i], terms[i]);
    }

    DEVICE void add_span(const Fibre &fibre, i64 distance, u32 level, u32 slot) {
        if (level == 0) return add_elements(fibre.term(distance, slot));
        const Number *terms = fibre.sum<N>(level, slot);
        UNROLL for (int i = 0; i < N; i++) of[i] = plus(of[i], load_global(terms + i));
    }
};

template <int N> DEVICE void add_spans_of(const ScatterArguments &arguments) {
    const u32 level = arguments.level, part = 1u << RADIX_BITS * (level - 1);
    for_each_span(arguments, level, [&](const Fibre &fibre) {
        u32 first = fibre.span * RADIX * part;
        if (fibre.key(first) != fibre.key(first + RADIX * part - 1)) return;
        i64 distance[2] = {};
        fibre.locate(distance);
        Sums<N> sums;
        _Pragma("unroll 4") for (u32 k = 0; k < RADIX; k++) sums.add_span(fibre, distance[0], level - 1, first + k * part);
        UNROLL for (int i = 0; i < N; i++) store_global(fibre.sum<N>(level, first) + i, sums.of[i]);
    });
}

template <int N> DEVICE void add_runs_of(const ScatterArguments &arguments) {
    for_each_span(arguments, 0, [&](const Fibre &fibre) {
        u32 slot = fibre.span, key = fibre.key(slot);
        if (key == arguments.places || (slot > 0 && fibre.key(slot - 1) == key)) return;
        i64 distance[2] = {};
        fibre.locate(distance);
        auto is_in_run = [&](u32 later) { return later < arguments.slots && fibre.key(later) == key; };
        Sums<N> sums;
        do {
            u32 level = 0, span = 1;
            for (; level < arguments.level && (slot & (span * RADIX - 1)) == 0 && is_in_run(slot + span * RADIX - 1); level++) span *= RADIX;
            sums.add_span(fibre, distance[0], level, slot);
            slot += span;
        } while (is_in_run(slot));
        u8 *y = arguments.y + distance[1] + key * arguments.y_stride;
        sums.add_elements(y);
        if constexpr (N == 1) store_global((T *)y, from_number<T>(sums.of[0]));
        else store_global_vector(y, pack_numbers<T>(sums.of));
    });
}

extern "C" __global__ void __launch_bounds__(256) add_spans(ScatterArguments arguments) {
    if (arguments.word_size == 16) add_spans_of<per_vector<T>>(arguments);
    else add_spans_of<1>(arguments);
}

extern "C" __global__ void __launch_bounds__(256) add_runs(ScatterArguments arguments) {
    if (arguments.word_size == 16) add_runs_of<per_vector<T>>(arguments);
    else add_runs_of<1>(arguments);
}
