//! What Stigma's benchmark and its peer share, so that both run the same scene and are measured
//! by the same code.

pub mod feed;
mod meter;
pub mod rays;
mod report;
pub mod world;

pub use meter::{Lap, Meter, Subject};
pub use report::{Outcome, Report};
