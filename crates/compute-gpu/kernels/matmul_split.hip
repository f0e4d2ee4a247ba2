// Writes a stretch of k of two f32 matrices as bf16 matrices six times as deep, whose product is
// theirs. Each value is exactly high + middle + low, and the six largest of the nine products are
// laid out from the smallest up, since matrix units truncate what they add to a large sum.
// A thread takes four neighbouring values at a time.

// A stretch of an operand, as lines along its contiguous axis.
struct Stretch {
    Matrix from;
    // What exists of it. The rest, up to `padded_lines` x 4 * `fours`, is zeros.
    i64 lines, length;
    u64 padded_lines, fours;
    u64 to;
    i64 line_stride, term_stride;
    u64 packed;
};

struct Split { Stretch a, b; };

// Outside this range a part could be subnormal or infinite. Such a value becomes NaN, which marks
// each result that it touches for computing again in f32.
DEVICE bool can_split(float value) {
    return value == 0 || (fabsf(value) >= 0x1p-100f && fabsf(value) <= 0x1p127f);
}

// `Order` has a hexadecimal digit for each term, the first on the left: 0 is high and 2 is low.
template <u32 Order> DEVICE void split_four(const Stretch &stretch, u64 line) {
    i64 start = 4 * take_digit(line, stretch.fours);
    int count = (i64)line < stretch.lines ? count_before(stretch.length, start, 4) : 0;
    const float *from = element_at<float>(stretch.from, 0, line, start);
    Pack<float, 4> four =
        load_pack<4>(from, stretch.from.column_stride, count, stretch.packed && count == 4);

    float rest[4];
    UNROLL for (int i = 0; i < 4; i++) {
        rest[i] = can_split(four.get(i)) ? four.get(i) : not_a_number();
    }
    Pack<bf16, 4> parts[3];
    UNROLL for (int part = 0; part < 3; part++) {
        parts[part].round_from(rest);
        UNROLL for (int i = 0; i < 4; i++) rest[i] -= parts[part].get(i);
    }
    bf16 *to = (bf16 *)stretch.to + line * stretch.line_stride + start;
    UNROLL for (int term = 0; term < 6; term++) {
        store_global((Pack<bf16, 4> *)(to + term * stretch.term_stride), parts[Order >> (20 - 4 * term) & 15]);
    }
}

extern "C" __global__ void __launch_bounds__(256) matmul_split(const Split split) {
    u64 of_a = split.a.padded_lines * split.a.fours;
    u64 total = of_a + split.b.padded_lines * split.b.fours;
    await_earlier_kernels();
    for (u64 item = blockIdx.x * 256ull + threadIdx.x; item < total; item += gridDim.x * 256ull) {
        if (item < of_a) split_four<0x201100>(split.a, item);
        else split_four<0x021010>(split.b, item - of_a);
    }
}
