// How threads walk tensors of [batch, heads, tokens, size] that have an index for each token.
// A thread takes one place in a few heads of one token, so that it looks the index up once and has
// several loads under way. Neighbouring threads take neighbouring places, then heads, then tokens.

constexpr int HEADS_PER_THREAD = 4;

// Strides are in bytes.
struct Heads {
    u8 *first;
    i64 sequence_stride, head_stride, token_stride, step;

    DEVICE u8 *at(u64 sequence, u64 head, u64 token) const {
        return first + (i64)sequence * sequence_stride + (i64)head * head_stride + (i64)token * token_stride;
    }
};

struct Share {
    u64 sequence, token, first_head, place;
    int heads;
};

struct HeadsWalk {
    Indices indices;  // of the first sequence
    i64 sequence_stride;
    u64 batch, heads, tokens, places;

    DEVICE u64 index(u64 sequence, u64 token) const {
        Indices own = indices;
        own.first += (i64)sequence * sequence_stride;
        return own.at(token);
    }

    // Every thread of a token whose index is bad calls this.
    DEVICE void report_bad(const Share &share) const {
        if (share.first_head != 0 || share.place != 0) return;
        indices.report_bad(share.sequence * tokens + share.token, [&](u64 place) {
            u64 token = divide(place, tokens);
            return index(place, token);
        });
    }

    template <class Body> DEVICE void for_each_share(Body body) const {
        u64 groups = (heads + HEADS_PER_THREAD - 1) / HEADS_PER_THREAD;
        for_each_item(batch * tokens * groups * places, [&](u64 item) __attribute__((always_inline)) {
            Share share;
            share.place = divide(item, places);
            share.first_head = divide(item, groups) * HEADS_PER_THREAD;
            share.token = divide(item, tokens);
            share.sequence = item;
            share.heads = (int)least<u64>(heads - share.first_head, HEADS_PER_THREAD);
            body(share);
        });
    }
};

// Loads a word from each head of a share. Spare registers repeat the last, so that no load has a condition.
template <class Word> DEVICE void load_heads(const u8 *first, i64 head_stride, int heads, Word *words) {
    UNROLL for (int h = 0; h < HEADS_PER_THREAD; h++) {
        words[h] = load_global((const Word *)(first + least(h, heads - 1) * head_stride));
    }
}

template <class Word> DEVICE void store_heads(u8 *first, i64 head_stride, int heads, const Word *words) {
    UNROLL for (int h = 0; h < HEADS_PER_THREAD; h++) {
        if (h < heads) store_global((Word *)(first + h * head_stride), words[h]);
    }
}
