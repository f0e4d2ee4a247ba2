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
    u32 ends;  // a bit for each axis of the grid along which it is the last
};

// The bricks, from the fastest axis to the slowest.
struct Grid {
    u32 bricks, axes;
    Divisor count[BRICK_AXES];
    i64 jump[4][BRICK_AXES];

    template <int Count> DEVICE Corner<Count> locate(u32 brick) const {
        Corner<Count> corner = {};
        KEEP_ROLLED for (u32 axis = 0; axis < axes; axis++) {
            u32 along = count[axis].take(brick);
            corner.ends |= (u32)(along + 1 == count[axis].value) << axis;
            UNROLL for (int i = 0; i < Count; i++) corner.distance[i] += along * jump[i][axis];
        }
        return corner;
    }
};

// A length, which the last brick along some axis may cut short.
struct Length {
    u32 whole, last, bit;

    DEVICE u32 at(u32 ends) const { return ends & bit ? last : whole; }
};

// Some axes of a brick, from the fastest to the slowest. A step moves through one operand in global
// memory, and through up to three images.
struct Sides {
    u32 steps, count;
    struct Side {
        Divisor extent;
        Length length;
        i64 stride;
        u32 pitch[4];
    } side[BRICK_AXES];

    // Gives whether the brick has that step. The slowest axis goes on without end.
    template <int Images> DEVICE bool advance(u32 step, u32 ends, i64 &distance, u32 (&place)[Images]) const {
        bool exists = step < steps;
        KEEP_ROLLED for (u32 axis = 0; axis < count; axis++) {
            u32 along = axis + 1 == count ? step : side[axis].extent.take(step);
            exists &= along < side[axis].length.at(ends);
            distance += along * side[axis].stride;
            UNROLL for (int i = 0; i < Images; i++) place[i] += along * side[axis].pitch[i];
        }
        return exists;
    }
};

// An operand's runs. Each has room for `vectors`, however it is aligned. Strides are in bytes.
struct Runs {
    u8 *address;
    Divisor vectors;
    Length bytes;
    Sides sides;

    DEVICE u32 items() const { return sides.steps * vectors.value; }
};

DEVICE u8 *brick_memory() {
    extern __shared__ Vector vectors_of_brick[];
    return (u8 *)vectors_of_brick;
}

struct Image {
    Runs runs;
    u32 start, last;  // The first element lies within 16 bytes of `start`, and none after `last`.
    u32 shuffle, padding;

    DEVICE u32 origin(i64 distance) const { return start + misalignment(runs.address + distance); }

    // Each 128 bytes have their vectors shuffled, so that a wave which reads across runs meets many banks.
    template <class E> DEVICE E *at(u32 place) const { return (E *)(brick_memory() + (place ^ (place >> shuffle & 0x70))); }

    // For a place that may be outside the image, whose element is then not used.
    template <class E> DEVICE E *near(u32 place) const { return at<E>(least(place, last)); }

    // Starts to copy the brick at `distance`. `await_images` follows.
    DEVICE void fill(i64 distance, u32 ends) const {
        constexpr int AT_ONCE = TRANSFERS_HOLD_REGISTERS ? 4 : 1;
        const u32 bytes = runs.bytes.at(ends);
        KEEP_ROLLED for (u32 first = threadIdx.x; first < runs.items(); first += AT_ONCE * BRICK_THREADS) {
            Transfer transfers[AT_ONCE];
            u32 to[AT_ONCE];
            bool present[AT_ONCE];
            UNROLL for (int i = 0; i < AT_ONCE; i++) {
                u32 run = first + i * BRICK_THREADS, skipped = 16 * runs.vectors.take(run), place[1] = {origin(distance)};
                i64 from = distance;
                present[i] = runs.sides.advance(run, ends, from, place);
                u32 lead = place[0] & 15;
                present[i] &= skipped < lead + bytes;
                to[i] = place[0] - lead + skipped;
                if (TRANSFERS_HOLD_REGISTERS || present[i]) transfers[i].start(at<u8>(to[i]), runs.address + from - lead + skipped, present[i]);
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
