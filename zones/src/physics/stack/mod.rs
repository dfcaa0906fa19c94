//! Stacks: many bodies that were made in one place.
//!
//! A thousand bodies inside each other would be half a million contacts. So before a tick looks for any pair, each new
//! body that is buried in many others (`find`) is moved to a free place nearby (`spread`). It keeps its velocity.
//!
//! Invariants:
//!
//! - No body is moved through a wall, or through anything else that is much larger than itself.
//! - Grids only find candidates. The outcome is the same in every frame.

mod find;
mod spread;

use glam::I64Vec2;

pub(crate) use self::find::find_stacked;
pub(crate) use self::spread::spread;

/// A square of a grid. Bodies whose sizes lie between the same two powers of two have one grid, whose squares are at
/// least as wide as they are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cell {
    size_log2: u32,
    row: i64,
    column: i64,
}

impl Cell {
    fn of(position_mm: I64Vec2, reach_m: f64) -> Self {
        let size_log2 = ((2e3 * reach_m) as u64 + 2).ilog2() + 1;
        Self { size_log2, row: position_mm.y >> size_log2, column: position_mm.x >> size_log2 }
    }

    fn moved(self, columns: i64, rows: i64) -> Self {
        Self { row: self.row + rows, column: self.column + columns, ..self }
    }
}
