// Elementwise ops of a graph as one kernel. The plan puts macros before it: STEPS, which makes numbered
// values of a chunk (see elementwise.hip) and stores some; OPERANDS; and FIRST_OUTPUT, a dtype.

constexpr int N = ELEMENTS;

struct FusedArguments {
    u64 options[32];
    u64 zero;
    Walk<OPERANDS> walk;
};

// A chunk's elements, as they would lie in memory.
template <int Code> struct Value {
    typedef typename Dtype<Code>::Type T;
    typedef RealOf<T> Real;
    static constexpr int PARTS = N / per_vector<T>;
    Vector part[PARTS];

    DEVICE Real operator[](int i) const { return widen(extract<T>(part[i / per_vector<T>], i % per_vector<T>)); }

    DEVICE static Value loaded(Input<T, N> &input) {
        Value value;
        UNROLL for (int i = 0; i < PARTS; i++) value.part[i] = input.part(i);
        return value;
    }

    DEVICE static Value repeating(u64 pattern) {
        Value value;
        UNROLL for (int i = 0; i < PARTS; i++) value.part[i] = {{(u32)pattern, (u32)(pattern >> 32), (u32)pattern, (u32)(pattern >> 32)}};
        return value;
    }

    // The compiler cannot see that `zero` is 0, so it cannot merge this op's rounding with the next's.
    template <class Function> DEVICE static Value of(u32 zero, Function function) {
        Real results[N];
        UNROLL for (int i = 0; i < N; i++) results[i] = function(i);
        Value value;
        UNROLL for (int i = 0; i < PARTS; i++) {
            value.part[i] = pack<T>(results + i * per_vector<T>);
            UNROLL for (int k = 0; k < 4; k++) value.part[i].word[k] ^= zero;
        }
        return value;
    }
};

#define TYPE(dtype) Value<dtype>::T
#define OPTION(dtype, number) bit_cast<Scalar<Value<dtype>::Real>>(arguments.options[number]).value
#define COMPUTE(to, dtype, result) \
    auto v##to = Value<dtype>::of((u32)arguments.zero, [&](int i) INLINE { return result; });

#define FETCH(to, dtype, operand) Input<TYPE(dtype), N> input##to; input##to.fetch(walk, *chunk, operand);
#define LOAD(to, dtype) auto v##to = Value<dtype>::loaded(input##to);
#define CONSTANT(to, dtype, option) auto v##to = Value<dtype>::repeating(arguments.options[option]);
#define CAST(to, dtype, x) COMPUTE(to, dtype, v##x[i])
#define UNARY(to, dtype, name, x, option) COMPUTE(to, dtype, unary_##name<TYPE(dtype)>(v##x[i], OPTION(dtype, option), OPTION(dtype, option + 1)))
#define BINARY(to, dtype, name, a, b) COMPUTE(to, dtype, binary_##name<TYPE(dtype)>(v##a[i], v##b[i]))
#define GATED(to, dtype, name, a, b) COMPUTE(to, dtype, v##b[i] * unary_##name<TYPE(dtype)>(v##a[i], (Value<dtype>::Real)0, (Value<dtype>::Real)0))
#define STORE(from, dtype, operand) store<TYPE(dtype)>(walk, *chunk, v##from.part, operand);

// A fifth block speeds up an Adam step in f32 by 6% on an H100. More operands or elements would spill.
extern "C" __global__ void RESIDENT(256, N == 4 && OPERANDS <= 7 ? 5 : 0) fused(FusedArguments arguments) {
    const Walk<OPERANDS> &walk = arguments.walk;
    for_each_chunk<TYPE(FIRST_OUTPUT), N>(walk, [&](const Chunk<N, OPERANDS> *chunk) INLINE { STEPS });
}
