//! Links the HIP of `ROCM_PATH`. With `SKIP_BINDGEN` set, rocm-rs leaves that to its user.

use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=ROCM_PATH");
    let folder = env::var("ROCM_PATH").unwrap_or_else(|_| "/opt/rocm".into()) + "/lib";
    let files = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{folder}: {error}"));
    let mut names = files
        .flatten()
        .flat_map(|file| file.file_name().into_string());
    // Often only a versioned name is installed.
    let hip = names.find(|name| name.starts_with("libamdhip64.so"));
    let hip = hip.unwrap_or_else(|| panic!("{folder} has no libamdhip64"));
    println!("cargo::rustc-link-search={folder}");
    println!("cargo::rustc-link-lib=dylib:+verbatim={hip}");
}
