//! A body as a query judges it.

use stigma_protocol::{BodyId, Motion};

use crate::base::{Layer, TickClock};
use crate::physics::body::{BodyProps, StoredMotion};
use crate::physics::shape::CookedShape;

/// A body as it is now.
pub(super) struct Target<'a> {
    pub id: BodyId,
    pub motion: Motion,
    pub shape: &'a CookedShape,
    pub layer: Layer,
    pub is_trigger: bool,
}

impl<'a> Target<'a> {
    #[inline]
    pub(super) fn new(id: BodyId, state: &StoredMotion, props: &'a BodyProps, clock: &TickClock) -> Self {
        let BodyProps { layer, is_trigger, .. } = *props;
        Self { id, motion: state.now(clock).motion, shape: &props.shape, layer, is_trigger }
    }
}
