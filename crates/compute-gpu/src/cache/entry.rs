//! The bytes of a cache file: a tag, the key, the image, and a checksum of all three.

use twox_hash::XxHash3_128;

const TAG: &[u8] = b"compute kernel 1";

/// The file that holds `image` under `key`.
pub fn encode(key: u128, image: &[u8]) -> Vec<u8> {
    let mut file = [TAG, &key.to_le_bytes(), image].concat();
    file.extend(XxHash3_128::oneshot(&file).to_le_bytes());
    file
}

/// The image in `file`, unless the file is damaged or belongs to another key.
pub fn decode(key: u128, file: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = file.split_last_chunk()?;
    let image = body.strip_prefix(TAG)?.strip_prefix(&key.to_le_bytes())?;
    (XxHash3_128::oneshot(body).to_le_bytes() == *checksum).then_some(image)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_file_under_its_own_key_decodes() {
        let file = encode(7, b"an image");
        assert_eq!(decode(7, &file), Some(&b"an image"[..]));
        assert_eq!(decode(8, &file), None);
        for length in 0..file.len() {
            assert_eq!(decode(7, &file[..length]), None, "cut to {length} bytes");
        }
        for bit in 0..file.len() * 8 {
            let mut damaged = file.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(decode(7, &damaged), None, "bit {bit} flipped");
        }
    }
}
