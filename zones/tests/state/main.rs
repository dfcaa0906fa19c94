//! A game's own state in the engine alone, through its public API.

mod changes;
mod components;
mod kit;
mod layouts;
mod pre_copy;
mod stow;
mod timers;
