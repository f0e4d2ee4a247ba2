// The largest or the mean of each window.

enum Pooling : u64 { MAX_POOL, AVERAGE, AVERAGE_WITHOUT_PADDING };

struct PoolArguments {
    Results results;
    Planes x;
    Sweep down, across;
    Pooling pooling;
};

// The elements under one window along one axis, and what a mean divides by.
struct Span {
    i64 first;
    u32 count, divisor;

    DEVICE Span(const Sweep &sweep, u64 output, Pooling pooling) {
        i64 start = sweep.first(output), end = start + (i64)sweep.taps;
        first = greatest<i64>(start, 0);
        count = (u32)(least<i64>(end, sweep.len) - first);
        divisor = pooling == AVERAGE ? (u32)(least<i64>(end, sweep.len - sweep.origin) - start) : count;
    }
};

DEVICE Real pool_window(const PoolArguments &arguments, const T *plane, u64 row, u64 column) {
    const Planes &x = arguments.x;
    Span down(arguments.down, row, arguments.pooling), across(arguments.across, column, arguments.pooling);
    const T *line = plane + down.first * x.row + across.first * x.column;
    Real best = -infinity();
    Sum sum;
    KEEP_ROLLED for (u32 high = 0; high < down.count; high++, line += x.row) {
        for (u32 tap = 0; tap < across.count; tap++) {
            Real value = widen(load_global(line + tap * x.column));
            best = (value > best) | (value != value) ? value : best;
            sum.run += value;
            if (tap % Sum::RUN == Sum::RUN - 1) sum.close_run();
        }
        sum.close_run();
    }
    return arguments.pooling == MAX_POOL ? best : sum.value() / ((Real)down.divisor * (Real)across.divisor);
}

extern "C" __global__ void __launch_bounds__(256) pool(PoolArguments arguments) {
    for_each_item(arguments.results.items, [&](u64 item) {
        Pixels pixels(arguments.results, item);
        const T *plane = arguments.x.at<const T>(pixels.image, pixels.group, pixels.plane);
        UNROLL for (int i = 0; i < PIXELS; i++) {
            if (pixels.has(i)) pixels.store(i, narrow<T>(pool_window(arguments, plane, pixels.row[i], pixels.column[i])));
        }
    });
}
