//! Questions about where bodies are: rays, shape casts, overlaps, the nearest, and what a sensor sees.
//!
//! Each is a method of [`Universe`](crate::Universe) that takes a [`Filter`] and gives [`Hit`]s in
//! order of distance and then id. They see the universe as it is now, change nothing, and can be
//! asked from many threads at once.
//!
//! ```
//! use stigma_zones::query::Filter;
//! use stigma_zones::{BodySpec, I64Vec2, Shape, Universe};
//!
//! let mut universe = Universe::default();
//! let ship = universe.spawn(BodySpec::new(Shape::rectangle(8000, 3000)))?;
//! let mut rock = BodySpec::new(Shape::circle(2000));
//! rock.position_mm = I64Vec2::new(50_000, 0);
//! let rock = universe.spawn(rock)?;
//!
//! let aim_mm = I64Vec2::new(1_000_000, 0);
//! let hit = universe.cast_ray(I64Vec2::ZERO, aim_mm, Filter::new().except(&[ship]))?.unwrap();
//!
//! assert_eq!((hit.body, hit.distance_mm), (rock, 48_000));
//! # Ok::<(), stigma_zones::Error>(())
//! ```

mod cast;
mod convex;
mod filter;
mod hit;
mod layer_index;
mod long;
mod lookup;
mod nearby;
mod scan;
mod search;
mod target;

pub use self::filter::Filter;
pub use self::hit::Hit;
pub(crate) use self::lookup::{QueryCache, QueryContext};
pub use self::nearby::Sensor;
pub use self::scan::Blip;

/// Outlines this close touch, so that rounding does not decide a case that is exact in millimetres.
const TOUCH_M: f64 = 1e-9;
