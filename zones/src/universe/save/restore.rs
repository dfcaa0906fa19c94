//! Building a universe from the pieces of a save.

use std::sync::Arc;

use hecs::Entity;
use stigma_protocol::wire::decode_stored;
use stigma_protocol::{BodyId, Motion};

use super::plain::Plain;
use super::{Extra, Head, Material, Piece, Quality, SavedJoint};
use crate::broadphase::Unit;
use crate::component::Readings;
use crate::error::require;
use crate::joint::Joint;
use crate::matter::{Berth, Matter, Presence};
use crate::signals::Waiting;
use crate::spec::{check_position, check_spin};
use crate::state::{REMAINDER_MAX, State};
use crate::universe::Entry;
use crate::universe::steer::Thrusting;
use crate::zone::SavedZone;
use crate::{BodySpec, Command, Error, Holder, JointId, Mass, Packed, Reaction, Registry, Stats, Universe};

/// Takes a save's pieces in order. After an error it is of no more use.
pub struct Restorer {
    restored: Restored,
    is_same_engine: bool,
    materials: Vec<Matter>,
    last_body: BodyId,
    bodies_expected: u64,
    /// Whether its universe is in use, and what changes in it is news.
    is_adding: bool,
    /// Those of the next piece.
    readings: Option<Readings>,
}

/// A universe that has come back.
pub struct Restored {
    /// It.
    pub universe: Universe,
    /// How many of its zones were rebuilt from their bodies, because another engine wrote them.
    pub zones_rebuilt: u64,
    /// The save's own reactions, each with what this build has by that name.
    reactions: Vec<(String, Option<Reaction>)>,
}

impl Restored {
    /// Fits a spec that was saved with the universe to this build, and checks that it can still be made.
    pub fn adapt(&self, spec: &mut BodySpec) -> Result<(), Error> {
        self.renumber(&mut spec.reaction)?;
        spec.components = self.universe.registry.all_upgraded(&spec.components)?;
        self.universe.unpack(&spec.components)?;
        spec.validate()
    }

    fn renumber(&self, reaction: &mut Reaction) -> Result<(), Error> {
        if let Reaction::Own(id) = *reaction {
            let (name, ours) =
                self.reactions.get(usize::from(id.0)).ok_or(Error::unreadable("a reaction has no name"))?;
            *reaction =
                ours.ok_or_else(|| Error::unreadable(format!("this build has no reaction {name:?}")))?;
        }
        Ok(())
    }

    fn adapt_command(&self, command: &mut Command) -> Result<(), Error> {
        match command {
            Command::Spawn(spec) => self.adapt(spec),
            Command::SpawnAssembly(assembly) => {
                assembly.bodies.iter_mut().try_for_each(|spec| self.adapt(spec))
            }
            Command::SetReaction { reaction, .. } => self.renumber(reaction),
            Command::SetComponent { component, .. } => self.universe.registry.upgraded(component).map(drop),
            _ => Ok(()),
        }
    }
}

fn decode(bytes: &[u8]) -> Result<Piece, Error> {
    decode_stored(bytes).map_err(Error::unreadable)
}

/// Whether a counter that has come to `last_id` will give this one out. Other nodes' ids are further off.
pub(in crate::universe) fn is_to_come(id: u64, last_id: u64) -> bool {
    id.checked_sub(last_id).is_some_and(|ahead| (1..=1 << 32).contains(&ahead))
}

impl Restorer {
    /// Starts from the first piece.
    pub fn new(registry: Registry, first: &[u8]) -> Result<Self, Error> {
        let Piece::Head(head) = decode(first)? else { return Err(Error::unreadable("it has no head")) };
        let Head { engine, settings, tick, counts, reactions, .. } = head;
        let mut stats = Stats::default();
        stats.counts_mut().into_iter().zip(counts).for_each(|(ours, saved)| *ours = saved);
        let mut universe = Universe::starting_at(settings, registry, tick)?;
        (universe.last_id, universe.last_zone_id) = (head.last_body_id, head.last_zone_id);
        (universe.joints.last_id, universe.signals.served_tick) = (head.last_joint_id, head.served_tick);
        universe.stats = stats;
        let last_id = head.last_body_id.max(head.last_joint_id).max(head.last_zone_id);
        require(last_id < 1 << 63, "the last id", "under 2^63")?;
        Ok(Self {
            bodies_expected: stats.bodies,
            is_adding: false,
            readings: None,
            ..Self::adding_to(universe, &engine, reactions)
        })
    }

