//! `compute kernels`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;

use crate::{Result, Verdict, print};

#[derive(Args)]
pub(crate) struct KernelsArgs {
    /// An AMD architecture such as gfx942, or an NVIDIA one such as sm_90
    #[arg(long)]
    arch: String,
    /// The folder for the code objects
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub(crate) fn run(KernelsArgs { arch, output }: &KernelsArgs) -> Result<Verdict> {
    let (kernels, extension) = if arch.starts_with("gfx") {
        (compute_rocm::compile_kernels(arch)?, "hsaco")
    } else if arch.starts_with("sm_") {
        (compute_cuda::compile_kernels(arch)?, "cubin")
    } else {
        return Err(format!("`{arch}` is not an architecture, such as gfx942 or sm_90").into());
    };
    let cannot_write = |path: &Path, error| format!("cannot write {}: {error}", path.display());
    fs::create_dir_all(output).map_err(|error| cannot_write(output, error))?;
    for kernel in &kernels {
        let path = output.join(format!("{}.{extension}", kernel.name()));
        fs::write(&path, kernel.image()).map_err(|error| cannot_write(&path, error))?;
    }
    let (count, folder) = (kernels.len(), output.display());
    print(format_args!(
        "compiled {count} modules for {arch} into {folder}"
    ))?;
    Ok(Verdict::Fine)
}
