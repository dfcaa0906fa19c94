//! A game's own state in the engine alone, through its public API.

mod components;
mod kit;
mod stow;
mod timers;