    pub(in crate::universe) fn adding_to(universe: Universe, engine: &str, reactions: Vec<String>) -> Self {
        let reactions =
            reactions.into_iter().map(|name| (name.clone(), universe.registry.reaction(&name))).collect();
        Self {
            restored: Restored { universe, zones_rebuilt: 0, reactions },
            is_same_engine: engine == super::engine(),
            materials: Vec::new(),
            last_body: BodyId(0),
            bodies_expected: 0,
            is_adding: true,
            readings: None,
        }
    }

    pub(in crate::universe) fn universe(&mut self) -> &mut Universe {
        &mut self.restored.universe
    }

    pub(in crate::universe) fn renumber(&self, reaction: &mut Reaction) -> Result<(), Error> {
        self.restored.renumber(reaction)
    }

    pub(in crate::universe) fn into_restored(self) -> Restored {
        self.restored
    }

    /// Takes the next piece.
    pub fn take(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut piece: Piece = decode(bytes)?;
        if let Some(stored) = self.readings.take() {
            piece.readings(self.restored.universe.registry.layouts()).check(&stored)?;
        }
        self.take_piece(piece)?;
        self.restored.universe.changes.clear();
        Ok(())
    }

    pub(in crate::universe) fn take_piece(&mut self, piece: Piece) -> Result<(), Error> {
        let universe = &mut self.restored.universe;
        match piece {
            Piece::Players(_) | Piece::Bodies(_) | Piece::Share(..) | Piece::Unreadable(_)
                if self.is_adding =>
            {
                return Err(Error::unreadable("it has a piece that only a save may have"));
            }
            Piece::Share(node, players, ghosts) => {
                universe.sharing.node = Some(node);
                players.into_iter().for_each(|player| universe.give_up_player(player));
                for (id, ghost, has_lapsed) in ghosts {
                    let entity = universe.entity(id)?;
                    require(!universe.engine_has::<Berth>(entity), "a ghost", "in no zone")?;
                    universe.haunt(id, Some(ghost));
                    if has_lapsed {
                        universe.engine_mut::<Matter>(entity).presence = Presence::Lapsed;
                    }
                }
            }
            Piece::Layouts(stored) => universe.registry.layouts().check(&stored)?,
            Piece::Readings(stored) => self.readings = Some(stored),
            Piece::Unreadable(ids) => ids.into_iter().for_each(|id| universe.set_unreadable(id, true)),
            Piece::Head(_) => return Err(Error::unreadable("it has two heads")),
            Piece::Players(players) => players.into_iter().for_each(|id| _ = universe.add_player(id)),
            Piece::Materials(all) => {
                self.materials
                    .extend(all.iter().map(|it| universe.matter_of(it)).collect::<Result<Vec<_>, _>>()?);
            }
            Piece::Bodies(bytes) => self.add_bodies(&bytes)?,
            Piece::Extras(all) => all.into_iter().try_for_each(|(id, extra)| self.add_extra(id, extra))?,
            Piece::Components { name, version, values } => {
                let mut packed = Packed::from_parts(name, version);
                for (holder, bytes) in values {
                    packed.set_bytes(bytes);
                    universe.insert_packed(holder, &packed)?;
                }
            }
            Piece::Joints(all) => all.into_iter().try_for_each(|joint| universe.restore_joint(joint))?,
            Piece::LooseJoints(ids) => universe.joints.loose.extend(ids),
            Piece::Zone(zone) => {
                let is_exact = universe.restore_zone(zone, self.is_same_engine)?;
                self.restored.zones_rebuilt += u64::from(!is_exact);
            }
            Piece::Passages(all) => {
                for (pair, exit) in all {
                    require(exit.is_valid(), "a trigger", "one of its pair")?;
                    let entities = [universe.any_entity(pair.0)?, universe.any_entity(pair.1)?];
                    universe.passages.insert(pair, (entities, exit));
                }
            }
            Piece::Signals(all) => {
                for (holder, tick, is_timer, signal) in all {
                    universe.restore_signal(holder, tick, is_timer, &signal)?;
                }
            }
            Piece::Draws(draws) => universe.draws.extend(draws),
            Piece::Agenda(all) => {
                for (tick, mut command) in all {
                    self.restored.adapt_command(&mut command)?;
                    self.restored.universe.schedule(tick, command)?;
                }
            }
            Piece::Events(all) => {
                for (is_reported, event) in all {
                    if is_reported { &mut universe.events } else { &mut universe.pending }.push(event);
                }
            }
            Piece::Remains(all) => {
                for remains in all {
                    let components = universe.unpack(&remains.components)?;
                    universe.remains.restore(&remains, components)?;
                }
            }
        }
        Ok(())
    }

