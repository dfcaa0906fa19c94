//! What gravity will do to a body.

use glam::DVec2;
use stigma_protocol::{Orbit, Path, PointMass, Sources};

use super::{Body, Universe};
use crate::physics::body::{BodyComponents, BodyProps, BodyQuery, StoredMotion};
use crate::physics::gravity::point_mass;

impl Universe {
    /// The sources of gravity as they are now. To ask about many bodies, or what a burn would do, take this once
    /// and give it each one's [`Body::point_mass`].
    ///
    /// ```
    /// use stigma_zones::{BodySpec, I64Vec2, IVec2, Mass, Shape, Universe};
    ///
    /// let mut universe = Universe::default();
    /// let mut earth = BodySpec::new(Shape::circle(6_371_000_000));
    /// (earth.mass, earth.gravity) = (Mass::Kg(5.972e24), true);
    /// universe.spawn(earth)?;
    /// let mut ship = BodySpec::new(Shape::circle(5000));
    /// (ship.position_mm, ship.velocity_mm_s) = (I64Vec2::new(6_771_000_000, 0), IVec2::new(0, 7_672_000));
    /// let ship = universe.spawn(ship)?;
    ///
    /// let mut after_burn = universe.body(ship).unwrap().point_mass();
    /// after_burn.velocity_m_s.y += 3100.0;
    /// let orbit = universe.sources().orbit_of(&after_burn).unwrap();
    /// assert!(orbit.apoapsis_m() > Some(384e6), "it would reach the Moon");
    /// # Ok::<(), stigma_zones::Error>(())
    /// ```
    pub fn sources(&self) -> Sources {
        Sources::new(self.gravity_sources().map(|it| it.point_mass()), self.settings().gravity_cutoff_m_s2)
    }
}

impl Body<'_> {
    /// Its orbital elements round the source that it falls round. None, if no source draws it in.
    pub fn orbit(&self) -> Option<Orbit> {
        self.universe().sources().orbit_of(&self.point_mass())
    }

    /// Where it goes in the next `duration_s` if only gravity acts on it.
    pub fn path(&self, duration_s: f64) -> Path {
        self.universe().sources().path_of(&self.point_mass(), duration_s)
    }

    /// The body as gravity sees it.
    pub fn point_mass(&self) -> PointMass {
        let mut query = self.universe().ecs().query_one::<BodyQuery>(self.entity());
        let body = BodyComponents::from(query.get().expect("every body has these"));
        point_mass(&body, &body.state.now(self.universe().physics.clock()))
    }

    /// The acceleration that gravity gives it, or would if nothing held it. Sources that have been made or changed
    /// since the last step count as they were.
    pub fn gravity_m_s2(&self) -> DVec2 {
        let (physics, props) = (&self.universe().physics, self.get::<BodyProps>());
        if !props.is_dynamic() {
            return DVec2::ZERO;
        }
        let state = self.get::<StoredMotion>().now(physics.clock());
        physics.gravity().expected_pull_m_s2(self.id(), &state, physics.clock()) * self.gravity_scale()
    }

    /// Whether it is on an arc: it touches nothing, and only gravity has acted on it since the last step began.
    pub fn is_in_free_fall(&self) -> bool {
        self.get::<StoredMotion>().is_falling()
    }
}
