// A convolution as a product whose b is never stored: each of its columns is the window of one
// "pixel" of the results. k goes through the taps row by row, and through the channels of each tap.
// Those lie side by side in x, in whole vectors.
//
// The product describes y, as one matrix for each "run" of evenly spaced pixels, with a row for each
// filter. A block's rows lie within one group. Its columns go on from run to run, each rounded up to
// four, so that `Columns` can finish them.

// Core's `Sweep`, with the distance in x from one place to the next.
struct Sweep {
    Divisor outputs, taps;
    i32 len, origin, stride, dilation, pitch;
};

struct Windows {
    Sweep down, across;
    Divisor channels, padded_run;
    u32 runs, image_pitch;
};

struct Convolution {
    Product product;
    Windows windows;
    u64 filters, group_pitch;
    u64 down, across;  // The blocks of one group.
};

// The first tap of a column's window. Offsets wrap, and are right wherever a tap is present.
struct Pixel {
    u32 offset;
    i32 row, column;

    DEVICE Pixel() {}
    DEVICE Pixel(const Convolution &convolution, u32 run) {
        const Windows &windows = convolution.windows;
        u32 place = windows.padded_run.take(run), length = (u32)convolution.product.n;
        u32 image = run * length + place;
        column = windows.across.origin + windows.across.outputs.take(image) * windows.across.stride;
        row = windows.down.origin + windows.down.outputs.take(image) * windows.down.stride;
        offset = image * windows.image_pitch + (u32)row * windows.down.pitch + (u32)column * windows.across.pitch;
        if (place >= length || run >= windows.runs) row = -(1 << 30);
    }
};

// A value of k, as its three digits.
struct Tap {
    u32 channel, across, down;

    DEVICE Tap() {}
    DEVICE Tap(const Windows &windows, u32 k) {
        channel = windows.channels.take(k);
        across = windows.across.taps.take(k);
        down = k;
    }

    DEVICE void advance(const Windows &windows, const Tap &by) {
        channel += by.channel;
        bool carries = channel >= windows.channels.value;
        channel -= carries ? windows.channels.value : 0;
        across += by.across + carries;
        carries = across >= windows.across.taps.value;
        across -= carries ? windows.across.taps.value : 0;
        down += by.down + carries;
    }

    DEVICE u32 rows(const Windows &windows) const { return down * windows.down.dilation; }
    DEVICE u32 columns(const Windows &windows) const { return across * windows.across.dilation; }

    DEVICE bool is_inside(const Windows &windows, const Pixel &pixel) const {
        return (pixel.row + rows(windows) < (u32)windows.down.len) & (pixel.column + columns(windows) < (u32)windows.across.len);
    }

    DEVICE i32 offset(const Windows &windows, const Pixel &pixel) const {
        return pixel.offset + (rows(windows) * windows.down.pitch + columns(windows) * windows.across.pitch + channel);
    }
};

// What one block computes. Those that share their windows run together.
struct Share {
    const Convolution &convolution;
    i64 top, part, first_k;
    u32 left;
    int rows, depth;
    const Element *a, *x;

    DEVICE Share(const Convolution &convolution, int most_rows, int most_columns) : convolution(convolution) {
        const Product &product = convolution.product;
        u64 group = product.first_tile + blockIdx.x;
        top = most_rows * take_digit(group, convolution.down);
        left = most_columns * (u32)take_digit(group, convolution.across);
        part = take_digit(group, product.parts), first_k = part * product.part_depth;
        rows = count_before(convolution.filters, top, most_rows);
        depth = count_before(product.k, first_k, (int)product.part_depth);
        top += group * convolution.filters;
        a = element_at<Element>(product.a, 0, top, first_k);
        x = (const Element *)product.b.address + (i64)(group * convolution.group_pitch);
    }

    // The four columns from `column` of the block on, and the matrix that they are in.
    DEVICE Columns output(u32 column, u64 &matrix) const {
        const Product &product = convolution.product;
        u32 run = left + column, place = convolution.windows.padded_run.take(run);
        bool exists = run < convolution.windows.runs;
        matrix = exists ? run : 0;
        return Columns(product, offsets_of(product, matrix).y, top, exists ? place : product.n);
    }
};
