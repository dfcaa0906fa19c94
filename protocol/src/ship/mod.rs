//! The laws by which a player's own body answers the helm. A server runs them, and a client predicts by them.

mod helm;
mod thrusters;
mod walk;

pub use self::helm::{Handling, Helm, Response};
pub use self::thrusters::{Propulsion, Thruster};
pub use self::walk::{Deck, Gait};
