//! The engine's promises, tested through its public API.

mod anchors;
mod commands;
mod crowds;
mod duels;
mod gravity;
mod kit;
mod landing;
mod oracle;
mod piles;
mod random;
