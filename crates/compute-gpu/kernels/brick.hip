// A *brick* is a box of the operands' elements that one block takes at a time. It is shaped so that each
// operand has long *runs* in it, which are elements side by side in that operand's memory.
//
// The block copies an input's runs, by aligned vectors, to an *image* in shared memory. An image's
// strides, its *pitches*, equal the input's modulo 16 bytes, so each element keeps its place in its
// vector. From there the elements can be read in any order.
//
// An output's image is written out in the same way. Writing part of a 32-byte sector of memory makes the card
// read the rest. So where runs are not aligned, neighbouring bricks overlap by a sector, and share out
// each run at a sector's boundary.

constexpr u32 BRICK_THREADS = 256, BRICK_AXES = 8, SECTOR = 32;

// Shared memory holds some corners, then any tables of the kernel, and then lists and images.
constexpr u32 LISTED_CORNERS = 8, CORNER_BYTES = 48;

DEVICE u8 *brick_memory() {
    extern __shared__ Vector vectors_of_brick[];
    return (u8 *)vectors_of_brick;
}

DEVICE u8 *brick_tables() { return brick_memory() + LISTED_CORNERS * CORNER_BYTES; }

// Where a brick lies.
template <int Count> struct alignas(16) Corner {
    i64 distance[Count];
    u32 ends;  // a bit for each axis of the grid along which it is the last; above those, the first
};

// The bricks, from the fastest axis to the slowest.
struct Grid {
    u32 bricks, axes;
    Divisor count[BRICK_AXES];
    i64 jump[4][BRICK_AXES];

    template <int Count> DEVICE Corner<Count> locate(u32 brick) const {
        Corner<Count> corner = {};
#if ON_AMD
        // Unrolled, the whole grid is loaded ahead of every loop, and spills the scalar registers.
        KEEP_ROLLED
#else
        UNROLL
#endif
        for (u32 axis = 0; axis < BRICK_AXES; axis++) {
            if (axis >= axes) break;
            u32 along = count[axis].take(brick);
            corner.ends |= (along + 1 == count[axis].value ? 1 << axis : 0) | (along ? 0 : 1 << (BRICK_AXES + axis));
            UNROLL for (int i = 0; i < Count; i++) corner.distance[i] += along * jump[i][axis];
        }
        return corner;
    }

    // Runs `body`, which must have a barrier, on every `step`th brick. A few threads locate them for all.
    template <int Count, bool Backwards = false, class Body> DEVICE void for_each(u32 first, u32 end, u32 step, Body body) const {
        Corner<Count> *corners = (Corner<Count> *)brick_memory();
        KEEP_ROLLED for (u32 brick = first, done = 0; brick < end; brick += step, done = (done + 1) % LISTED_CORNERS) {
            u32 own = BRICK_THREADS - 1 - threadIdx.x;
            u64 number = brick + (u64)own * step;
            if (!done && own < LISTED_CORNERS && number < end) corners[own] = locate<Count>(Backwards ? bricks - 1 - number : number);
            await_earlier_kernels();
            __syncthreads();
            const Corner<Count> corner = corners[done];
            body(corner);
        }
    }
};

// A length, which the last brick along some axis may cut short.
struct Length {
    u32 whole, last, bit;

    DEVICE u32 at(u32 ends) const { return whole - (ends & bit ? whole - last : 0); }
};

// How far from a brick's corner something lies, in one operand and in some images.
template <int Images> struct alignas(16) Offset {
    i64 distance;
    u32 missing_at;  // the `ends` of bricks that do not have it
    u32 place[Images];
};

// Some axes of a brick: the slowest, and then the others from the fastest on.
struct Sides {
    u32 steps, count;
    struct Side {
        Divisor extent;
        Length length;
        i64 stride;
        u32 pitch[4];

        template <int Images> DEVICE void advance(Offset<Images> &offset, u32 along) const {
            offset.missing_at |= along < length.last ? 0 : length.bit;
            offset.distance += along * stride;
            UNROLL for (int i = 0; i < Images; i++) offset.place[i] += along * pitch[i];
        }
    } side[BRICK_AXES];

    // The slowest axis goes on without end.
    template <int Images> DEVICE Offset<Images> at(u32 step) const {
        Offset<Images> offset = {};
        if (count > 1) side[1].advance(offset, side[1].extent.take(step));
        KEEP_ROLLED for (u32 axis = 2; axis < count; axis++) side[axis].advance(offset, side[axis].extent.take(step));
        side[0].advance(offset, step);
        return offset;
    }
};

// The bytes of a run that one brick writes.
struct Portion {
    u32 start_mask, end_mask, own;

    DEVICE i32 start(const u8 *run) const { return -(u32)(u64)run & start_mask; }
    DEVICE i32 end(const u8 *run) const { return own + (-((u32)(u64)run + own) & end_mask); }
};

