// An f16 or bf16 product on the tile layer, for few rows and for many.

typedef Feed<PanelOfB, THREADS, THROUGH_K, ALIGNED> FeedOfB;

// Blocks go down this many rows of blocks before they move across, so that those which run
// together share both operands in the L2 cache.
constexpr int BLOCKS_DOWN = 8;

struct Tiles {
    Product product;
    u64 down, across;  // The blocks of one matrix.
    u64 prefetched;    // The panels of b to ask for while the kernel ahead still runs.
};

extern "C" __global__ void RESIDENT(THREADS, 1) matmul_tiles(const Tiles tiles) {
    extern __shared__ Vector ring[];
    const Product &product = tiles.product;

    u64 matrix = product.first_tile + blockIdx.x;
    u64 group = take_digit(matrix, tiles.down * tiles.across);
    u64 across = take_digit(group, BLOCKS_DOWN * tiles.across);
    u64 down = take_digit(across, least<u64>(BLOCKS_DOWN, tiles.down - BLOCKS_DOWN * group));
    i64 top = ROWS * (BLOCKS_DOWN * group + down), left = COLUMNS * across;
    i64 part = take_digit(matrix, product.parts), first_k = part * product.part_depth;
    Offsets offsets = offsets_of(product, matrix);

    int rows = count_before(product.m, top, ROWS), columns = count_before(product.n, left, COLUMNS);
    int depth = count_before(product.k, first_k, (int)product.part_depth);
    FeedOfA a(element_at<Element>(product.a, offsets.a, top, first_k), product.a.row_stride,
              product.a.column_stride, rows, depth);
    FeedOfB b(element_at<Element>(product.b, offsets.b, first_k, left), product.b.column_stride,
              product.b.row_stride, columns, depth);
    if (own_column() < columns) prefetch_bias(product, top, left + own_column());
    KEEP_ROLLED for (int ahead = 0; ahead < (int)tiles.prefetched; ahead++) b.prefetch(ahead);
    await_earlier_kernels();

    Wave wave;
    accumulate(wave, a, b, depth, (u8 *)ring);
    deliver(wave, Columns(product, offsets.y, top, left + own_column()), part, matrix, rows, (float *)ring);
}
