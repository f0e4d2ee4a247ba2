//! Raw calls into the simulated libraries.

use std::ffi::CString;
use std::sync::LazyLock;

use libloading::Library;

fn open(name: &str) -> Library {
    // SAFETY: the simulator's libraries only allocate when they load.
    unsafe { Library::new(name) }.unwrap()
}

pub static HIP: LazyLock<Library> = LazyLock::new(|| open("libamdhip64.so.6"));
pub static ROCBLAS: LazyLock<Library> = LazyLock::new(|| open("librocblas.so.4"));

/// Calls a C function whose parameters have the types of these arguments, and gives its status.
/// Device addresses and handles are `usize`.
macro_rules! status {
    ($library:ident.$name:ident($($argument:expr),*)) => {{
        let name = stringify!($name);
        // SAFETY: the arguments match the simulator's declaration, and it checks their values.
        unsafe {
            let function = $crate::hip::$library
                .get::<unsafe extern "C" fn($($crate::hip::inferred!($argument)),*) -> i32>(name);
            function.unwrap()($($argument),*)
        }
    }};
}

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

macro_rules! call {
    ($($call:tt)*) => { assert_eq!($crate::hip::status!($($call)*), 0) };
}

pub(crate) use {call, inferred, status};

pub const DEFAULT_STREAM: usize = 0;
pub const TO_DEVICE: i32 = 1;
pub const TO_HOST: i32 = 2;

pub fn allocate(floats: usize) -> usize {
    let mut address = 0_usize;
    call!(HIP.hipMalloc(&raw mut address, 4 * floats));
    address
}

pub fn upload(values: &[f32]) -> usize {
    let address = allocate(values.len());
    call!(HIP.hipMemcpy(address, values.as_ptr(), size_of_val(values), TO_DEVICE));
    address
}

pub fn download(address: usize, floats: usize) -> Vec<f32> {
    let mut values = vec![0.0; floats];
    call!(HIP.hipMemcpy(values.as_mut_ptr(), address, 4 * floats, TO_HOST));
    values
}

pub fn non_blocking_stream() -> usize {
    let mut stream = 0_usize;
    call!(HIP.hipStreamCreateWithFlags(&raw mut stream, 1_u32));
    stream
}

/// Compiles `body` as a kernel of at most 256 threads, with the parameter `float* x`.
/// Gives its code, or the compiler's log.
pub fn compile(architecture: &str, body: &str) -> Result<Vec<u8>, String> {
    let source =
        format!("extern \"C\" __global__ void __launch_bounds__(256) k(float* x) {{ {body} }}");
    let source = CString::new(source).unwrap();
    let option = CString::new(format!("--offload-arch={architecture}")).unwrap();
    let options = [option.as_ptr()];
    let (mut program, mut size) = (0_usize, 0_usize);
    call!(HIP.hiprtcCreateProgram(
        &raw mut program,
        source.as_ptr(),
        0_usize,
        0,
        0_usize,
        0_usize
    ));
    if status!(HIP.hiprtcCompileProgram(program, 1, options.as_ptr())) != 0 {
        call!(HIP.hiprtcGetProgramLogSize(program, &raw mut size));
        let mut log = vec![0_u8; size];
        call!(HIP.hiprtcGetProgramLog(program, log.as_mut_ptr()));
        return Err(String::from_utf8_lossy(&log).into());
    }
    call!(HIP.hiprtcGetCodeSize(program, &raw mut size));
    let mut code = vec![0_u8; size];
    call!(HIP.hiprtcGetCode(program, code.as_mut_ptr()));
    Ok(code)
}

/// Compiles and loads such a kernel.
pub fn kernel(architecture: &str, body: &str) -> usize {
    let code = compile(architecture, body).unwrap_or_else(|log| panic!("{log}"));
    let (mut module, mut function) = (0_usize, 0_usize);
    call!(HIP.hipModuleLoadData(&raw mut module, code.as_ptr()));
    call!(HIP.hipModuleGetFunction(&raw mut function, module, c"k".as_ptr()));
    function
}

/// Launches with 256 bytes of dynamic shared memory, and waits.
pub fn launch(kernel: usize, blocks: u32, threads: u32, x: usize) {
    let arguments = [&raw const x];
    call!(HIP.hipModuleLaunchKernel(
        kernel,
        blocks,
        1,
        1,
        threads,
        1,
        1,
        256,
        DEFAULT_STREAM,
        arguments.as_ptr(),
        0_usize
    ));
    call!(HIP.hipDeviceSynchronize());
}
