// Nested loops over operands with any strides. Their steps are numbered in row-major order.

template <int Count> struct Nest {
    u64 steps, axes;
    // From the innermost axis outwards. Strides are in bytes.
    u64 size[8];
    i64 stride[Count][8];

    // Adds to `distance` how far each operand has come at a step.
    DEVICE void advance(u64 step, i64 (&distance)[Count]) const {
        KEEP_ROLLED for (u32 axis = 0; axis < (u32)axes; axis++) {
            i64 along = axis + 1 == (u32)axes ? step : divide(step, size[axis]);
            UNROLL for (int i = 0; i < Count; i++) distance[i] += along * stride[i][axis];
        }
    }
};
