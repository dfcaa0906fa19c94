//! Stigma's client as a C library. `include/stigma.h` is generated from these sources, and `docs/c.md` is the manual.
//!
//! It is a thin layer over `stigma-client`. A client is a number and not a pointer, and all that it gives is copied into
//! the caller's memory, so nothing can dangle. Each function runs inside `result::guard`, which turns a panic into a result.

#![expect(unsafe_code, reason = "this crate is the boundary with C")]
#![expect(clippy::missing_safety_doc, reason = "the top of the header has the one contract for all pointers")]

#[cfg(panic = "abort")]
compile_error!("a panic has to unwind, or it would end the program that has loaded this library");

mod acting;
mod clients;
mod connection;
mod pointers;
mod result;
mod seeing;
mod types;
mod values;

pub use self::acting::*;
pub use self::connection::*;
pub use self::result::{StigmaResult, stigma_last_error};
pub use self::seeing::*;
pub use self::types::*;
pub use self::values::*;
