//! No file makes the reader panic. One that it accepts runs, is judged right, and can be saved.
#![no_main]

use compute_conformance::CaseFile;
use compute_fuzz::{is_small, operands};
use serde_json::{Deserializer, Value};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise(bytes);
    if let Some(mended) = mend(bytes) {
        exercise(&mended);
    }
});

/// Sets the lengths that a mutation of the header upsets, so that it reaches the code beyond.
fn mend(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut stream = Deserializer::from_slice(bytes.get(8..)?).into_iter::<Value>();
    let mut header = stream.next()?.ok()?;
    let mut end = 0;
    for (name, tensor) in header.as_object_mut()? {
        if name == "__metadata__" {
            continue;
        }
        let bits = tensor["dtype"]
            .as_str()?
            .trim_start_matches(char::is_alphabetic);
        let element = bits.parse::<u64>().map_or(1, |bits| bits / 8);
        let mut sizes = tensor["shape"].as_array()?.iter();
        let size = sizes.try_fold(element, |total, size| total.checked_mul(size.as_u64()?))?;
        let start = end;
        end = size.checked_add(start).filter(|&end| end <= 1 << 16)?;
        tensor["data_offsets"] = vec![start, end].into();
    }
    let header = header.to_string();
    let mut file = [&header.len().to_le_bytes(), header.as_bytes()].concat();
    let payload = &bytes[8 + stream.byte_offset()..];
    file.extend(payload.iter().chain(&[0]).cycle().take(end as usize));
    Some(file)
}

fn exercise(bytes: &[u8]) {
    let Ok(mut file) = CaseFile::from_bytes(bytes) else {
        return;
    };
    if !operands(file.case().op()).all(|operand| is_small(operand.layout())) {
        return;
    }
    let _ = file.judge();
    file.run(&compute_reference::device()).unwrap();
    let saved = CaseFile::from_bytes(&file.to_bytes().unwrap()).unwrap();
    assert_eq!(saved.case().to_string(), file.case().to_string());
    saved.judge().unwrap().unwrap();
}
