//! Turns a crash into an error message. LLVM's reader trusts its input, and so faults on some corrupt bitcode.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicPtr, Ordering};

static MESSAGE: AtomicPtr<String> = AtomicPtr::new(std::ptr::null_mut());

extern "C" fn leave(_signal: libc::c_int) {
    // SAFETY: a message is stored before this handler is set, and never freed. Both calls are async-signal-safe.
    unsafe {
        let message = &*MESSAGE.load(Ordering::Acquire);
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1);
    }
}

/// Has a crash from now on end the process as an error with this message.
pub fn report_as(message: &str) {
    MESSAGE.store(Box::into_raw(Box::new(format!("conure: error: {message}\n"))), Ordering::Release);
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGABRT] {
        // SAFETY: all zeroes is a valid `sigaction`. Rust gives each thread the stack that an overflow needs.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (leave as *const () as usize, libc::SA_ONSTACK);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}
