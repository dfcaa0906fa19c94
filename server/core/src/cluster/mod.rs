//! Many nodes with one universe. `docs/cluster.md` is the manual.
//!
//! Each node has a *shard*: the bodies of its region, and *ghosts* of other nodes' bodies near it. Each part imports
//! only those before it:
//!
//! | part | job | stored |
//! |---|---|---|
//! | `map.rs` | [`ClusterMap`]: the members, and the region of each | yes |
//! | `shard/` | [`ShardState`]: a channel to each peer, and what parcels and letters do to the game | yes |
//! | `planner/` | the steward's choice of the next map | no |
//! | `protocol/` | [`ClusterProtocol`]: heartbeats, pacing, and when to hand off, offer and answer | no |
//!
//! The protocol changes the shard only by a journalled [`ClusterInput`], so a node that recovers knows what it has
//! promised. The server's own `cluster/` and `etcd/` carry the messages and the map.
//!
//! # A handoff
//!
//! It is a two-phase handoff over a write-ahead log, with sequence numbers and cumulative acknowledgements:
//!
//! 1. The sender journals [`Depart`](ClusterInput::Depart). The bodies leave its universe, and become a parcel in its
//!    channel.
//! 2. Once that is on its disk, it *offers* the parcel, again and again until it is answered.
//! 3. The receiver journals [`Accept`](ClusterInput::Accept), and the bodies join its universe.
//! 4. Once that is on its disk, it *answers*.
//! 5. The sender journals [`Answered`](ClusterInput::Answered), and forgets the parcel.
//!
//! The engine's `shard` module chooses what must go (`migration.rs`), packs it (`depart.rs`) and unpacks it (`arrive.rs`).
//! Steps 1 and 3 are in `shard/handoff.rs`, and the others in `protocol/offers.rs`. A [`Letter`] goes the same way.
//!
//! # Invariants
//!
//! - No body or player is ever in two universes, and none is lost, whatever crashes or is delayed.
//! - Nothing is offered or answered before it is durable. No timeout takes anything back.
//! - A node that has lost what a peer has seen of it refuses to go on.

mod map;
mod planner;
mod protocol;
mod shard;
#[cfg(test)]
mod tests;

pub use self::map::{ClusterMap, MemberState, NodeSlot};
pub use self::planner::{WorkSurvey, is_made_of_cuts};
pub use self::protocol::{
    CLUSTER_ALPN, ClusterProtocol, Handoff, HandoffTotals, Heartbeat, NodeConfig, Pacing, PeerHello,
    PeerMessage, PeerStatus, ShardHost, Turn, node_name, shard_of,
};
pub use self::shard::{
    Arrived, ClusterInput, DrainState, Letter, LetterRoute, PeerChannel, PlayerLocation, RemoteOp,
    ShardState, StewardState, Transfer,
};
pub(crate) use self::shard::{Received, ShardEditor, add_players};
