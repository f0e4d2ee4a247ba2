// What attention's two kernels share: their argument, and results that cover only some of the keys.
//
// The queries that read one KV head of one sequence are its *rows*: query by query, and within a
// query head by head. A sequence and a KV head make a *pair*.

typedef Dtype<DTYPE>::Type Element;

// Strides count elements.
struct Heads {
    u64 address;
    i64 batch, head, token, column;

    template <class T> DEVICE T *at(u32 sequence, u32 of_head, u32 of_token) const {
        return (T *)address + sequence * batch + of_head * head + of_token * token;
    }
};

struct Attention {
    Heads q, k, v, y;
    Heads mask;       // Its address is 0 if there is none. Its column stride is 0 or 1.
    Indices lengths;  // Its `first` is null if there are none.
    // Where the keys are cut into parts, their shares go to `shares`, as [pair, row, part, column / 4].
    u64 shares;
    Divisor kv_heads, group, rows, parts;
    // The blocks of a *section* of pairs take turns, so that their keys stay in the L2 cache.
    Divisor section_blocks, section_pairs, last_section_pairs;
    u32 last_section, first_block;
    u32 prefetching;  // The blocks that may start while the kernel ahead still runs.
    i32 queries, keys;
    i32 size, value_size;          // Those of q, k and v as they lie, in whole vectors.
    i32 columns;                   // Those of y.
    i32 ahead, behind;             // How many keys a query sees after and before its own place.
    float scale, softcap, to_log2;  // `to_log2` turns a difference of scores into a power of two.
    u32 mask_is_f32;
    u32 y_is_packed;               // Whether four aligned columns can be written at once.
};

// The start of a row in q, y or the mask.
template <class T> DEVICE T *row_of(const Attention &op, const Heads &heads, u32 pair, u32 row) {
    u32 head = op.kv_heads.take(pair) * op.group.value + op.group.take(row);
    return heads.at<T>(pair, head, row);
}

// The start of a key in k or v.
DEVICE const Element *key_of(const Attention &op, const Heads &heads, u32 pair, u32 key) {
    u32 head = op.kv_heads.take(pair);
    return heads.at<Element>(pair, head, key);
}

// The weight of what was summed relative to the score `own`, once it is relative to `peak`.
DEVICE float weight_below(float own, float peak, float to_log2) {
    return own == peak ? 1.0f : fast_exp2((own - peak) * to_log2);
}

// What some keys add to four columns of a row. Each key's weight is relative to the score `peak`.
struct alignas(16) Share {
    float value[4], peak, total, unused[2];

    DEVICE void add(const Share &other, float to_log2) {
        float highest = fmaxf(peak, other.peak);
        float own = weight_below(peak, highest, to_log2);
        float others = weight_below(other.peak, highest, to_log2);
        UNROLL for (int i = 0; i < 4; i++) value[i] = value[i] * own + other.value[i] * others;
        total = total * own + other.total * others;
        peak = highest;
    }
};

DEVICE Share *share_at(const Attention &op, u32 pair, u32 row, u32 part, u32 column) {
    u64 index = ((u64)pair * op.rows.value + row) * op.parts.value + part;
    return (Share *)op.shares + index * ((op.columns + 3) / 4) + column / 4;
}

// Writes four columns of a row, from the share of all its keys.
DEVICE void finish(const Attention &op, u32 pair, u32 row, int column, const Share &share) {
    struct alignas(4 * sizeof(Element)) Four { Element at[4]; } four;
    float inverse = fast_reciprocal(share.total);
    UNROLL for (int i = 0; i < 4; i++) {
        // f32 divides, so that the mean of equal values is that value.
        float mean = sizeof(Element) == 4 ? share.value[i] / share.total : share.value[i] * inverse;
        four.at[i] = narrow<Element>(share.total == 0 ? 0.0f : mean);
    }
    Element *y = row_of<Element>(op, op.y, pair, row) + column * op.y.column;
    if (op.y_is_packed) return store_global((Four *)y, four);
    UNROLL for (int i = 0; i < 4; i++) {
        if (column + i < op.columns) store_global(y + i * op.y.column, four.at[i]);
    }
}
