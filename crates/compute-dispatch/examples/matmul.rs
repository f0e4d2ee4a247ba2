//! Multiplies two matrices on whichever side is faster, and says which that was.

use compute_dispatch::{HostView, HostViewMut, Policy, Result, dispatch_matmul};

fn main() -> Result<()> {
    let a = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let b = [7.0f32, 8.0, 9.0, 10.0, 11.0, 12.0];
    let mut c = [0.0f32; 4];
    let route = dispatch_matmul(
        HostView::new(&a, &[2, 3])?,
        HostView::new(&b, &[3, 2])?,
        HostViewMut::new(&mut c, &[2, 2])?,
        &Policy::Auto,
    )?;
    println!("{c:?}, computed on {route}");
    Ok(())
}
