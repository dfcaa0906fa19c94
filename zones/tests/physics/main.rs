//! The engine's promises, tested through its public API.

mod anchors;
mod bodies;
mod broadphase;
mod chaos;
mod commands;
mod conservation;
mod crowds;
mod duels;
mod fights;
mod floors;
mod free_fall;
mod gravity;
mod jams;
mod joints;
mod kit;
mod landing;
mod locks;
mod machines;
mod meetings;
mod oracle;
mod piles;
mod random;
mod recoil;
mod shards;
mod stacks;
