// Planes at another size.

// Core's `Stretch`.
struct Stretch {
    u64 len, outputs;
    double step, first;

    DEVICE i64 nearest(u64 output) const {
        u64 place = least(output, outputs - 1) * len;
        divide(place, outputs);
        return place;
    }
};

struct Neighbours {
    i64 before, after;
    Real of_before, of_after;

    DEVICE Neighbours(const Stretch &stretch, u64 output) {
        double place = fmin(fmax(fma(stretch.step, (double)(u32)output, stretch.first), 0.0), (double)(u32)(stretch.len - 1));
        double share = place - (u32)place;
        before = (u32)place, after = before + (share > 0);
        of_before = (Real)(1 - share), of_after = (Real)share;
    }

    DEVICE Real blend(Real first, Real second) const { return of_before * first + of_after * second; }
};

struct UpsampleArguments {
    Results results;
    Planes x;
    Stretch down, across;
    u64 element_size;
};

template <class E> DEVICE void copy_nearest(const UpsampleArguments &arguments, const Pixels &pixels) {
    const Planes &x = arguments.x;
    const E *plane = x.at<const E>(pixels.image, pixels.group, pixels.plane);
    E values[PIXELS];
    UNROLL for (int i = 0; i < PIXELS; i++) {
        values[i] = load_global(plane + arguments.down.nearest(pixels.row[i]) * x.row + arguments.across.nearest(pixels.column[i]) * x.column);
    }
    UNROLL for (int i = 0; i < PIXELS; i++) pixels.store(i, values[i]);
}

// It moves elements of T's size, and in the module for 16 bits also bytes.
extern "C" __global__ void __launch_bounds__(256) upsample_nearest(UpsampleArguments arguments) {
    for_each_item(arguments.results.items, [&](u64 item) {
        Pixels pixels(arguments.results, item);
        if (sizeof(T) == 2 && arguments.element_size == 1) copy_nearest<u8>(arguments, pixels);
        else copy_nearest<Bits<sizeof(T)>::Type>(arguments, pixels);
    });
}

extern "C" __global__ void __launch_bounds__(256) upsample_linear(UpsampleArguments arguments) {
    const Planes &x = arguments.x;
    for_each_item(arguments.results.items, [&](u64 item) {
        Pixels pixels(arguments.results, item);
        const T *plane = x.at<const T>(pixels.image, pixels.group, pixels.plane);
        Real results[PIXELS];
        UNROLL for (int i = 0; i < PIXELS; i++) {
            Neighbours down(arguments.down, pixels.row[i]), across(arguments.across, pixels.column[i]);
            auto in_row = [&](i64 row) {
                const T *line = plane + row * x.row;
                return across.blend(widen(load_global(line + across.before * x.column)), widen(load_global(line + across.after * x.column)));
            };
            results[i] = down.blend(in_row(down.before), in_row(down.after));
        }
        UNROLL for (int i = 0; i < PIXELS; i++) pixels.store(i, narrow<T>(results[i]));
    });
}
