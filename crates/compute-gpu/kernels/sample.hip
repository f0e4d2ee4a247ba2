// Chooses a column of each row by its weight; a block takes a row. A search cuts a range of columns
// into one part for each group of lanes, and goes on in the part where the running weight passes its target.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;

constexpr u32 MOST_THREADS = 1024, LANES = 32;

// Each operand's rows are evenly spaced. Strides are in elements.
struct SampleArguments {
    const T *x;
    const float *draws;
    const u8 *labels;
    u8 *y;
    u64 rows;
    i64 x_stride, x_step, draw_stride, label_stride, label_step, y_stride;
    Scalar<Real> inverse_temperature, top_p;
    u32 width, index_size;
};

DEVICE float exponential(float x) { return fast_exp2(x * 1.44269504f); }
DEVICE double exponential(double x) { return exp(x); }

// Folds `value` of each column from `first` up to `end` that is a multiple of `gap` on. Eight loads
// are under way together.
template <class Result, class Value, class Combine>
DEVICE Result fold(const T *x, i64 step, u32 first, u32 end, u32 gap, Result none, Value value, Combine combine) {
    Result result = none;
    for (; first < end; first += 8 * gap) {
        T loaded[8];
        UNROLL for (u32 i = 0; i < 8; i++) loaded[i] = load_global(x + least(first + i * gap, end - 1) * step);
        Result part = none;
        UNROLL for (u32 i = 0; i < 8; i++) {
            part = combine(part, first + i * gap < end ? value(widen(loaded[i]), first + i * gap) : none);
        }
        result = combine(result, part);
    }
    return result;
}

// Combines each group's `value`, and leaves the results in `parts`.
template <class Result, class Combine> DEVICE void share(Result *parts, Result value, Combine combine) {
    value = wave_reduce(value, combine, LANES);
    __syncthreads();
    if (threadIdx.x % LANES == 0) parts[threadIdx.x / LANES] = value;
    __syncthreads();
}

template <class Result, class Combine> DEVICE Result combine_parts(const Result *parts, Combine combine) {
    Result result = parts[0];
    for (u32 part = 1; part < blockDim.x / LANES; part++) result = combine(result, parts[part]);
    return result;
}

struct Logits {
    const T *x;
    i64 step;
    Real largest, scale;

    // The first column before `end` at which the running weight passes `fraction` of theirs, or
    // reaches it if `inclusive`. Whatever rounding does, that column has a weight.
    DEVICE u32 search(u32 end, Real fraction, bool inclusive, Real *sums) const {
        auto add = [](Real a, Real b) { return a + b; };
        auto weight = [this](Real logit, u32) { return exponential((logit - largest) * scale); };
        u32 start = 0, parts = blockDim.x / LANES;
        Real target = 0;
        for (bool is_first = true; end - start > 1; is_first = false) {
            u32 length = (end - start + parts - 1) / parts, own = start + threadIdx.x / LANES * length;
            u32 own_end = least(own + length, end);
            share(sums, fold(x, step, own + threadIdx.x % LANES, own_end, LANES, (Real)0, weight, add), add);
            if (is_first) target = fraction * combine_parts(sums, add);
            u32 found = 0;
            Real running = 0, before = 0;
            for (u32 part = 0; part < parts; part++) {
                if (sums[part] == 0) continue;
                found = part, before = running, running += sums[part];
                if (inclusive ? running >= target : running > target) break;
            }
            target -= before;
            start += found * length;
            end = least(start + length, end);
        }
        return start;
    }
};

extern "C" __global__ void __launch_bounds__(MOST_THREADS) sample_rows(SampleArguments arguments) {
    __shared__ Real sums[MOST_THREADS / LANES];
    __shared__ u32 places[MOST_THREADS / LANES];
    await_earlier_kernels();
    auto larger = [](Real a, Real b) { return b > a || b != b ? b : a; };
    auto earlier = [](u32 a, u32 b) { return least(a, b); };
    for (u64 row = blockIdx.x; row < arguments.rows; row += gridDim.x) {
        const T *x = arguments.x + (i64)row * arguments.x_stride;
        u32 width = arguments.width, column;
        auto itself = [](Real logit, u32) { return logit; };
        share(sums, fold(x, arguments.x_step, threadIdx.x, width, blockDim.x, (Real)-infinity(), itself, larger), larger);
        Real largest = combine_parts(sums, larger);
        if (largest > -infinity() && largest < infinity()) {
            Logits logits = {x, arguments.x_step, largest, arguments.inverse_temperature.value};
            if (arguments.top_p.value < 1) width = logits.search(width, arguments.top_p.value, true, sums) + 1;
            float draw = load_global(arguments.draws + (i64)row * arguments.draw_stride);
            column = logits.search(width, draw > 0 ? draw : 0, false, sums);
        } else {
            auto place = [=](Real logit, u32 column) { return logit == largest || logit != logit ? column : ~0u; };
            share(places, fold(x, arguments.x_step, threadIdx.x, width, blockDim.x, ~0u, place, earlier), earlier);
            column = combine_parts(places, earlier);
        }
        if (threadIdx.x) continue;
        i64 label = (i64)row * arguments.label_stride + column * arguments.label_step, to = (i64)row * arguments.y_stride;
        if (arguments.index_size == 8) {
            store_global((u64 *)arguments.y + to, arguments.labels ? load_global((const u64 *)arguments.labels + label) : column);
        } else {
            store_global((u32 *)arguments.y + to, arguments.labels ? load_global((const u32 *)arguments.labels + label) : column);
        }
    }
}
