// An f32 or f64 convolution on the vector units.

// Both operands are read along k, four at a time.
constexpr Access ALONG_K = {true, true};

struct WindowPanel : Panel {
    const Windows &windows;
    Pixel pixels[LOADS];
    Tap taps[LOADS], step;

    DEVICE WindowPanel(const Share &share)
        : Panel{share.x, 0, 0, TILE, ALONG_K, {}}, windows(share.convolution.windows), step(windows, DEPTH) {
        UNROLL for (int load = 0; load < LOADS; load++) {
            pixels[load] = Pixel(share.convolution, share.left + outer_of(threadIdx.x) + outer_of(load * THREADS));
            taps[load] = Tap(windows, (u32)share.first_k + own_k(load));
        }
    }

    DEVICE int own_k(int load) const { return k_of(threadIdx.x) + k_of(load * THREADS); }
};

DEVICE void fetch_both(Panel &a, WindowPanel &b, int depth) {
    UNROLL for (int load = 0; load < LOADS; load++) {
        bool has_k = b.own_k(load) < depth;
        bool has_row = a.outer_of(threadIdx.x) + a.outer_of(load * THREADS) < a.outers;
        a.held[load] = load_pack<4>(a.source(load), 1, has_k & has_row, true);
        Tap &tap = b.taps[load];
        bool is_inside = tap.is_inside(b.windows, b.pixels[load]);
        b.held[load] = load_pack<4>(b.next + tap.offset(b.windows, b.pixels[load]), 1, has_k & is_inside, true);
        tap.advance(b.windows, b.step);
    }
    a.next += DEPTH;
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) conv_fma(const Convolution convolution) {
    __shared__ Four storage[PANEL];
    Share share(convolution, TILE, TILE);
    Panel a = {share.a, convolution.product.a.row_stride, 1, share.rows, ALONG_K, {}};
    a.start();
    WindowPanel b(share);
    await_earlier_kernels();

    Sums sums;
    sums.multiply(a, b, share.depth, (Real *)storage);
    u64 matrix;
    Columns columns = share.output(tile_column(), matrix);
    sums.deliver(columns, share.part, matrix, share.rows, (Real *)storage);
}
