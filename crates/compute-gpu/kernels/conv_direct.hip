// A convolution that shares nothing between filters, which suits one of few filters in each group.

struct DirectArguments {
    Results results;
    Planes x, weight;  // The weight's axes are groups, filters, channels and taps.
    Sweep down, across;
    const u8 *bias;
    i64 bias_stride;
    u64 channels;
    u32 bias_is_real, activation;
};

extern "C" __global__ void __launch_bounds__(256) conv_direct(DirectArguments arguments) {
    const Planes &x = arguments.x, &weight = arguments.weight;
    const Sweep &down = arguments.down, &across = arguments.across;
    for_each_item(arguments.results.items, [&](u64 item) {
        Pixels pixels(arguments.results, item);
        const T *corner[PIXELS];
        i64 top[PIXELS], left[PIXELS];
        UNROLL for (int i = 0; i < PIXELS; i++) {
            int own = pixels.has(i) ? i : 0;
            top[i] = down.first(own ? pixels.row[i] : pixels.row[0]);
            left[i] = across.first(own ? pixels.column[i] : pixels.column[0]);
            corner[i] = x.at<const T>(pixels.image, pixels.group, 0) + top[i] * x.row + left[i] * x.column;
        }
        Sum sums[PIXELS];
        u32 terms = 0;
        KEEP_ROLLED for (u64 channel = 0; channel < arguments.channels; channel++) {
            KEEP_ROLLED for (u32 high = 0; high < (u32)down.taps; high++) {
                const T *factors = weight.at<const T>(pixels.group, pixels.plane, channel) + high * weight.row;
                i64 rows = high * down.dilation, columns = 0, distance = (i64)channel * x.plane + rows * x.row;
                KEEP_ROLLED for (u32 tap = 0; tap < (u32)across.taps; tap++) {
                    T factor = load_global(factors), values[PIXELS] = {};
                    UNROLL for (int i = 0; i < PIXELS; i++) {
                        if (((u64)(top[i] + rows) < down.len) & ((u64)(left[i] + columns) < across.len)) values[i] = load_global(corner[i] + distance);
                    }
                    UNROLL for (int i = 0; i < PIXELS; i++) sums[i].run = multiply_add(widen(factor), widen(values[i]), sums[i].run);
                    factors += weight.column, columns += across.dilation, distance += across.dilation * x.column;
                    if (++terms % Sum::RUN) continue;
                    UNROLL for (int i = 0; i < PIXELS; i++) sums[i].close_run();
                }
            }
        }
        Real bias = 0, results[PIXELS];
        i64 of_bias = (i64)(pixels.group * arguments.results.planes + pixels.plane) * arguments.bias_stride;
        if (arguments.bias_is_real) bias = load_global((const Real *)arguments.bias + of_bias);
        else if (arguments.bias) bias = widen(load_global((const T *)arguments.bias + of_bias));
        UNROLL for (int i = 0; i < PIXELS; i++) results[i] = sums[i].value() + bias;
        activate<T, PIXELS>(arguments.activation, results);
        UNROLL for (int i = 0; i < PIXELS; i++) pixels.store(i, narrow<T>(results[i]));
    });
}
