// An f16 or bf16 convolution on the tile layer.

// As `Feed`, for the windows. A thread has one vector of k, and one pixel for each pass.
struct WindowFeed {
    static constexpr int ROW_THREADS = DEPTH / per_vector<Element>;
    static constexpr int PASS_ROWS = THREADS / ROW_THREADS, PASSES = COLUMNS / PASS_ROWS;

    const Windows &windows;
    const Element *x;
    Pixel pixels[PASSES];
    Tap tap, step;
    int depth_left;
    u32 own;
    Transfer transfers[PASSES];

    DEVICE WindowFeed(const Share &share) : windows(share.convolution.windows), x(share.x), step(windows, DEPTH) {
        u32 line = threadIdx.x / ROW_THREADS, k = threadIdx.x % ROW_THREADS * per_vector<Element>;
        UNROLL for (int pass = 0; pass < PASSES; pass++) pixels[pass] = Pixel(share.convolution, share.left + line + pass * PASS_ROWS);
        tap = Tap(windows, (u32)share.first_k + k);
        depth_left = share.depth - k;
        own = PanelOfB::offset(line, k);
    }

    DEVICE u8 *place(u8 *panel, int pass) const { return PanelOfB::beyond(panel, own, pass * PASS_ROWS, 0); }

    DEVICE void start(u8 *panel, int share = 0, int shares = 1) {
        UNROLL for (int pass = 0; pass < PASSES; pass++) {
            if (pass * shares / PASSES != share) continue;
            bool present = (depth_left > 0) & tap.is_inside(windows, pixels[pass]);
            transfers[pass].start(place(panel, pass), x + tap.offset(windows, pixels[pass]), present);
        }
        if (share == shares - 1) tap.advance(windows, step), depth_left -= DEPTH;
    }

    DEVICE void land(u8 *panel) const {
        UNROLL for (int pass = 0; pass < PASSES; pass++) transfers[pass].land(place(panel, pass));
    }
};

extern "C" __global__ void RESIDENT(THREADS, 1) conv_tiles(const Convolution convolution) {
    extern __shared__ Vector ring[];
    Share share(convolution, ROWS, COLUMNS);
    FeedOfA a(share.a, convolution.product.a.row_stride, 1, share.rows, share.depth);
    WindowFeed b(share);
    await_earlier_kernels();

    Wave wave;
    accumulate(wave, a, b, share.depth, (u8 *)ring);
    u64 matrix;
    Columns output = share.output(own_column(), matrix);
    deliver(wave, output, share.part, matrix, share.rows, (float *)ring);
}
