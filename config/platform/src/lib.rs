//! What differs between operating systems and is needed by both of Stigma's programs: the encoding of
//! [`text`] files, the signals that ask a program to stop, the limit on open files, and the errors of UDP sockets on
//! Windows.
//!
//! It is for Stigma's own crates, and is no part of the public API.

#[cfg(feature = "open-files")]
pub mod open_files;
#[cfg(feature = "signals")]
pub mod signals;
pub mod text;
#[cfg(windows)]
pub mod udp;
