// Attention on any layout, with no matrix unit. A wave takes one query through its keys, one at a
// time, and its lanes share out the elements of a head.

typedef Dtype<DTYPE>::Type T;
constexpr int PER_LANE = 256 / WAVE_SIZE;

struct PlainArguments {
    Heads q, k, v, y, mask;  // without a mask, its `first` is null
    Indices lengths;         // likewise; its `spare` is the number of keys
    u64 batch, heads, group, queries, window;
    u32 size, value_size, causal, mask_is_f32;
    float scale, softcap;  // 0 for no cap
};

DEVICE float element(const Heads &tensor, const u8 *row, u64 column, u64 width) {
    return column < width ? widen(load_global((const T *)(row + (i64)column * tensor.step))) : 0.0f;
}

DEVICE float score(const PlainArguments &a, float dot, const u8 *mask_row, u64 key) {
    float z = dot * a.scale;
    if (a.softcap != 0) z = a.softcap * tanhf(z / a.softcap);
    if (!a.mask.first) return z;
    const u8 *mask = mask_row + (i64)key * a.mask.step;
    return z + (a.mask_is_f32 ? load_global((const float *)mask) : widen(load_global((const T *)mask)));
}

extern "C" __global__ void __launch_bounds__(256) attention_plain(PlainArguments a) {
    u32 lane = threadIdx.x % WAVE_SIZE;
    for_each_item(a.batch * a.heads * a.queries * WAVE_SIZE, [&](u64 item) __attribute__((always_inline)) {
        u64 sequence = item / WAVE_SIZE;
        u64 query = divide(sequence, a.queries);
        u64 head = divide(sequence, a.heads);
        u64 length = a.lengths.first ? a.lengths.at(sequence) : a.lengths.spare;
        if (a.lengths.is_bad(length)) {
            if (head == 0 && query == 0 && lane == 0) a.lengths.report_bad(sequence);
            length = 0;
        }
        u64 after_own = greatest(query + 1 + length, a.queries) - a.queries;
        u64 start = after_own - least(after_own, a.window), end = a.causal ? after_own : length;

        float q[PER_LANE], sums[PER_LANE] = {}, largest = -0x1.fffffep127f, total = 0;
        UNROLL for (int i = 0; i < PER_LANE; i++) q[i] = element(a.q, a.q.at(sequence, head, query), i * WAVE_SIZE + lane, a.size);
        KEEP_ROLLED for (u64 key = start; key < end; key++) {
            const u8 *k = a.k.at(sequence, head / a.group, key), *v = a.v.at(sequence, head / a.group, key);
            float dot = 0;
            UNROLL for (int i = 0; i < PER_LANE; i++) dot = fmaf(q[i], element(a.k, k, i * WAVE_SIZE + lane, a.size), dot);
            float z = score(a, wave_sum(dot), a.mask.at(sequence, head, query), key);
            float factor = z > largest ? expf(largest - z) : 1.0f;
            largest = fmaxf(largest, z);
            float weight = expf(z - largest);
            total = fmaf(total, factor, weight);
            UNROLL for (int i = 0; i < PER_LANE; i++) {
                sums[i] = fmaf(sums[i], factor, weight * element(a.v, v, i * WAVE_SIZE + lane, a.value_size));
            }
        }
        UNROLL for (int i = 0; i < PER_LANE; i++) {
            u32 column = i * WAVE_SIZE + lane;
            T *y = (T *)(a.y.at(sequence, head, query) + (i64)column * a.y.step);
            if (column < a.value_size) store_global(y, narrow<T>(total == 0 ? 0.0f : sums[i] / total));
        }
    });
}
