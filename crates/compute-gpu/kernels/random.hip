// Philox4x32-10, and the uniform and normal values that `compute_core::op::Random` defines.
// A thread takes a "block" of the stream at a time: the 16 bytes that one counter gives.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;
constexpr int PER_BLOCK = per_vector<Real>;

struct RandomArguments {
    T *y;
    const u64 *state;  // if there is one, it has the seed and the first block
    u64 *next_state;
    u64 count, seed, first_block;
    u64 normal;
    double shift, scale;  // the low end and span, or the mean and deviation
    double least, greatest;
};

DEVICE Vector philox(u64 seed, u64 block) {
    u32 a = (u32)block, b = (u32)(block >> 32), c = 0, d = 0;
    u32 key_low = (u32)seed, key_high = (u32)(seed >> 32);
    UNROLL for (int round = 0; round < 10; round++) {
        u64 first = (u64)a * 0xd2511f53u, second = (u64)c * 0xcd9e8d57u;
        a = (u32)(second >> 32) ^ b ^ key_low;
        b = (u32)second;
        c = (u32)(first >> 32) ^ d ^ key_high;
        d = (u32)first;
        key_low += 0x9e3779b9u;
        key_high += 0xbb67ae85u;
    }
    return {{a, b, c, d}};
}

DEVICE void box_muller(float &u, float &v) {
    float radius = sqrtf(-2 * logf(1 - u));
    sincospif(2 * v, &v, &u);
    u *= radius, v *= radius;
}

DEVICE void box_muller(double &u, double &v) {
    double radius = sqrt(-2 * log(1 - u));
    sincospi(2 * v, &v, &u);
    u *= radius, v *= radius;
}

extern "C" __global__ void __launch_bounds__(256) draw(RandomArguments arguments) {
    u64 seed = arguments.seed, first_block = arguments.first_block;
    if (arguments.state) {
        seed = load_global(arguments.state), first_block = load_global(arguments.state + 1);
        if (blockIdx.x == 0 && threadIdx.x == 0) {
            store_global(arguments.next_state, seed);
            store_global(arguments.next_state + 1, first_block + (arguments.count + PER_BLOCK - 1) / PER_BLOCK);
        }
    }
    u64 threads = (u64)gridDim.x * blockDim.x;
    for (u64 block = (u64)blockIdx.x * blockDim.x + threadIdx.x; block * PER_BLOCK < arguments.count; block += threads) {
        Vector words = philox(seed, first_block + block);
        Real values[PER_BLOCK];
        UNROLL for (int i = 0; i < PER_BLOCK; i++) {
            if constexpr (sizeof(Real) == 4) values[i] = (words.word[i] >> 8) * 0x1p-24f;
            else values[i] = (((u64)words.word[2 * i] << 32 | words.word[2 * i + 1]) >> 11) * 0x1p-53;
        }
        if (arguments.normal) {
            UNROLL for (int i = 0; i < PER_BLOCK; i += 2) box_muller(values[i], values[i + 1]);
        }
        UNROLL for (int i = 0; i < PER_BLOCK; i++) {
            Real value = multiply_add(values[i], (Real)arguments.scale, (Real)arguments.shift);
            value = least(greatest(value, (Real)arguments.least), (Real)arguments.greatest);
            if (block * PER_BLOCK + i < arguments.count) store_global(arguments.y + (block * PER_BLOCK + i), narrow<T>(value));
        }
    }
}
