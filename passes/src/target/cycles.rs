//! The unit in which plans are compared.

use std::ops::{Add, AddAssign, Div, Mul};

/// The time that some loops are expected to take over one run of the SCoP, at the sizes that are assumed for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Cycles(pub(super) f64);

impl Cycles {
    /// Of so many instances, each of which takes `each` cycles.
    pub fn of(instances: f64, each: f64) -> Cycles {
        Cycles(instances * each)
    }

    pub fn total_cmp(&self, other: &Cycles) -> std::cmp::Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl Add for Cycles {
    type Output = Cycles;

    fn add(self, other: Cycles) -> Cycles {
        Cycles(self.0 + other.0)
    }
}

impl AddAssign for Cycles {
    fn add_assign(&mut self, other: Cycles) {
        self.0 += other.0;
    }
}

impl Mul<Cycles> for f64 {
    type Output = Cycles;

    fn mul(self, cycles: Cycles) -> Cycles {
        Cycles(self * cycles.0)
    }
}

/// A speed-up or a share. No loop takes less than a cycle.
impl Div for Cycles {
    type Output = f64;

    fn div(self, other: Cycles) -> f64 {
        self.0 / other.0.max(1.0)
    }
}