    /// Call it after the last piece.
    pub fn finish(self) -> Result<Restored, Error> {
        let universe = &self.restored.universe;
        require(universe.stats().bodies == self.bodies_expected, "a save", "whole")?;
        // Other nodes' ids lie far above or below.
        let is_free =
            |last_id: u64, next_used: Option<u64>| next_used.is_none_or(|id| !is_to_come(id, last_id));
        let next_body = universe.entries.range(BodyId(universe.last_id + 1)..).next().map(|(id, _)| id.0);
        let next_joint =
            universe.joints.all.range(JointId(universe.joints.last_id + 1)..).next().map(|(id, _)| id.0);
        require(
            is_free(universe.last_id, next_body) && is_free(universe.joints.last_id, next_joint),
            "an id",
            "one that was given out",
        )?;
        universe.check_joints().map(|()| self.restored)
    }

    fn add_bodies(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        let universe = &mut self.restored.universe;
        while !bytes.is_empty() {
            let plain = Plain::unpack(self.last_body, &mut bytes)
                .ok_or_else(|| Error::unreadable("a body is cut short"))?;
            let Plain { id, material, motion, remainders, mass_kg } = plain;
            let mut matter = self
                .materials
                .get(material as usize)
                .ok_or_else(|| Error::unreadable("a material is missing"))?
                .clone();
            matter.mass_kg = mass_kg.unwrap_or(matter.mass_kg);
            require(self.last_body < id, "bodies", "in id order")?;
            require(matter.mass_kg > 0.0 && matter.mass_kg.is_finite(), "mass", "above zero")?;
            check_state(&motion, remainders)?;

            let (hull, is_fresh, is_source) = (Arc::clone(&matter.hull), matter.is_fresh, matter.is_source);
            let state =
                State::with_remainders(universe.clock.tick, motion, remainders).tamed(&universe.clock);
            let entity = universe.world.spawn((id, state, matter));
            universe.entries.insert(id, Entry { entity, hull, is_ghost: false });
            universe.index.insert(Unit::body(entity), entity, universe.clock.tick);
            universe.fresh.extend(is_fresh.then_some(entity));
            if is_source {
                universe.gravity.add(id, entity);
            }
            self.last_body = id;
        }
        Ok(())
    }

    fn add_extra(&mut self, id: BodyId, mut extra: Extra) -> Result<(), Error> {
        if let Extra::Traits(traits) = &mut extra {
            self.restored.renumber(&mut traits.reaction)?;
        }
        let universe = &mut self.restored.universe;
        let entity = universe.entity(id)?;
        match extra {
            Extra::Name(name) => drop(universe.names.insert(id, name)),
            Extra::Traits(traits) => {
                universe.engine_mut::<Matter>(entity).change_traits(|ours| *ours = traits)
            }
            Extra::Owner(owner) => universe.set_owner(id, Some(owner))?,
            Extra::Drive(drive) => {
                drive.validate()?;
                if drive.helm_m_s2 != glam::DVec2::ZERO {
                    universe.attach(entity, Thrusting);
                }
                universe.change_drive(id, |ours| *ours = drive)?;
            }
            Extra::ExpiryTick(tick) => {
                require(universe.expiry_ticks.insert(id, tick).is_none(), "a lifetime", "given once")?;
                universe.expiries.insert((tick, id));
            }
        }
        Ok(())
    }
}

pub(in crate::universe) fn check_state(motion: &Motion, remainders: [i32; 4]) -> Result<(), Error> {
    require(
        remainders[2..].iter().all(|it| it.unsigned_abs() <= REMAINDER_MAX),
        "a velocity's remainder",
        "small",
    )?;
    // A centre of mass may lie outside by as much as a shape is large.
    check_position(motion.position_mm - motion.position_mm / 1024).and(check_spin(motion.spin_rad_s))
}