// An operand's runs. Each has room for `vectors`, however it is aligned. Strides are in bytes.
// They lie alike in all bricks, so a block lists them once, in shared memory.
struct Runs {
    u8 *address;
    u32 vectors, inverse;  // 2^28 / vectors, rounded up
    Length bytes;
    u32 list, items;
    u32 overlap;  // the bytes of a run that the next brick has too
    Sides sides;

    DEVICE Portion portion(u32 ends) const {
        const bool follows = overlap && !(ends >> BRICK_AXES & bytes.bit), precedes = overlap && !(ends & bytes.bit);
        return {follows ? SECTOR - 1 : 0, precedes ? SECTOR - 1 : 0, bytes.at(ends) - (precedes ? overlap : 0)};
    }

    template <int Images> DEVICE Offset<Images> *listed() const { return (Offset<Images> *)(brick_memory() + list); }

    // A barrier follows. Each `turn` starts with another wave.
    template <int Images> DEVICE void make_list(u32 turn = 0) const {
        KEEP_ROLLED for (u32 run = (threadIdx.x - 64 * turn) % BRICK_THREADS; run < sides.steps; run += BRICK_THREADS) {
            listed<Images>()[run] = sides.at<Images>(run);
        }
    }

    // Takes 16 times the number of one of the `items`. Leaves 16 times its place in its run, and gives that run.
    template <int Images> DEVICE Offset<Images> take(u32 &bytes) const {
        u32 run = (u64)bytes * inverse >> 32;
        bytes -= run * (16 * vectors);
        return listed<Images>()[run];
    }
};

struct Image {
    Runs runs;
    u32 start;  // The first element lies within 16 bytes of it.
    u32 shuffle;

    DEVICE u32 origin(i64 distance) const { return start + misalignment(runs.address + distance); }

    // Each 128 bytes have their vectors shuffled, so that a wave which reads across runs meets many banks.
    template <class E> DEVICE E *at(u32 place) const { return (E *)(brick_memory() + (place ^ (place >> shuffle & 0x70))); }

    // Starts to copy the brick at `distance`. `await_images` follows.
    DEVICE void fill(i64 distance, u32 ends) const {
        constexpr int AT_ONCE = TRANSFERS_HOLD_REGISTERS ? 4 : 2;
        const u32 bytes = runs.bytes.at(ends), first_place = origin(distance), end = 16 * runs.items;
        const u64 corner = (u64)runs.address + distance;
        KEEP_ROLLED for (u32 first = 16 * threadIdx.x; first < end; first += AT_ONCE * 16 * BRICK_THREADS) {
            Transfer transfers[AT_ONCE];
            u8 *to[AT_ONCE];
            bool present[AT_ONCE];
            UNROLL for (int i = 0; i < AT_ONCE; i++) {
                u32 item = first + i * 16 * BRICK_THREADS, into = i ? least(item, end - 16) : item;
                Offset<1> run = runs.take<1>(into);
                u32 place = first_place + run.place[0] + into;
                present[i] = (item < end) & !(run.missing_at & ends) & (into < bytes + (place & 15));
                to[i] = at<u8>(place & ~15);
                transfers[i].start_if(present[i], to[i], (const u8 *)((corner + run.distance + into) & ~15ull));
            }
            UNROLL for (int i = 0; i < AT_ONCE; i++) {
                if (present[i]) transfers[i].land(to[i]);
            }
        }
    }

    // Writes the brick at `distance`.
    template <class E> DEVICE void drain(i64 distance, u32 ends) const {
        const Portion portion = runs.portion(ends);
        const u32 first_place = origin(distance);
        u8 *const corner = runs.address + distance;
        KEEP_ROLLED for (u32 item = 16 * threadIdx.x; item < 16 * runs.items; item += 16 * BRICK_THREADS) {
            u32 into = item;
            Offset<1> run = runs.take<1>(into);
            u8 *address = corner + run.distance, *aligned = (u8 *)((u64)(address + into) & ~15ull);
            i32 skipped = into - misalignment(address), start = portion.start(address) - skipped, end = portion.end(address) - skipped;
            if ((run.missing_at & ends) || start >= 16 || end <= 0) continue;
            Vector elements = *at<Vector>(first_place + run.place[0] + skipped);
            if (start <= 0 && end >= 16) {
                store_global_vector(aligned, elements);
                continue;
            }
            UNROLL for (i32 i = 0; i < 16; i += sizeof(E)) {
                if (i >= start && i < end) store_global((E *)(aligned + i), extract<E>(elements, i / sizeof(E)));
            }
        }
    }
};

DEVICE void await_images() {
    close_round();
    await_transfers<0>();
    __syncthreads();
}
