//! What games and clients can work out from the sources of gravity: what a body falls round, its orbit, and its path
//! ahead.
//!
//! All of it is a forecast, which takes nothing to hit or push the body. The engine's own law is in `stigma-zones`.

mod kepler;
mod orbit;
mod path;
mod sources;

pub(crate) use self::kepler::along_conic;
pub use self::orbit::Orbit;
pub use self::path::{Path, PathEnd, PathPoint};
pub use self::sources::{PointMass, Sources};
