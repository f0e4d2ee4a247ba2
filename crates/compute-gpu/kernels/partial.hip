// What the kernels of reductions share: the result of some terms, and how it is written.

typedef Dtype<DTYPE>::Type T;
typedef NumberOf<T> Number;

enum Reduction : u32 { SUM, MEAN, MAX, ARGMAX, MIN, ARGMIN };

struct alignas(16) Partial {
    Number value;
    u64 index;
};

// Reverses the order of numbers, so that the least is found as the greatest.
template <class Any> DEVICE Any mirrored(Any value, bool mirrors) {
    if constexpr (is_integer<Any>) return value ^ -(i64)mirrors;
    else return mirrors ? -value : value;
}

template <bool Sums> DEVICE Partial of_no_terms() {
    if (Sums) return {empty_sum<Number>(), 0};
    return {is_integer<T> ? (Number)(i64)(1ull << 63) : (Number)-infinity(), ~0ull};
}

template <bool Sums> DEVICE Partial combine(Partial a, Partial b) {
    if (Sums) return {plus(a.value, b.value), 0};
    bool a_nan = a.value != a.value, b_nan = b.value != b.value;
    bool tied = a_nan ? b_nan : a.value == b.value;
    bool second = tied ? b.index < a.index : b_nan || b.value > a.value;
    return {second ? b.value : a.value, second ? b.index : a.index};
}

// Takes terms in their order, so that the first of equal ones stays.
template <bool Sums> struct Fold {
    Number value = of_no_terms<Sums>().value;
    u32 index = 0;

    DEVICE void take(Number term, u32 place, bool mirrors) {
        if (Sums) value = plus(value, term);
        else {
            term = mirrored(term, mirrors);
            bool wins = !(term <= value) & (value == value);
            value = wins ? term : value, index = wins ? place : index;
        }
    }
};

struct Results {
    u8 *y;
    u64 terms;  // of each
    Reduction reduction;
    u32 size;

    DEVICE bool sums() const { return reduction <= MEAN; }
    DEVICE bool mirrors() const { return reduction >= MIN; }

    DEVICE void write(i64 position, Partial result) const {
        if (!is_integer<T> && reduction == MEAN) result.value /= (Number)terms;
        Number value = mirrored(result.value, reduction == MIN);
        bool is_index = reduction == ARGMAX || reduction == ARGMIN;
        if (is_index && size == 8) store_global((u64 *)y + position, result.index);
        else if (is_index) store_global((u32 *)y + position, (u32)result.index);
        else if (is_integer<T> && size == 8) store_global((Number *)y + position, value);
        else store_global((T *)y + position, from_number<T>(value));
    }
};

// Gives the first of `lanes` threads, which are `next_lane` apart, the result of them all.
template <bool Sums> DEVICE Partial combine_lanes(Partial result, u32 lane, u32 lanes, u32 next_lane, Partial *shared) {
    // Each round reads only the upper half of the lanes and writes only the lower.
    shared[threadIdx.x] = result;
    for (u32 half = lanes / 2; half; half /= 2) {
        __syncthreads();
        if (lane < half) shared[threadIdx.x] = result = combine<Sums>(result, shared[threadIdx.x + half * next_lane]);
    }
    __syncthreads();
    return result;
}
