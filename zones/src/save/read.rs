//! Adds the contents of records to a universe. Saves and parcels both come in this way.

use stigma_protocol::BodyId;

use super::body_record::BodyRecord;
use super::engine;
use super::record::{BodyExtra, Record, SavedEvent, SavedGhost};
use crate::base::{Error, check_position, require};
use crate::physics::body::{BodyProps, MotionState, Reaction, StoredMotion, ZoneSlot};
use crate::physics::world::PhysicsWorld;
use crate::state::component::{Packed, Readings, Registry};
use crate::state::{BodySpec, Command};
use crate::universe::Universe;

/// The game's own reactions by their numbers in a save, each with what this build has by that name.
pub(crate) struct ReactionTable(Vec<(String, Option<Reaction>)>);

impl ReactionTable {
    /// Gives a saved reaction the number that it has in this build.
    pub(crate) fn renumber(&self, reaction: &mut Reaction) -> Result<(), Error> {
        if let Reaction::Own(id) = *reaction {
            let (name, ours) =
                self.0.get(usize::from(id.0)).ok_or(Error::unreadable("a reaction has no name"))?;
            *reaction =
                ours.ok_or_else(|| Error::unreadable(format!("this build has no reaction {name:?}")))?;
        }
        Ok(())
    }

    /// Fits a saved spec to this build, and checks that it can still be made.
    pub(super) fn adapt_spec(&self, registry: &Registry, spec: &mut BodySpec) -> Result<(), Error> {
        self.renumber(&mut spec.reaction)?;
        spec.components = registry.all_upgraded(&spec.components)?;
        registry.unpack(&spec.components)?;
        spec.validate()
    }

    fn adapt_command(&self, registry: &Registry, command: &mut Command) -> Result<(), Error> {
        match command {
            Command::Spawn(spec) => self.adapt_spec(registry, spec),
            Command::SpawnAssembly(assembly) => {
                assembly.bodies.iter_mut().try_for_each(|spec| self.adapt_spec(registry, spec))
            }
            Command::SetReaction { reaction, .. } => self.renumber(reaction),
            Command::SetComponent { component, .. } => registry.upgraded(component).map(drop),
            _ => Ok(()),
        }
    }
}

/// What is remembered from one record to the next.
pub(crate) struct RecordReader {
    pub reactions: ReactionTable,
    /// How many zones have been rebuilt from their bodies, because another engine wrote them.
    pub zones_rebuilt: u64,
    is_same_engine: bool,
    materials: Vec<BodyProps>,
    last_body: BodyId,
    /// How the build that saved it read the values in the next record.
    pub(super) readings: Option<Readings>,
}

impl RecordReader {
    /// For records that the engine `written_by` wrote, in a build with these own `reactions`.
    pub(crate) fn new(registry: &Registry, written_by: &str, reactions: Vec<String>) -> Self {
        let reactions = reactions.into_iter().map(|name| (name.clone(), registry.reaction(&name)));
        Self {
            reactions: ReactionTable(reactions.collect()),
            zones_rebuilt: 0,
            is_same_engine: written_by == engine(),
            materials: Vec::new(),
            last_body: BodyId(0),
            readings: None,
        }
    }

    /// Adds one record of a parcel to a universe that is in use.
    pub(crate) fn add_from_parcel(&mut self, universe: &mut Universe, record: Record) -> Result<(), Error> {
        if matches!(
            record,
            Record::Players(_)
                | Record::Bodies(_)
                | Record::Shard { .. }
                | Record::Unreadable(_)
                | Record::Sources(_)
                | Record::Grants(_)
                | Record::Closures(_)
                | Record::Reservations(_)
        ) {
            return Err(Error::unreadable("it has a piece that only a save may have"));
        }
        self.add(universe, record)
    }

