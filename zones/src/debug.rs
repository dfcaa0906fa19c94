//! For a tool that draws the engine at work: its proxies, contacts and zones. No result depends on any of
//! this.
//!
//! This module is for Stigma's own crates, and may change with any release.

use std::collections::BTreeMap;

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Motion};

use crate::base::{Contact, JointId, TickClock};
use crate::physics::broadphase::{Aabb, BoxProbe, MISS_M, ProxyOwner, Search};
use crate::physics::narrowphase::PairView;
use crate::physics::world::PhysicsWorld;
use crate::physics::zone::ZoneContact;
use crate::universe::{Universe, Zone};

pub use crate::base::Work;
pub use crate::physics::zone::{ZoneChange, ZoneTransition};

/// The box of a swept proxy: a lone body or a whole zone stays inside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SweptBox {
    /// The motion of its middle.
    pub motion: Motion,
    /// Half of its size.
    pub half_m: DVec2,
    /// How long until the proxy expires.
    pub ticks_left: u64,
    /// Whether it is a zone's.
    pub is_zone: bool,
}

/// Reads the inside of a universe.
#[derive(Clone, Copy)]
pub struct DebugView<'a> {
    physics: &'a PhysicsWorld,
}

impl<'a> DebugView<'a> {
    /// The inside of `universe`.
    pub fn of(universe: &'a Universe) -> Self {
        Self { physics: &universe.physics }
    }

    /// What its steps have cost.
    pub fn work(self) -> Work {
        self.physics.work()
    }

    /// What the last step, and the commands before it, did to zones.
    pub fn zone_changes(self) -> &'a [ZoneChange] {
        self.physics.zones().changes()
    }

    /// The force in N and the torque in N·m that each of a body's joints bore when it was last solved. One that has not
    /// been solved since it was made or loaded is left out.
    pub fn joint_loads(self, body: BodyId) -> BTreeMap<JointId, [f64; 2]> {
        let (wanted, dt_s) = (self.physics.joints().ids_of(body), self.physics.clock().dt_s);
        let all = self.physics.zones().values().flat_map(|zone| zone.joint_loads());
        all.filter(|(id, _)| wanted.binary_search(id).is_ok())
            .map(|(id, load)| (*id, [load.impulse_n_s / dt_s, load.angular_impulse_n_m_s / dt_s]))
            .collect()
    }

    /// Up to `count` of the boxes that reach into a square and are at least `size_mm` wide or high.
    pub fn swept_boxes(self, centre_mm: I64Vec2, half_mm: i64, size_mm: i64, count: usize) -> Vec<SweptBox> {
        let square = BoxProbe { centre_mm, half_m: DVec2::splat(half_mm as f64 / 1e3) };
        let TickClock { tick, dt_s, .. } = *self.physics.clock();
        // A wide square may hold a million that are too small.
        let (mut found, mut visits_left, search) = (Vec::new(), 16 * count, Search::new(&square));
        self.physics.broadphase().search_now(dt_s, &search, &mut |proxy| {
            let Aabb { lo_mm, hi_mm } = proxy.swept(&(tick..tick), dt_s).start;
            let box_mm = hi_mm.saturating_sub(lo_mm);
            if box_mm.max_element() >= size_mm && found.len() < count {
                let (position_mm, velocity_mm_s) =
                    (lo_mm / 2 + hi_mm / 2, proxy.velocity_mm_s(tick, dt_s).as_ivec2());
                found.push(SweptBox {
                    motion: Motion { position_mm, velocity_mm_s, ..Motion::default() },
                    half_m: box_mm.as_dvec2() / 2000.0,
                    ticks_left: proxy.until.saturating_sub(tick),
                    is_zone: matches!(proxy.id.kind(), ProxyOwner::Zone(_)),
                });
            }
            visits_left = visits_left.saturating_sub(1);
            if visits_left == 0 || found.len() >= count {
                search.limit_m.set(-MISS_M);
            }
        });
        found
    }
}

/// Where up to `count` of a zone's contacts are.
pub fn contact_points(zone: Zone, count: usize) -> Vec<Contact> {
    let (bodies, clock) = (zone.physics.bodies().reader(), zone.physics.clock());
    let measure = |contact: &ZoneContact| {
        let [one, other] = contact.entities.map(|entity| bodies.ballistic(entity, clock));
        let pair = PairView::new(&one, &other, clock);
        Some(pair.contact(&pair.nearest_proximity(0.0)?, 0.0, 0.0))
    };
    zone.zone.contacts.values().take(count).filter_map(measure).collect()
}
