//! A kernel cache entry gives back the image that was stored in it, or nothing.
#![no_main]

use compute_gpu::cache::entry::{decode, encode};

/// Positions in a file, each with the bits to flip there.
type Flips = Vec<(u16, u8)>;

libfuzzer_sys::fuzz_target!(|input: (u128, u128, Flips, u16, &[u8])| {
    let (key, other_key, flips, length, bytes) = input;
    if let Some(image) = decode(key, bytes) {
        assert_eq!(encode(key, image), bytes);
    }

    let file = encode(key, bytes);
    assert_eq!(decode(key, &file), Some(bytes));
    assert_eq!(decode(other_key, &file).is_some(), other_key == key);

    let mut damaged = file.clone();
    for (position, bits) in flips {
        damaged[usize::from(position) % file.len()] ^= bits;
    }
    if length > 0 {
        damaged.resize(usize::from(length) % (2 * file.len()), 0);
    }
    assert_eq!(decode(key, &damaged).is_some(), damaged == file);
});
