//! How the mass of a shape is stated.

use serde::{Deserialize, Serialize};

use crate::base::{Error, require};

/// How heavy a body is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mass {
    /// The whole body's mass.
    Kg(f64),
    /// Its mass for each square metre.
    KgPerM2(f64),
}

pub(crate) fn check_mass(mass: Mass) -> Result<(), Error> {
    match mass {
        Mass::Kg(kg) => require((1e-12..=1e45).contains(&kg), "mass", "from 1e-12 to 1e45 kg"),
        Mass::KgPerM2(kg_m2) => require((1e-9..=1e30).contains(&kg_m2), "density", "from 1e-9 to 1e30 kg/m²"),
    }
}