impl Universe {
    pub(in crate::universe) fn matter_of(&mut self, material: &Material) -> Result<Matter, Error> {
        let Material { ref shape, density_kg_m2, mass_kg, quality } = *material;
        let Quality { restitution, friction, mobility, layer, is_source, is_trigger, is_fresh } = quality;
        BodySpec { restitution, friction, ..BodySpec::new(shape.clone()) }.validate()?;
        let is_real = |value: f64| value > 0.0 && value.is_finite();
        require(is_real(density_kg_m2) && is_real(mass_kg), "mass", "above zero")?;
        Ok(Matter {
            hull: self.hulls.get(shape, Mass::KgPerM2(density_kg_m2)),
            mass_kg,
            restitution,
            friction,
            mobility,
            is_source,
            layer,
            is_trigger,
            is_jointed: false,
            traits: None,
            is_fresh,
            was_anchor: false,
            presence: Presence::Own,
        })
    }

    pub(in crate::universe) fn check_joints(&self) -> Result<(), Error> {
        self.joints.all.values().try_for_each(|joint| {
            let berths = joint.entities.map(|entity| self.copy::<Berth>(entity).map(|berth| berth.zone));
            let is_berthed = (0..2).all(|side| !joint.members[side] || berths[side].is_some());
            let is_together = joint.members != [true; 2] || berths[0] == berths[1];
            require(is_berthed && is_together, "a joint's bodies", "in one zone")
        })
    }

    /// Passes over at least 2^24 ids, which a run that was lost may have given out.
    #[doc(hidden)]
    pub fn skip_ids(&mut self) {
        const BLOCK: u64 = 1 << 24;
        self.last_id = (self.last_id / BLOCK + 2) * BLOCK;
    }

    fn restore_joint(&mut self, saved: SavedJoint) -> Result<(), Error> {
        let SavedJoint { id, spec, points_m, turn, length_m, members, revision } = saved;
        spec.validate()?;
        require(self.joint(id).is_none(), "a joint", "made once")?;
        require(
            points_m.iter().all(|it| it.is_finite()) && length_m.is_finite(),
            "a joint's lengths",
            "finite",
        )?;
        let entities = [self.entity(spec.bodies[0])?, self.entity(spec.bodies[1])?];
        entities.into_iter().for_each(|entity| self.engine_mut::<Matter>(entity).is_jointed = true);
        self.joints.insert(id, Joint { spec, entities, points_m, turn, length_m, members, revision });
        Ok(())
    }

    /// Says whether it has its memory back.
    fn restore_zone(&mut self, saved: SavedZone, is_same_engine: bool) -> Result<bool, Error> {
        let (zone, is_exact) = saved.open(|id| self.any_entity(id), is_same_engine)?;
        let members: Vec<Entity> = zone.members.iter().map(|member| member.entity).collect();
        let sides: Vec<(Entity, bool)> = (zone.contacts.values())
            .flat_map(|touch| {
                [0, 1].map(|side| (touch.entities[usize::from(side)], touch.anchor == Some(side)))
            })
            .collect();
        let slot = self.zones.insert(zone);
        self.index.insert(Unit::zone(slot), Entity::DANGLING, self.clock.tick);
        for (entity, index) in members.into_iter().zip(0..) {
            let is_free = !self.engine_has::<Berth>(entity) && !self.read::<Matter>(entity).is_ghost();
            require(is_free, "a body", "in one zone")?;
            self.withdraw(entity);
            self.attach(entity, Berth { zone: slot as u32, index });
        }
        for (entity, is_anchor) in sides {
            let is_member = self.copy::<Berth>(entity).is_some_and(|berth| berth.zone as usize == slot);
            require(is_anchor || is_member, "a contact's bodies", "in its zone")?;
            self.engine_mut::<Matter>(entity).was_anchor |= is_anchor;
        }
        Ok(is_exact)
    }

    pub(in crate::universe) fn restore_signal(
        &mut self,
        holder: Holder,
        tick: u64,
        is_timer: bool,
        signal: &Packed,
    ) -> Result<(), Error> {
        self.entity_of(holder)?;
        if let Some(signal) = self.registry.upgraded(signal)? {
            self.unpack(std::slice::from_ref(&signal))?;
            self.signals.add(holder, tick, Waiting { signal, is_timer });
        }
        Ok(())
    }
}
