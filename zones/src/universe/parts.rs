//! A built body's parts: their components, and what goes with those that break off.

use std::collections::BTreeMap;

use glam::DVec2;
use stigma_protocol::{BodyId, ByPart, Component, Deck, Outline, Part, PartId, Shape};

use super::Universe;
use crate::base::{Error, Event, JointRemoval};
use crate::physics::body::{Aboard, BodyProps, Drive, Load, Locks, StoredMotion};
use crate::physics::shape::Mass;
use crate::physics::world::recentre;
use crate::state::component::{Departures, Splits};
use crate::state::{BodySpec, Space};

/// What has become of each part that has left a body: it is on this piece, or gone.
type Fates = BTreeMap<PartId, Option<BodyId>>;

impl Universe {
    /// Gives one of a body's parts a component, which must be [registered for parts](crate::Registry::add_for_parts).
    pub fn insert_part<T: Component>(&mut self, body: BodyId, part: PartId, value: T) -> Result<(), Error> {
        self.store().own_entity(body)?;
        let has_part = self.body(body).is_some_and(|it| it.shape().to_parts().iter().any(|it| it.id == part));
        has_part.then_some(()).ok_or(Error::NoSuchPart { body, part })?;
        value.validate().map_err(|why| Error::component(T::NAME, why))?;
        if let Some(ByPart(values)) = self.get_mut::<ByPart<T>>(body) {
            values.insert(part, value);
            return Ok(());
        }
        self.insert(body, ByPart::from_iter([(part, value)]))
    }

    /// A copy of a part's component. For those of all the parts, get the body's [`ByPart<T>`].
    pub fn get_part<T: Component>(&self, body: BodyId, part: PartId) -> Option<T> {
        self.peek(body, |ByPart(values): &ByPart<T>| values.get(&part).cloned())?
    }

    /// A part's component, to change in place.
    pub fn get_part_mut<T: Component>(&mut self, body: BodyId, part: PartId) -> Option<&mut T> {
        self.get_mut::<ByPart<T>>(body)?.0.get_mut(&part)
    }

    /// Makes some parts of a body a new dynamic one, which goes on as they were moving.
    ///
    /// It keeps their ids and coordinates, and the body's material, layer, `ignores`, `trigger`, reaction, `recoil`, damping, gravity
    /// scale and space. It takes their components and those who stand on them, and each joint and thrust whose point is nearest to one
    /// of them.
    pub fn break_off(&mut self, id: BodyId, parts: &[PartId]) -> Result<BodyId, Error> {
        let piece = self.break_into(id, &[parts.into()])?[0];
        [id, piece].into_iter().try_for_each(|id| self.split_if_wanted(id))?;
        Ok(piece)
    }

    /// [Breaks off](Self::break_off) each set of parts that no longer touches the largest, and returns the pieces.
    ///
    /// Parts touch within 5 mm, but not if they meet only corner to corner. A body with [`Splits`] does this by itself.
    pub fn split(&mut self, id: BodyId) -> Result<Vec<BodyId>, Error> {
        let groups = self.store().get::<BodyProps>(self.store().own_entity(id)?).shape.connected_parts();
        if groups.len() > 1 { self.break_into(id, &groups[1..]) } else { Ok(Vec::new()) }
    }

    pub(super) fn split_if_wanted(&mut self, id: BodyId) -> Result<(), Error> {
        if self.has::<Splits>(id) { self.split(id).map(drop) } else { Ok(()) }
    }

    pub(super) fn remove_parts(&mut self, id: BodyId, parts: &[PartId]) -> Result<(), Error> {
        let whole = BodyProps::clone(&self.store().get(self.store().own_entity(id)?));
        self.physics.remove_parts(id, parts)?;
        self.follow_parts(id, &whole, &parts.iter().map(|&part| (part, None)).collect())?;
        self.split_if_wanted(id)
    }

    pub(super) fn reshape(&mut self, id: BodyId, shape: &Shape, mass: Mass) -> Result<(), Error> {
        let whole = BodyProps::clone(&self.store().get(self.store().own_entity(id)?));
        self.physics.reshape(id, shape, mass)?;
        let mut fates: Fates = whole.shape.source.to_parts().iter().map(|it| (it.id, None)).collect();
        shape.to_parts().iter().for_each(|it| _ = fates.remove(&it.id));
        self.follow_parts(id, &whole, &fates)?;
        self.split_if_wanted(id)
    }

