//! What the listeners have in common: sockets, and limits on strangers.
//!
//! | file | job |
//! |---|---|
//! | `bind.rs` | dual-stack sockets, and the address that clients are given |
//! | `admission.rs` | admission control, with a fair share for each address |
//! | `token_bucket.rs` | how often one client may do something |
//! | `hosts.rs`, `https.rs` | hosts' names, and whom the server's own requests trust |

mod admission;
pub(crate) mod bind;
mod hosts;
mod https;
mod token_bucket;

pub(crate) use self::admission::{Admission, Ticket, network_of};
pub(crate) use self::bind::prepare_for_quic;
pub(crate) use self::hosts::{host_of, is_loopback};
pub(crate) use self::https::system_tls;
pub(crate) use self::token_bucket::TokenBucket;
