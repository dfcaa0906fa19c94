//! Short ways to build scenes and to measure them, in SI units.

use stigma_zones::save::{PreCopy, Restorer, Snapshot};
use stigma_zones::{
    Body, BodyId, BodySpec, Contact, DVec2, Error, Event, I64Vec2, IVec2, Mass, Mobility, Registry, Shape,
    Universe,
};

pub(crate) fn mm(length_m: f64) -> i64 {
    (length_m * 1e3).round() as i64
}

pub(crate) fn mm2(vector_m: DVec2) -> I64Vec2 {
    (vector_m * 1e3).round().as_i64vec2()
}

pub(crate) fn mm_s(velocity_m_s: DVec2) -> IVec2 {
    mm2(velocity_m_s).as_ivec2()
}

pub(crate) fn ball(radius_m: f64) -> BodySpec {
    BodySpec::new(Shape::circle(mm(radius_m)))
}

pub(crate) fn block(width_m: f64, height_m: f64) -> BodySpec {
    BodySpec::new(Shape::rectangle(mm(width_m), mm(height_m)))
}

pub(crate) trait Spec: Sized {
    fn with(self, change: impl FnOnce(&mut BodySpec)) -> Self;

    fn at(self, position_m: impl Into<DVec2>) -> Self {
        self.with(|spec| spec.position_mm = mm2(position_m.into()))
    }

    fn moving(self, velocity_m_s: impl Into<DVec2>) -> Self {
        self.with(|spec| spec.velocity_mm_s = mm_s(velocity_m_s.into()))
    }

    fn pushed(self, force_n: impl Into<DVec2>) -> Self {
        self.with(|spec| spec.force_n = force_n.into())
    }

    fn kg(self, mass_kg: f64) -> Self {
        self.with(|spec| spec.mass = Mass::Kg(mass_kg))
    }

    fn spinning(self, spin_rad_s: f64) -> Self {
        self.with(|spec| spec.spin_rad_s = spin_rad_s)
    }

    fn bouncy(self, restitution: f64) -> Self {
        self.with(|spec| spec.restitution = restitution)
    }

    fn rough(self, friction: f64) -> Self {
        self.with(|spec| spec.friction = friction)
    }

    fn kinematic(self) -> Self {
        self.with(|spec| spec.mobility = Mobility::Kinematic)
    }

    fn fixed(self) -> Self {
        self.with(|spec| spec.mobility = Mobility::Static)
    }

    fn attracting(self) -> Self {
        self.with(|spec| spec.gravity = true)
    }
}

impl Spec for BodySpec {
    fn with(mut self, change: impl FnOnce(&mut BodySpec)) -> Self {
        change(&mut self);
        self
    }
}

pub(crate) trait Lab {
    fn add(&mut self, spec: BodySpec) -> BodyId;
    /// Steps for this long, and returns the events.
    fn run(&mut self, duration_s: f64) -> Vec<Event>;
    fn the(&self, id: BodyId) -> Body<'_>;

    fn position_m(&self, id: BodyId) -> DVec2 {
        self.the(id).motion().position_mm.as_dvec2() / 1e3
    }

    fn velocity_m_s(&self, id: BodyId) -> DVec2 {
        velocity_m_s(self.the(id))
    }
}

impl Lab for Universe {
    fn add(&mut self, spec: BodySpec) -> BodyId {
        self.spawn(spec).unwrap()
    }

    fn run(&mut self, duration_s: f64) -> Vec<Event> {
        let mut events = Vec::new();
        for _ in 0..(duration_s * f64::from(self.settings().tick_rate.hz())).round() as u64 {
            self.step();
            events.extend_from_slice(self.events());
        }
        events
    }

    fn the(&self, id: BodyId) -> Body<'_> {
        self.body(id).unwrap()
    }
}

pub(crate) fn starts(events: &[Event]) -> Vec<Contact> {
    events
        .iter()
        .filter_map(|event| if let Event::ContactStart(contact) = event { Some(*contact) } else { None })
        .collect()
}

pub(crate) fn velocity_m_s(body: Body) -> DVec2 {
    body.motion().velocity_mm_s.as_dvec2() / 1e3
}

pub(crate) fn dynamic(universe: &Universe) -> impl Iterator<Item = Body<'_>> {
    universe.bodies().filter(|body| body.mobility() == Mobility::Dynamic)
}

pub(crate) fn momentum_n_s(universe: &Universe) -> DVec2 {
    dynamic(universe).map(|body| velocity_m_s(body) * body.mass_kg()).sum()
}

/// As seen by an observer moving at `frame_m_s`, with each speed less by `allowance_m_s`.
pub(crate) fn energy_j(body: Body, frame_m_s: DVec2, allowance_m_s: f64) -> f64 {
    let speed_m_s = (velocity_m_s(body).distance(frame_m_s) - allowance_m_s).max(0.0);
    (body.mass_kg() * speed_m_s.powi(2) + body.inertia_kg_m2() * body.motion().spin_rad_s.powi(2)) / 2.0
}

pub(crate) fn reach_m(body: Body) -> f64 {
    body.shape().bounding_radius_mm() as f64 / 1e3
}

#[track_caller]
pub(crate) fn assert_near(found: DVec2, expected: impl Into<DVec2>, tolerance: f64) {
    let expected = expected.into();
    assert!(found.distance(expected) <= tolerance, "{found} is not within {tolerance} of {expected}");
}

#[track_caller]
pub(crate) fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

pub(crate) fn spin_rad_s(universe: &Universe, id: BodyId) -> f64 {
    universe.the(id).motion().spin_rad_s
}

/// The universe as a save gives it back.
pub(crate) fn restored(universe: &Universe) -> Universe {
    saved_and_loaded(universe, PreCopy::default())
}

/// The same, by a save that has copied `draft` beforehand.
pub(crate) fn saved_and_loaded(universe: &Universe, draft: PreCopy) -> Universe {
    let mut records = Vec::new();
    let keep = |record: &[u8]| {
        records.push(record.to_vec());
        Ok::<_, Error>(())
    };
    Snapshot::take(universe, draft).write(None, keep).unwrap();
    let mut restorer = Restorer::new(Registry::new(), &records[0]).unwrap();
    records[1..].iter().for_each(|record| restorer.take(record).unwrap());
    let restored = restorer.finish().unwrap();
    assert_eq!(restored.zones_rebuilt, 0);
    restored.universe
}
