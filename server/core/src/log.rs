//! The targets of this crate's log events. They are under `stigma_server`, so that one `RUST_LOG` filter covers a whole
//! server.

pub(crate) const GAME_LOG: &str = "stigma_server::game";
pub(crate) const CLUSTER_LOG: &str = "stigma_server::cluster";
