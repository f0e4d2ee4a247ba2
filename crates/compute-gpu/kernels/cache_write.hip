// Tokens written into a KV cache, as bytes. A place is one word of a head; see heads.hip.

struct CacheWriteArguments {
    HeadsWalk walk;
    Heads x, y;
    u64 *winners;  // for each slot that a sequence names, the last of its tokens that names it
};

// Calls `body(token, its slot's winner)` for each token that is to be written.
template <class Body> DEVICE void for_each_token(const CacheWriteArguments &arguments, Body body) {
    const HeadsWalk &walk = arguments.walk;
    for_each_item(walk.batch * walk.tokens, [&](u64 sequence) {
        u64 token = divide(sequence, walk.tokens);
        u64 slot = walk.index(sequence, token);
        if (slot < walk.indices.rows) body(token, arguments.winners + sequence * walk.indices.rows + slot);
    });
}

extern "C" __global__ void __launch_bounds__(256) clear_winners(CacheWriteArguments arguments) {
    for_each_token(arguments, [&](u64, u64 *winner) { store_global<u64>(winner, 0); });
}

extern "C" __global__ void __launch_bounds__(256) elect_winners(CacheWriteArguments arguments) {
    for_each_token(arguments, [&](u64 token, u64 *winner) { atomicMax(winner, token); });
}

// With few tokens there is no table of winners, and each looks at those after it.
DEVICE bool is_last_of_its_slot(const CacheWriteArguments &arguments, const Share &share, u64 slot) {
    const HeadsWalk &walk = arguments.walk;
    if (arguments.winners) return load_global(arguments.winners + share.sequence * walk.indices.rows + slot) == share.token;
    bool last = true;
    for (u64 later = share.token + 1; later < walk.tokens; later++) last &= walk.index(share.sequence, later) != slot;
    return last;
}

template <class Word> DEVICE void write_words(const CacheWriteArguments &arguments) {
    const HeadsWalk &walk = arguments.walk;
    const Heads &x = arguments.x, &y = arguments.y;
    walk.for_each_share([&](const Share &share) __attribute__((always_inline)) {
        Word words[HEADS_PER_THREAD];
        const u8 *from = x.at(share.sequence, share.first_head, share.token) + (i64)share.place * x.step;
        load_heads(from, x.head_stride, share.heads, words);
        u64 slot = walk.index(share.sequence, share.token);
        if (walk.indices.is_bad(slot)) walk.report_bad(share);
        if (slot >= walk.indices.rows || !is_last_of_its_slot(arguments, share, slot)) return;
        u8 *to = y.at(share.sequence, share.first_head, slot) + (i64)share.place * y.step;
        store_heads(to, y.head_stride, share.heads, words);
    });
}

#define KERNEL(name, Word) \
    extern "C" __global__ void __launch_bounds__(256) name(CacheWriteArguments arguments) { write_words<Word>(arguments); }

KERNEL(write_1, u8)
KERNEL(write_2, u16)
KERNEL(write_4, u32)
KERNEL(write_8, u64)
KERNEL(write_16, Vector)