    fn break_into(&mut self, id: BodyId, groups: &[Vec<PartId>]) -> Result<Vec<BodyId>, Error> {
        let (entity, clock) = (self.store().own_entity(id)?, *self.physics.clock());
        let state = self.store().get::<StoredMotion>(entity).now(&clock);
        let whole = BodyProps::clone(&self.store().get(entity));
        let (taken, mass) = self.physics.remove_parts(id, &groups.concat())?;
        let places: BTreeMap<_, _> =
            groups.iter().zip(0..).flat_map(|(parts, at)| parts.iter().map(move |&it| (it, at))).collect();
        let mut shapes = vec![Vec::<Part>::new(); groups.len()];
        taken.into_iter().for_each(|part| shapes[places[&part.id]].push(part));

        let mut pieces = Vec::new();
        for parts in shapes {
            let piece = self.spawn(self.spec_of_piece(id, &whole, Shape::parts(parts), mass)?)?;
            self.physics.amend_new_body(piece, |ours, props| {
                let mut state = state;
                recentre(&mut state, props.shape.centre_m - whole.shape.centre_m, Locks::default(), &clock);
                ours.set(state);
            });
            self.physics.events_mut().push(Event::BrokeOff { body: piece, from: id });
            pieces.push(piece);
        }
        self.follow_parts(
            id,
            &whole,
            &places.into_iter().map(|(part, at)| (part, Some(pieces[at]))).collect(),
        )?;
        Ok(pieces)
    }

    fn spec_of_piece(
        &self,
        id: BodyId,
        whole: &BodyProps,
        shape: Shape,
        mass: Mass,
    ) -> Result<BodySpec, Error> {
        let mut spec = BodySpec {
            mass,
            restitution: whole.restitution(),
            friction: whole.friction(),
            layer: whole.layer,
            ignores: whole.rare().ignores,
            trigger: whole.is_trigger,
            reaction: whole.rare().reaction,
            recoil: whole.has_recoil,
            ..BodySpec::new(shape)
        };
        if let Ok(drive) = self.ecs().get::<&Drive>(self.store().entity(id)) {
            spec.damping = drive.damping;
            spec.gravity_scale = drive.gravity_scale;
        }
        if let Some(space) = self.get::<Space>(id) {
            spec = spec.with_component(&space)?;
        }
        if self.has::<Splits>(id) { spec.with_component(&Splits) } else { Ok(spec) }
    }

    /// Sends all that belongs to the parts that have left a body after them. `whole` is the body as it was.
    fn follow_parts(&mut self, id: BodyId, whole: &BodyProps, fates: &Fates) -> Result<(), Error> {
        let entity = self.store().entity(id);
        let departures: Departures =
            fates.iter().map(|(&part, to)| (part, to.map(|it| self.store().entity(it)))).collect();
        for kind in 0..self.registry.components().len() {
            if self.registry.components()[kind]
                .follow_parts
                .is_some_and(|it| it(self.physics.ecs_mut(), entity, &departures))
            {
                self.note_component(id.into(), entity, kind);
            }
        }
        let has_pieces = fates.values().any(Option::is_some);
        if has_pieces || (self.has::<Splits>(id) && !fates.is_empty()) {
            let outline = whole.shape.deck(whole.layer);
            let fate_at =
                |point_m: DVec2| fates.get(&outline.nearest(point_m, f64::INFINITY, |_| true)?.part).copied();
            self.move_joints(id, fate_at)?;
            self.move_thrusts(id, fate_at)?;
            self.move_passengers(id, &outline, fates);
        }
        Ok(())
    }

    fn move_joints(
        &mut self,
        id: BodyId,
        fate_at: impl Fn(DVec2) -> Option<Option<BodyId>>,
    ) -> Result<(), Error> {
        let joints = self.physics.joints().of(id);
        let fates =
            joints.map(|(joint, it)| (joint, fate_at(it.points_m[usize::from(it.spec.bodies[1] == id)])));
        for (joint, fate) in Vec::from_iter(fates) {
            match fate {
                Some(Some(piece)) => self.physics.move_joint(joint, [id, piece]),
                Some(None) => self.physics.remove_joint(joint, JointRemoval::Released)?,
                None => {}
            }
        }
        Ok(())
    }

    fn move_thrusts(
        &mut self,
        id: BodyId,
        fate_at: impl Fn(DVec2) -> Option<Option<BodyId>>,
    ) -> Result<(), Error> {
        let mut by_body = BTreeMap::<_, Vec<Load>>::from([(id, Vec::new())]);
        for thrust in self.body(id).map(|it| it.thrusts()).unwrap_or_default() {
            let to = thrust.point_mm.and_then(|it| fate_at(it.as_dvec2() / 1e3)).unwrap_or(Some(id));
            to.into_iter().for_each(|to| by_body.entry(to).or_default().push(thrust));
        }
        by_body
            .into_iter()
            .try_for_each(|(body, thrusts)| self.physics.change_drive(body, |it| it.thrusts = thrusts.into()))
    }

    /// One whose floor is gone steps off when the step ends.
    fn move_passengers(&mut self, id: BodyId, outline: &Outline, fates: &Fates) {
        for body in self.passengers_of(id) {
            let Some((aboard, floors)) =
                self.physics.aboard(body).zip(self.body(body).map(|it| it.ignores()))
            else {
                continue;
            };
            let floor = Deck { outline, floors, radius_m: 0.0, others: &[] }
                .floor_at(aboard.motion.position_mm.as_dvec2() / 1e3);
            if let Some(&Some(carrier)) =
                floor.and_then(|part| fates.get(&part)).filter(|_| self.store().is_own(body))
            {
                self.set_aboard(body, Aboard { carrier, ..aboard });
            }
        }
    }
}
