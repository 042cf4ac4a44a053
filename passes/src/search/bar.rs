//! What new loops must gain to be worth their code and their compile time.

/// The factor that a nest must gain at its best sizes.
pub(super) const NEEDED_GAIN: f64 = 1.3;
/// What a version must otherwise add to the mean logarithm of the gain.
const WORTH_A_VERSION: f64 = 0.05;

/// The same two figures, for one nest.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    pub gain: f64,
    pub added: f64,
}

impl Bar {
    /// For a nest of this [rarity](crate::Options::rarity).
    pub fn new(rarity: f64) -> Bar {
        Bar { gain: NEEDED_GAIN + (NEEDED_GAIN - 1.0) * libm::log(rarity), added: WORTH_A_VERSION * rarity }
    }
}
