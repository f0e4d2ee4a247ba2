// Divides numbers below 2^31 by a multiplication.
struct Divisor {
    u32 value, multiplier, shift;

    DEVICE u32 of(u32 number) const { return ((u32)((u64)number * multiplier >> 32) + number) >> shift; }

    // Leaves the quotient in `number` and gives the remainder.
    DEVICE u32 take(u32 &number) const {
        u32 whole = number;
        number = of(whole);
        return whole - number * value;
    }
};
