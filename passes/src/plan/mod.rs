//! Plans: how a nest's instances are to be ordered, as values that can be compared, printed, stored and replayed.
//!
//! A [`Plan`] works from the outermost loop inwards on a [`Group`] of [`Piece`]s, each some instances of one
//! statement. Its [`Step`]s open loops around all the pieces, or divide and copy them. Then it hands the pieces to the
//! plans inside it, which run one after the other. This one clears a vector, and then adds a matrix's rows to it:
//!
//! ```text
//! run Clear {
//!   L0: loop i0 independent
//! }
//! run Add {
//!   L0: tile i0 by 1024
//!   register-tile rows 4 along i1 vectors 2 width 4 along i0 over i0
//! }
//! ```
//!
//! Nothing here chooses anything, or asks whether a step is legal. Strategies propose plans, the search ranks them,
//! [`apply`] carries one out, and the checker judges the result.

mod apply;
mod descent;
mod estimate;
mod group;
mod loops;
mod pack;
mod piece;
mod rolling;
mod shape;
mod split;
mod step;
mod stored;
mod text;

pub(crate) use apply::{Applied, Origin, Scheduled, apply};
pub(crate) use descent::Descent;
pub(crate) use estimate::{SHORT, advances, is_time, windows};
pub(crate) use group::{Group, Hyperplane, PieceId, Prepared, Scope};
pub(crate) use piece::{Direction, Piece, linear_part, slope, tile_end, tile_start, unit};
pub(crate) use rolling::Rolling;
pub use shape::Shape;
pub use step::Plan;
pub(crate) use step::{
    Along, Axis, Binding, Cut, Label, Operand, Pack, Part, Prefetch, RegisterTiling, Selector, Step, Tile, TilePurpose,
    Tiled,
};
pub(crate) use stored::MAX_SERIAL_VERSIONS;
pub use stored::{Fingerprint, PlanFile, PlannedVersion, StoredPlan};
pub use text::ParseError;

use crate::CheckError;

/// A step that does not fit its group is [`CheckError::Illegal`].
pub(crate) type Result<T> = std::result::Result<T, CheckError>;

fn refuse<T>(complaint: String) -> Result<T> {
    Err(CheckError::Illegal(complaint))
}
