//! Files of tensors.

use compute_dispatch::safetensors::{load, load_bytes, save};
use compute_dispatch::{DType, Device, Error, Result, Tensor};

fn cpu() -> Device {
    compute_dispatch::device("cpu").unwrap()
}

fn file(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}

#[test]
fn every_dtype_and_any_view_comes_back() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("all.safetensors");
    let view = |&dtype| {
        Tensor::arange(&cpu(), dtype, 0, 6, 1)?
            .reshape(&[2, 3])?
            .t()
    };
    let mut tensors = DType::ALL.iter().map(view).collect::<Result<Vec<_>>>()?;
    tensors.extend([tensors[0].narrow(0, 0, 0)?, tensors[0].max_all()?]);
    save(
        &path,
        tensors
            .iter()
            .enumerate()
            .map(|(name, tensor)| (name.to_string(), tensor)),
    )?;
    let loaded = load(&path, &cpu())?;
    assert_eq!(loaded.len(), tensors.len());
    for (name, tensor) in tensors.iter().enumerate() {
        assert_eq!(loaded[&name.to_string()].to_string(), tensor.to_string());
    }
    Ok(())
}

#[test]
fn booleans_become_bytes() -> Result<()> {
    let bytes = file(
        r#"{"mask":{"dtype":"BOOL","shape":[2],"data_offsets":[0,2]}}"#,
        &[1, 0],
    );
    assert_eq!(load_bytes(&bytes, &cpu())?["mask"].to_vec::<u8>()?, [1, 0]);
    Ok(())
}

#[test]
fn what_is_wrong_with_a_file_is_named() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (absent, x) = (
        folder.path().join("absent/x"),
        Tensor::zeros(&cpu(), DType::F32, &[])?,
    );
    let bytes = file(
        r#"{"w":{"dtype":"I8","shape":[2],"data_offsets":[0,2]}}"#,
        &[1, 0],
    );
    for (error, cause) in [
        (load(&absent, &cpu()).err(), "absent"),
        (save(&absent, [("x", &x)]).err(), "absent"),
        (
            save(folder.path().join("x"), [("x", &x), ("x", &x)]).err(),
            "the name `x` is taken",
        ),
        (load_bytes(&bytes, &cpu()).err(), "tensor `w` is I8"),
        (
            load_bytes(&bytes[..bytes.len() - 1], &cpu()).err(),
            "not a whole safetensors file",
        ),
        (
            load_bytes(b"version https://git-lfs", &cpu()).err(),
            "not a whole safetensors file",
        ),
    ] {
        let error = error.expect(cause);
        assert!(
            matches!(error, Error::File { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
    Ok(())
}
