// Indices that are device data: reading them, and reporting one that is out of range.

enum IndexType : u32 { INDEX_U32, INDEX_I32, INDEX_I64 };

struct Indices {
    const u8 *first;
    // `rows`, or 0 while all is well, then the bad index. It is in the host's memory, where atomics
    // cannot be relied on.
    u64 *report;
    i64 stride;  // in bytes
    u64 rows;    // of the table that they point into
    u64 spare;   // a value that is no error even if it is outside the table
    IndexType type;

    // A negative index comes out past every table.
    DEVICE u64 at(u64 place) const {
        return at_byte((i64)place * stride);
    }

    DEVICE u64 at_byte(i64 distance) const {
        const u8 *address = first + distance;
        if (type == INDEX_I64) return load_global((const i64 *)address);
        u32 bits = load_global((const u32 *)address);
        return type == INDEX_I32 ? (i64)(i32)bits : (i64)bits;
    }

    // Calls `use(i, index)` for the indices at N distances, which are all loaded first.
    template <int N, class Distance, class Use> DEVICE void read_each(Distance distance, Use use) const {
        if (type == INDEX_I64) {
            u64 wide[N];
            UNROLL for (int i = 0; i < N; i++) wide[i] = load_global((const u64 *)(first + distance(i)));
            UNROLL for (int i = 0; i < N; i++) use(i, wide[i]);
            return;
        }
        u32 bits[N];
        UNROLL for (int i = 0; i < N; i++) bits[i] = load_global((const u32 *)(first + distance(i)));
        UNROLL for (int i = 0; i < N; i++) use(i, type == INDEX_I32 ? (i64)(i32)bits[i] : (i64)bits[i]);
    }

    DEVICE bool is_bad(u64 index) const { return index >= rows && index != spare; }

    // One thread calls this for each bad index. Each looks back as far as the bad one before it, so
    // only the first of all writes, and no index is looked at twice. An earlier kernel's report stays.
    template <class At> DEVICE void report_bad(u64 place, At index_at) const {
        KEEP_ROLLED for (u64 earlier = place; earlier > 0; earlier--) {
            if (is_bad(index_at(earlier - 1))) return;
        }
        write_report(index_at(place));
    }

    DEVICE void write_report(u64 index) const {
        auto words = (volatile u64 GLOBAL *)report;
        if (words[0] != 0) return;
        words[1] = index;
        words[0] = rows;
    }

    DEVICE void report_bad(u64 place) const {
        report_bad(place, [&](u64 earlier) { return at(earlier); });
    }
};

template <class Word> DEVICE void move_as(u8 *to, const u8 *from) {
    Word word = {};
    if (from) word = load_global((const Word *)from);
    store_global((Word *)to, word);
}

// Without a source it writes zeros.
DEVICE void move_word(u32 size, u8 *to, const u8 *from) {
    switch (size) {
    case 16: return move_as<Vector>(to, from);
    case 8: return move_as<u64>(to, from);
    case 4: return move_as<u32>(to, from);
    case 2: return move_as<u16>(to, from);
    default: return move_as<u8>(to, from);
    }
}
