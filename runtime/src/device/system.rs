//! What the device runtime asks of the C library.

use core::ffi::{CStr, c_char, c_int, c_void};

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    safe fn dlerror() -> *mut c_char;
    fn getenv(name: *const c_char) -> *const c_char;
    safe fn getauxval(key: usize) -> usize;
    pub safe fn getpid() -> c_int;
    pub safe fn malloc(bytes: usize) -> *mut c_void;
    pub fn free(memory: *mut c_void);
}

/// It is never unloaded, as a driver has threads of its own.
pub struct Library(*mut c_void);

/// Leaves no message for the program's own `dlerror` to find.
fn found(address: *mut c_void) -> Option<*mut c_void> {
    if address.is_null() {
        dlerror();
    }
    (!address.is_null()).then_some(address)
}

impl Library {
    pub fn open(name: &CStr) -> Option<Library> {
        const NOW: c_int = 2;
        const LOADER_ADDRESS: usize = 7;
        // A static program can load libraries, and a driver then crashes it.
        if getauxval(LOADER_ADDRESS) == 0 {
            return None;
        }
        found(unsafe { dlopen(name.as_ptr(), NOW) }).map(Library)
    }

    pub fn find(&self, name: &CStr) -> Option<usize> {
        found(unsafe { dlsym(self.0, name.as_ptr()) }).map(|address| address as usize)
    }
}

/// The value of a variable of the environment, which is empty if it is not set.
pub fn variable(name: &CStr) -> &'static [u8] {
    let value = unsafe { getenv(name.as_ptr()) };
    if value.is_null() { b"" } else { unsafe { CStr::from_ptr(value) }.to_bytes() }
}
