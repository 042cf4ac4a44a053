//! A sparse, byte-addressed memory that records what is touched.

use std::collections::{BTreeMap, BTreeSet};

/// The user's memory. A byte that was never written has a fixed value that depends on its address,
/// chosen so that aligned floats are positive and of moderate size.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    written: BTreeMap<u64, u8>,
    touched: BTreeSet<u64>,
}

fn initial(address: u64) -> u8 {
    if address % 4 == 3 { 0x3f } else { (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u8 | 0x80 }
}

impl Memory {
    /// Reads up to eight bytes, least significant first.
    pub fn read(&mut self, address: u64, bytes: u32) -> u64 {
        (0..u64::from(bytes.min(8))).rev().map(|offset| address.wrapping_add(offset)).fold(0, |value, address| {
            self.touched.insert(address);
            value << 8 | u64::from(self.written.get(&address).copied().unwrap_or_else(|| initial(address)))
        })
    }

    /// Writes up to eight bytes, least significant first.
    pub fn write(&mut self, address: u64, bytes: u32, value: u64) {
        for (offset, byte) in (0..u64::from(bytes)).zip(value.to_le_bytes()) {
            self.touched.insert(address.wrapping_add(offset));
            self.written.insert(address.wrapping_add(offset), byte);
        }
    }

    /// The bytes that differ from their first values, by address.
    pub fn changes(&self) -> BTreeMap<u64, u8> {
        self.written
            .iter()
            .filter(|&(&address, &byte)| byte != initial(address))
            .map(|(&address, &byte)| (address, byte))
            .collect()
    }

    /// The addresses that were read or written.
    pub fn touched(&self) -> &BTreeSet<u64> {
        &self.touched
    }
}
