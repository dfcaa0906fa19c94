//! Adding a scenario's bodies to a running game, and removing them again.

use stigma_zones::{Placement, Space};

use super::Game;
use super::world::World;
use crate::error::Error;

/// # Spaces
///
/// [`named_in`](stigma_zones::Universe::named_in) and [`bodies_in`](stigma_zones::Universe::bodies_in) find a space's
/// bodies, and `get::<Space>(body)` says which a body is in.
impl<G: Game> World<G> {
    /// Makes all the bodies, fields and joints of a scenario, or none. The scenario's origin goes where `at` says, with
    /// that velocity and angle. Errors call the text `name`.
    ///
    /// It may have from 1 to 50,000 bodies, and no emitters, commands, `[player]` or `[node]`. Its kinds stay its own.
    ///
    /// ```
    /// # use stigma_core::prelude::*;
    /// const ARENA: &str = r#"
    ///     [[body]]
    ///     name = "flag"
    ///     shape = { circle = 2 }
    ///     position = [300, 0]
    /// "#;
    ///
    /// # struct Duel;
    /// # impl Game for Duel { const NAME: &str = "duel"; type Input = (); type Message = (); type Notice = (); type Signal = (); }
    /// # let mut game = Simulation::new(Duel)?;
    /// # let world = game.world_mut();
    /// let far_mm = I64Vec2::new(0, 1_000_000_000_000);
    /// let arena = world.add_space("arena", ARENA, Placement::new(far_mm, IVec2::ZERO, Angle::default()))?;
    /// assert_eq!(world.named_in(arena, "flag").unwrap().position_mm(), far_mm + I64Vec2::new(300_000, 0));
    ///
    /// world.remove_space(arena)?;
    /// assert_eq!(world.bodies().len(), 0);
    /// # Ok::<(), stigma_core::Error>(())
    /// ```
    pub fn add_space(&mut self, name: &str, scenario: &str, at: Placement) -> Result<Space, Error> {
        self.act(|state| state.add_space(name, scenario, at))
    }

    /// Removes every body that is in a space, wherever it has gone since. Other nodes remove theirs a few ticks later.
    pub fn remove_space(&mut self, space: Space) -> Result<(), Error> {
        self.act(|state| state.remove_space(space))
    }
}
