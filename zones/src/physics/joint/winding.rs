//! How a rod or a rope comes to a new length.

/// What a joint's length is doing in one step. Only one that is not still may do work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Winding {
    Still,
    /// It has yet to reach its length. Its bodies are moved there, and keep no speed from that.
    Settling,
    /// The same, in the step after a single change. The move counts towards its breaking force.
    Jumping,
    /// Its length has changed before this step and the last, so its bodies move at that rate in earnest.
    Reeling,
}

/// The recent changes to a joint's length, as bits. They are part of the storage format.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Winch(pub u32);

impl Winch {
    const UNREACHED: u32 = 1;
    const CHANGED: u32 = 2;
    const CHANGED_BEFORE: u32 = 4;

    /// That of a new joint.
    pub(crate) fn new(is_given_length: bool) -> Self {
        Self(if is_given_length { Self::UNREACHED } else { 0 })
    }

    pub(crate) fn winding(self) -> Winding {
        match (self.0 & Self::CHANGED != 0, self.0 & Self::CHANGED_BEFORE != 0) {
            (true, true) => Winding::Reeling,
            (true, false) => Winding::Jumping,
            _ if self.is_idle() => Winding::Still,
            _ => Winding::Settling,
        }
    }

    pub(super) fn is_idle(self) -> bool {
        self.0 == 0
    }

    pub(super) fn note_change(&mut self) {
        self.0 |= Self::CHANGED;
    }

    pub(super) fn end_step(&mut self, has_reached: bool) {
        let before = if self.0 & Self::CHANGED != 0 { Self::CHANGED_BEFORE } else { 0 };
        self.0 = before | if has_reached { 0 } else { Self::UNREACHED };
    }
}
