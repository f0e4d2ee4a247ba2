// A *brick* is a box of the operands' elements that one block takes at a time. It is shaped so that each
// operand has long *runs* in it, which are elements side by side in that operand's memory.
//
// The block copies an input's runs, by aligned vectors, to an *image* in shared memory. An image's
// strides, its *pitches*, equal the input's modulo 16 bytes, so each element keeps its place in its
// vector. From there the elements can be read in any order.

constexpr u32 BRICK_THREADS = 256, BRICK_AXES = 8;

// Where a brick lies.
template <int Count> struct Corner {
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
};

// A length, which the last brick along some axis may cut short.
struct Length {
    u32 whole, last, bit;

    DEVICE u32 at(u32 ends) const { return whole - (ends & bit ? whole - last : 0); }
};

DEVICE u8 *brick_memory() {
    extern __shared__ Vector vectors_of_brick[];
    return (u8 *)vectors_of_brick;
}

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

// An operand's runs. Each has room for `vectors`, however it is aligned. Strides are in bytes.
// They lie alike in all bricks, so a block lists them once, in shared memory.
struct Runs {
    u8 *address;
    Divisor vectors;
    Length bytes;
    u32 list, items;
    Sides sides;

    template <int Images> DEVICE Offset<Images> &listed(u32 run) const { return ((Offset<Images> *)(brick_memory() + list))[run]; }

    // A barrier follows.
    template <int Images> DEVICE void make_list() const {
        KEEP_ROLLED for (u32 run = threadIdx.x; run < sides.steps; run += BRICK_THREADS) listed<Images>(run) = sides.at<Images>(run);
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
        constexpr int AT_ONCE = TRANSFERS_HOLD_REGISTERS ? 4 : 1;
        const u32 bytes = runs.bytes.at(ends), first_place = origin(distance);
        const u8 *corner = runs.address + distance;
        KEEP_ROLLED for (u32 first = threadIdx.x; first < runs.items; first += AT_ONCE * BRICK_THREADS) {
            Transfer transfers[AT_ONCE];
            u32 to[AT_ONCE];
            bool present[AT_ONCE];
            UNROLL for (int i = 0; i < AT_ONCE; i++) {
                u32 item = first + i * BRICK_THREADS, number = i ? least(item, runs.items - 1) : item, vector = runs.vectors.take(number);
                Offset<1> run = runs.listed<1>(number);
                u32 place = first_place + run.place[0];
                i32 skipped = 16 * vector - (place & 15);
                present[i] = (item < runs.items) & !(run.missing_at & ends) & (skipped < (i32)bytes);
                to[i] = place + skipped;
                if (TRANSFERS_HOLD_REGISTERS || present[i]) transfers[i].start(at<u8>(to[i]), corner + run.distance + skipped, present[i]);
            }
            UNROLL for (int i = 0; i < AT_ONCE; i++) {
                if (present[i]) transfers[i].land(at<u8>(to[i]));
            }
        }
    }
};

DEVICE void await_images() {
    close_round();
    await_transfers<0>();
    __syncthreads();
}
