//! The engine's promises, tested through its public API.

mod anchors;
mod commands;
mod crowds;
mod duels;
mod floors;
mod gravity;
mod jams;
mod kit;
mod landing;
mod oracle;
mod piles;
mod random;
