//! Which bodies a query finds.

use stigma_protocol::BodyId;

use super::target::Target;
use crate::base::Layers;

/// Which bodies a query finds, and whether it tells their parts apart.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Filter<'a> {
    pub(crate) layers: Layers,
    except: &'a [BodyId],
    has_triggers: bool,
    pub(super) passed_parts: Layers,
    pub(super) is_per_part: bool,
    pub(crate) is_partial: bool,
}

impl Default for Filter<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Filter<'a> {
    /// Every body but the triggers, with one hit for each.
    pub const fn new() -> Self {
        Self {
            layers: Layers::ALL,
            except: &[],
            has_triggers: false,
            passed_parts: Layers::NONE,
            is_per_part: false,
            is_partial: false,
        }
    }

    /// Only the bodies in these layers.
    pub fn in_layers(self, layers: impl Into<Layers>) -> Self {
        Self { layers: layers.into(), ..self }
    }

    /// Not these bodies, which need not exist. The list replaces any earlier one, and should be short.
    pub const fn except(self, bodies: &'a [BodyId]) -> Self {
        Self { except: bodies, ..self }
    }

    /// Not the parts that have one of these layers as their own, such as floors.
    pub fn over_parts(self, layers: impl Into<Layers>) -> Self {
        Self { passed_parts: layers.into(), ..self }
    }

    /// Triggers too.
    pub const fn with_triggers(self) -> Self {
        Self { has_triggers: true, ..self }
    }

    /// One hit for each part that is found, and not just for a body's nearest.
    pub const fn per_part(self) -> Self {
        Self { is_per_part: true, ..self }
    }

    /// In a cluster, gives what this node knows where the query would otherwise end in
    /// [`Error::OutOfSight`](crate::Error::OutOfSight).
    pub const fn partial(self) -> Self {
        Self { is_partial: true, ..self }
    }

    #[inline]
    pub(super) fn admits(&self, target: &Target) -> bool {
        self.layers.contains(target.layer)
            && (self.has_triggers || !target.is_trigger)
            && !self.except.contains(&target.id)
    }
}
