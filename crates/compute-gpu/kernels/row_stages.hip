// The stages of brick_rows.hip, and what passes between them.
//
// A row of several segments is read twice. The first launch MEASUREs each segment, `merge_segments`
// makes one summary of them, and the last launch FINISHes.

typedef Dtype<PARAMETER_DTYPE>::Type Parameter;

enum Stage : u32 { WHOLE, MEASURE, FINISH };

// Whether every lane has this one of the EACH columns that it has room for.
DEVICE bool is_sure(u32 i) { return STAGE == WHOLE && i + 4 < EACH; }

#if IS_NORM

typedef Moments Summary;

// Makes the results of a row, but for weight and bias.
struct alignas(16) Finisher {
    Real scale, pivot, factor, shift;

    DEVICE static Finisher of(Moments row, Real eps) {
        Real factor = inverse_root(row.variance + eps * row.scale * row.scale);
        return {row.scale, row.pivot, factor, -row.mean * factor};
    }
    DEVICE Real operator()(Real x) const { return multiply_add(multiply_add(x, scale, -pivot), factor, shift); }
};

#else

typedef Mass Summary;

struct alignas(8) Finisher {
    Real subtracted, factor;

    DEVICE static Finisher of(Mass row, Real) { return {baseline(row.largest), row.sum == 0 ? 0 : fast_reciprocal(row.sum)}; }
    DEVICE Real operator()(Real score) const { return exponential(score - subtracted) * factor; }
};

#endif

struct Function {
    Summary *summaries;  // [row][segment], or [row] to FINISH
    u64 segments;
    const Parameter *weight, *bias;  // or null
    Real scale_or_eps;
    u32 centred;

    DEVICE Finisher finisher(u64 row) const { return Finisher::of(load_global(summaries + row), scale_or_eps); }
    DEVICE void keep(u64 row, u64 segment, Summary summary) const { store_global(summaries + (row * segments + segment), summary); }
};

// A wave makes one summary of each `at_once` segments of a row.
struct MergeArguments {
    const Summary *from;
    Summary *to;
    u64 rows, width, segment_width, segments, at_once, groups, centred;
};

extern "C" __global__ void __launch_bounds__(256) merge_segments(MergeArguments arguments) {
    for_each_item(arguments.rows * arguments.groups * WAVE_SIZE, [&](u64 item) {
        u64 row = item / WAVE_SIZE, first = divide(row, arguments.groups) * arguments.at_once;
        u64 count = least(arguments.at_once, arguments.segments - first);
        auto segment = [&](u64 i) { return load_global(arguments.from + (row * arguments.segments + first + i)); };
#if IS_NORM
        u64 width = least(count * arguments.segment_width, arguments.width - first * arguments.segment_width);
        Summary merged = merge_moments(width, arguments.segment_width, count, arguments.centred, item % WAVE_SIZE, segment);
#else
        Summary merged = merge_masses(count, item % WAVE_SIZE, segment);
#endif
        if (item % WAVE_SIZE == 0) store_global(arguments.to + item / WAVE_SIZE, merged);
    });
}