    pub(super) fn add(&mut self, universe: &mut Universe, record: Record) -> Result<(), Error> {
        match record {
            Record::Head(_) => return Err(Error::unreadable("it has two heads")),
            Record::Players(players) => players.into_iter().for_each(|id| _ = universe.add_player(id)),
            Record::Materials(all) => {
                for material in all {
                    self.materials.push(material.cook(&mut universe.physics)?);
                }
            }
            Record::Bodies(bytes) => self.add_bodies(&mut universe.physics, &bytes)?,
            Record::Extras(all) => {
                all.into_iter().try_for_each(|(id, extra)| self.add_extra(universe, id, extra))?
            }
            Record::Components { name, version, values } => {
                let mut packed = Packed::from_parts(name, version);
                for (holder, bytes) in values {
                    packed.set_bytes(bytes);
                    universe.insert_packed(holder, &packed)?;
                }
            }
            Record::Joints(all) => {
                all.into_iter().try_for_each(|joint| universe.physics.restore_joint(joint))?
            }
            Record::LooseJoints(ids) => universe.physics.restore_loose_joints(ids),
            Record::Zone(zone) => {
                let is_exact = universe.physics.restore_zone(zone, self.is_same_engine)?;
                self.zones_rebuilt += u64::from(!is_exact);
            }
            Record::Overlaps(all) => {
                all.into_iter().try_for_each(|(ids, end)| universe.physics.restore_overlap(ids, end))?;
            }
            Record::Signals(all) => {
                all.iter().try_for_each(|(holder, timed)| universe.add_packed_signal(*holder, timed))?;
            }
            Record::Draws(counts) => universe.draws.restore(counts),
            Record::Schedule(all) => {
                for (tick, mut command) in all {
                    self.reactions.adapt_command(&universe.registry, &mut command)?;
                    universe.schedule(tick, command)?;
                }
            }
            Record::Events(all) => {
                let events = universe.physics.events_mut();
                for SavedEvent { is_reported, event } in all {
                    if is_reported { events.push_published(event) } else { events.push(event) }
                }
            }
            Record::Tombstones(all) => {
                all.iter().try_for_each(|saved| universe.tombstones.restore(saved, &universe.registry))?;
            }
            Record::Shard { node, remote_players, ghosts } => {
                universe.shard.set_node(Some(node));
                remote_players.into_iter().for_each(|player| universe.make_remote(player));
                for SavedGhost { id, ghost, is_orphaned } in ghosts {
                    let entity = universe.store().own_entity(id)?;
                    require(!universe.store().has::<ZoneSlot>(entity), "a ghost", "in no zone")?;
                    universe.physics.set_ghost(id, Some(ghost));
                    universe.physics.set_orphaned(id, is_orphaned);
                }
            }
            Record::Layouts(stored) => universe.registry.layouts().check(&stored)?,
            Record::Unreadable(ids) => ids.into_iter().for_each(|id| universe.shard.set_unreadable(id, true)),
            Record::Grants(all) => universe.shard.coverage.restore(all),
            Record::Closures(all) => {
                require(
                    all.iter().all(|(_, it)| it.from_tick <= universe.tick()),
                    "a border's closure",
                    "past",
                )?;
                all.into_iter().for_each(|(node, it)| universe.shard.reservations.set_closure(node, it))
            }
            Record::Reservations(all) => {
                all.iter().try_for_each(|it| it.check())?;
                universe.shard.reservations.extend(all)
            }
            Record::Queued | Record::Overtaken(_) => {}
            Record::Readings(stored) => self.readings = Some(stored),
            Record::Sources(all) => {
                all.into_iter().try_for_each(|it| universe.physics.restore_expectation(it))?
            }
        }
        Ok(())
    }

    fn add_bodies(&mut self, physics: &mut PhysicsWorld, mut bytes: &[u8]) -> Result<(), Error> {
        let clock = *physics.clock();
        while !bytes.is_empty() {
            let BodyRecord { id, material, motion, remainders, mass_kg, arc } =
                BodyRecord::unpack(self.last_body, &mut bytes)
                    .ok_or_else(|| Error::unreadable("a body is cut short"))?;
            let material = self.materials.get(material as usize);
            let mut props = material.ok_or_else(|| Error::unreadable("a material is missing"))?.clone();
            props.mass_kg = mass_kg.unwrap_or(props.mass_kg);
            require(self.last_body < id, "bodies", "in id order")?;
            require(props.mass_kg > 0.0 && props.mass_kg.is_finite(), "mass", "above zero")?;
            MotionState::check(&motion, remainders)?;
            let at = |tick| MotionState::with_remainders(tick, motion, remainders).normalized(&clock);
            let state = match arc {
                Some((age_ticks, arc)) => {
                    arc.check(age_ticks, clock.tick)?;
                    StoredMotion::falling(&at(clock.tick - u64::from(age_ticks)), arc)
                }
                None => at(clock.tick).into(),
            };
            physics.insert_body(id, state, props, None);
            self.last_body = id;
        }
        Ok(())
    }

    fn add_extra(&self, universe: &mut Universe, id: BodyId, extra: BodyExtra) -> Result<(), Error> {
        universe.store().own_entity(id)?;
        match extra {
            BodyExtra::Name(name) => universe.names.set(id, name),
            BodyExtra::Rare(mut rare) => {
                self.reactions.renumber(&mut rare.reaction)?;
                universe.physics.amend_new_body(id, |_, props| props.change_rare(|ours| *ours = rare));
            }
            BodyExtra::Drive(drive) => universe.physics.restore_drive(id, drive)?,
            BodyExtra::Owner(owner) => universe.set_owner(id, Some(owner))?,
            BodyExtra::Recoil(pending) => universe.physics.restore_pending_recoil(id, pending)?,
            BodyExtra::Unannounced(it) => universe.physics.restore_unannounced(id, it),
            BodyExtra::SweptFrom(place_mm) => {
                check_position(place_mm)?;
                universe.shard.swept_from_mm.insert(id, place_mm);
            }
            BodyExtra::ExpiryTick(tick) => universe.lifetimes.add(id, tick)?,
        }
        Ok(())
    }
}
