//! The root from which the build script compiles the device runtime to bitcode. The tests compile the same module.

#![no_std]

#[path = "device/mod.rs"]
mod device;
