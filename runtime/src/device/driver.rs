//! What the runtime needs of a vendor's driver.

/// The kernels of one nest, in each language.
pub struct Image {
    /// It ends with a zero.
    pub ptx: *const u8,
    pub spirv: *const u8,
    pub spirv_bytes: usize,
}

/// A module, a kernel or a buffer. It is never zero.
pub type Handle = usize;

/// `None` is a failure. Commands run in the order in which they are given.
///
/// The methods are safe to call only with handles that this driver has made, and with pointers to as much as they say.
pub trait Driver {
    /// These come before and after all else that a thread does.
    unsafe fn enter(&self) -> Option<()>;
    unsafe fn leave(&self);

    unsafe fn load(&self, image: &Image) -> Option<Handle>;
    unsafe fn kernel(&self, module: Handle, name: *const u8) -> Option<Handle>;
    unsafe fn allocate(&self, bytes: usize) -> Option<Handle>;
    unsafe fn free(&self, buffer: Handle);
    /// Both are done with the host's memory when they return.
    unsafe fn upload(&self, buffer: Handle, from: *const u8, bytes: usize) -> Option<()>;
    unsafe fn download(&self, buffer: Handle, to: *mut u8, bytes: usize) -> Option<()>;
    /// Each argument is a buffer or a 64-bit integer.
    unsafe fn launch(&self, kernel: Handle, blocks: u32, threads: u32, arguments: &[usize]) -> Option<()>;
    unsafe fn wait(&self) -> Option<()>;
}

/// Both interfaces return zero for a success.
pub fn check(status: i32) -> Option<()> {
    (status == 0).then_some(())
}

/// Declares a table of a library's functions, and the function that loads it.
macro_rules! functions {
    ($($field:ident = $symbol:literal fn($($argument:ty),*) -> $result:ty;)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($argument),*) -> $result),*
        }

        impl Functions {
            fn load(library: &core::ffi::CStr) -> Option<Functions> {
                let library = super::system::Library::open(library)?;
                // SAFETY: each type is that of the vendor's header.
                Some(Functions { $($field: unsafe {
                    core::mem::transmute::<usize, unsafe extern "C" fn($($argument),*) -> $result>(library.find($symbol)?)
                }),* })
            }
        }
    };
}
pub(super) use functions;
