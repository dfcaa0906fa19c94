//! Idempotency keys: what each request of the last day came to, so that a repeat gets the same reply and does nothing.
//!
//! A receipt is a component of the request's holder. So it goes wherever the holder goes, and a crash undoes it only
//! together with what the request did.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stigma_protocol::Component;
use stigma_zones::Universe;
use xxhash_rust::xxh3::xxh3_64;

use super::request::{BackendReply, BackendRequest, CommandOutcome};

/// How long a receipt is kept, in seconds of game time.
pub(crate) const RECEIPT_S: u64 = 24 * 3600;

/// The most that a receipt keeps of an answer or an error.
pub(crate) const ANSWER_BYTES_MAX: usize = 1024;

/// An account's receipts go with it in each parcel, so they get less room than a node's.
const ACCOUNT_RECEIPT_BYTES_MAX: usize = 128 << 10;

const NODE_RECEIPT_BYTES_MAX: usize = 2 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RequestReceipt {
    key_digest: [u8; 16],
    body_digest: u64,
    tick: u64,
    outcome: CommandOutcome,
}

/// One holder's receipts, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Receipts(Vec<RequestReceipt>);

impl Component for Receipts {
    const NAME: &'static str = "stigma-receipts";
}

fn key_digest(request: &BackendRequest) -> [u8; 16] {
    *Sha256::digest(&request.key).first_chunk().expect("SHA-256 has 32 bytes")
}

impl Receipts {
    /// The reply, if the request is not to be run: its key has been used, or there is no room for its receipt.
    pub(crate) fn check(universe: &mut Universe, request: &BackendRequest) -> Option<BackendReply> {
        let now = universe.tick();
        let kept_ticks = RECEIPT_S * u64::from(universe.settings().tick_rate.hz());
        let Self(all) = universe.get_mut(request.holder())?;
        all.drain(..all.partition_point(|it| it.tick.saturating_add(kept_ticks) < now));

        let key_digest = key_digest(request);
        let bytes = |it: &RequestReceipt| 32 + it.outcome.text().len();
        let bytes_max =
            if request.account.is_some() { ACCOUNT_RECEIPT_BYTES_MAX } else { NODE_RECEIPT_BYTES_MAX };
        match all.iter().find(|it| it.key_digest == key_digest) {
            Some(receipt) if receipt.body_digest != xxh3_64(request.bytes()) => Some(BackendReply::KeyReused),
            Some(RequestReceipt { tick, outcome, .. }) => {
                Some(BackendReply::Settled { tick: *tick, is_repeat: true, outcome: outcome.clone() })
            }
            None => (all.iter().map(bytes).sum::<usize>() >= bytes_max).then_some(BackendReply::NoRoom),
        }
    }

    /// Keeps what a request has come to, and gives its reply.
    pub(crate) fn add(
        universe: &mut Universe,
        request: &BackendRequest,
        mut outcome: CommandOutcome,
    ) -> BackendReply {
        if let CommandOutcome::Refused(why) | CommandOutcome::HalfDone(why) = &mut outcome {
            why.truncate(why.floor_char_boundary(ANSWER_BYTES_MAX));
        }
        let tick = universe.tick();
        let mut receipts = universe.remove::<Self>(request.holder()).unwrap_or_default();
        receipts.0.push(RequestReceipt {
            key_digest: key_digest(request),
            body_digest: xxh3_64(request.bytes()),
            tick,
            outcome: outcome.clone(),
        });
        // This fails if the command has had its own account forgotten.
        let _ = universe.insert(request.holder(), receipts);
        BackendReply::Settled { tick, is_repeat: false, outcome }
    }
}
