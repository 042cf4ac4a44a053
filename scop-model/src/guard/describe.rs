//! A guard's assumptions, in words.

use super::{Assumption, AssumptionKind, Guard, Step};
use std::fmt;

impl AssumptionKind {
    /// Every kind that the model and the passes assume.
    pub const ALL: &[AssumptionKind] = {
        use AssumptionKind::*;
        &[
            NoAlias,
            NoWrap,
            InRange,
            DeadExit,
            UnitStride,
            SameValue,
            Rectangular,
            SmallParameters,
            Profitable,
            Imported,
            Dense,
            SmallScratch,
        ]
    };

    /// Its name among the statistics, and what it says.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            AssumptionKind::NoAlias => ("no_alias", "no written array overlaps another"),
            AssumptionKind::NoWrap => ("no_wrap", "index arithmetic does not wrap"),
            AssumptionKind::InRange => ("in_range", "subscripts stay within their rows"),
            AssumptionKind::DeadExit => ("dead_exit", "no bounds check or assertion fails, and no vector has to grow"),
            AssumptionKind::UnitStride => ("unit_stride", "adjacent elements are contiguous"),
            AssumptionKind::SameValue => ("same_value", "sizes that are reloaded or swapped stay the same"),
            AssumptionKind::Rectangular => ("rectangular", "all rows have one length"),
            AssumptionKind::SmallParameters => ("small_parameters", "sizes are far from overflow"),
            AssumptionKind::SmallOffset => ("small_offset", "the offsets of narrow factors are small"),
            AssumptionKind::Profitable => ("profitable", "the loops are long enough to gain"),
            AssumptionKind::Imported => ("imported", "the imported context holds"),
            AssumptionKind::Dense => ("dense", "no test of the data skips an inner loop"),
            AssumptionKind::SmallScratch => ("small_scratch", "the scratch memory stays within its bound"),
            AssumptionKind::Processor => ("processor", "the processor has the instructions of the new code"),
            AssumptionKind::Device => ("device", "a device is at hand and runs the kernels"),
        }
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.words().1)?;
        self.location.iter().try_for_each(|location| write!(f, " ({location})"))
    }
}

impl Step {
    /// What it tests, if it is a single test. Each probe of a walk has an assumption of its own.
    pub fn assumption(&self) -> Option<&Assumption> {
        match self {
            Step::Define(..) | Step::Walk(_) => None,
            Step::Require(_, assumption)
            | Step::Scan(_, assumption)
            | Step::Separate(_, assumption)
            | Step::Inspect(_, assumption) => Some(assumption),
        }
    }

    /// What each of its tests assumes.
    pub fn assumptions(&self) -> impl Iterator<Item = &Assumption> {
        let probes = if let Step::Walk(walk) = self { &walk.probes[..] } else { &[] };
        self.assumption().into_iter().chain(probes.iter().map(|probe| &probe.assumption))
    }
}

impl Guard {
    /// What each of its tests assumes.
    pub fn assumptions(&self) -> impl Iterator<Item = &Assumption> {
        self.steps.iter().flat_map(Step::assumptions)
    }
}
