// A *transfer* moves a vector from global to shared memory, or zeros if it is not `present`. It is
// started, and later landed. Then `await_transfers` and a barrier make it visible to the block.
#if !ON_AMD && __CUDA_ARCH__ >= 800 && (!defined(UNIT) || UNIT == MMA_UNIT)

constexpr bool TRANSFERS_HOLD_REGISTERS = false;

struct Transfer {
    DEVICE void start(u8 *to, const void *from, bool present) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     : : "r"((u32)__cvta_generic_to_shared(to)), "l"(from), "r"(present ? 16 : 0));
    }
    // The same, but one that is not present leaves `to` alone, and must not be landed.
    DEVICE void start_if(bool present, u8 *to, const void *from) {
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
                     : : "r"((u32)__cvta_generic_to_shared(to)), "l"(from), "r"((u32)present));
    }
    DEVICE void land(u8 *) const {}
};

// Makes one *round* of the transfers that were started since the last.
DEVICE void close_round() { asm volatile("cp.async.commit_group;"); }

// Waits for all rounds but the latest `Pending`.
template <int Pending> DEVICE void await_transfers() {
    asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory");
}

#else

constexpr bool TRANSFERS_HOLD_REGISTERS = true;

struct Transfer {
    Vector held;

    DEVICE void start(u8 *, const void *from, bool present) {
        held = {};
        if (present) held = load_global_vector(from);
    }
    DEVICE void start_if(bool present, u8 *to, const void *from) { start(to, from, present); }
    DEVICE void land(u8 *to) const { *(Vector *)to = held; }
};

DEVICE void close_round() {}
template <int> DEVICE void await_transfers() {}

#endif
