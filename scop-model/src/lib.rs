//! Finds loop nests with static control (SCoPs) in a small SSA IR, and models them as integer sets.
//!
//! | To | Use |
//! |---|---|
//! | write a nest down, or read one | [`Scop`], which parses from text and prints as text; [`jscop`] |
//! | ask what depends on what, and which loops are parallel | [`dependence`] |
//! | run it | [`interpret`] |
//! | write a front end | [`ir`], [`op`], [`detect()`], and [`source`] for names and pragmas |
//! | write a back end | [`guard`] and [`program`], and [`device`] for a GPU |
//!
//! ```
#![doc = include_str!("../examples/parallel_loops.rs")]
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod analysis;
pub mod dependence;
mod detect;
pub mod device;
mod elimination;
pub mod guard;
pub mod interpret;
pub mod ir;
pub mod jscop;
mod model;
pub mod op;
pub mod program;
mod scop;
pub mod source;
mod text;

pub use detect::{
    DetectOptions, Detection, Limit, Obstacle, Reason, Rejection, detect, detect_apart, detect_inside, detect_with,
    is_inlinable, obstacles, remodel,
};
pub use elimination::{Counted, Elimination, eliminations};
pub use model::{Block, BlockProver, Guess, SmallSizes};
pub use scop::*;
pub use text::ParseError;
