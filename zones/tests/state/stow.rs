//! Assemblies as bytes.

use serde::{Deserialize, Serialize};
use stigma_zones::*;

use crate::kit::*;

/// A lopsided tug with a crate on a rope and a driven arm, well out of the pose in which they were joined.
fn tug(universe: &mut Universe) -> BodyId {
    let mut tug = BodySpec::new(Shape::polygon([[0, -1000], [5000, 0], [0, 2000]].map(I64Vec2::from)));
    (tug.name, tug.owner, tug.mass) = (Some("tug".into()), Some(ADA), Mass::Kg(40.0));
    tug.thrusts = vec![Load::new(DVec2::new(80.0, 0.0), Axes::Body)];
    let tug = universe.spawn(tug.with_component(&Health(9)).unwrap()).unwrap();
    let [mut load, arm] = [ball(-8), ball(7)];
    (load.lifetime_ticks, load.parent) = (Some(200), Some(tug));
    let [load, arm] = [load, arm].map(|spec| universe.spawn(spec).unwrap());
    universe.add_joint(JointSpec::new(JointKind::Rope, [tug, load])).unwrap();
    let mut hinge = JointSpec::new(JointKind::Hinge, [tug, arm]);
    (hinge.anchors_mm[0], hinge.limits) = (Some(I64Vec2::new(5000, 0)), Some([0.0, 1.0]));
    hinge.motor = Some(Motor::new(1.0, 50.0));
    universe.add_joint(hinge).unwrap();
    universe.set_timer(arm, 50, &Bell(3)).unwrap();
    ring(universe, 40);
    tug
}

/// Each body's place, angle and velocity as the first sees them.
fn layout(universe: &Universe) -> Vec<[f64; 5]> {
    let lead = universe.bodies().next().unwrap().motion();
    let inward = |vector: DVec2| (Angle(0) - lead.angle).direction().rotate(vector);
    let of = |motion: Motion| {
        let place = inward(offset_m(motion.position_mm, lead.position_mm));
        let velocity = inward((motion.velocity_mm_s - lead.velocity_mm_s).as_dvec2() / 1e3);
        [place.x, place.y, (motion.angle - lead.angle).radians(), velocity.x, velocity.y]
    };
    universe.bodies().map(|body| of(body.motion())).collect()
}

#[track_caller]
fn assert_alike(one: &Universe, other: &Universe, columns: usize, tolerance: f64) {
    let (one, other) = (layout(one), layout(other));
    let mut pairs = one.iter().zip(&other).flat_map(|(a, b)| a.iter().zip(b).take(columns));
    assert!(one.len() == other.len() && pairs.all(|(a, b)| (a - b).abs() <= tolerance), "{one:?} {other:?}");
}

#[test]
fn an_assembly_goes_on_anywhere_as_it_would_have() {
    let [mut kept, mut home, mut away] = [universe(), universe(), universe()];
    tug(&mut kept);
    let former = tug(&mut home);
    let stowed = home.stow(former).unwrap();
    assert_eq!((home.bodies().len(), home.joints().len()), (0, 0));
    assert_eq!(ring(&mut home, 1), []);
    assert!(home.events().contains(&Event::Removed { body: former, cause: Removal::Stowed }));

    let body = away.spawn(ball(0)).unwrap();
    away.apply(Command::Despawn { body }).unwrap();
    ring(&mut away, 7);
    let at =
        Placement::new(I64Vec2::new(-1 << 60, 1 << 55), IVec2::new(36_000_000, 5), Angle::from_radians(2.0));
    let back = away.unstow(&Stowed::from_bytes(stowed.bytes()), at).unwrap();
    let tug = away.body(back.body).unwrap();
    assert_eq!((tug.position_mm(), tug.motion().velocity_mm_s), (at.position_mm, at.velocity_mm_s));
    assert_eq!((tug.name(), tug.owner(), tug.mass_kg()), (Some("tug"), Some(ADA), 40.0));
    assert_eq!(
        (away.get(back.body), back.bodies[&former], back.joints.len()),
        (Some(Health(9)), back.body, 2)
    );
    assert_eq!(away.body(back.bodies[&BodyId(2)]).unwrap().parent(), Some(back.body));
    assert_alike(&away, &kept, 5, 0.003);

    // The arm stops at the limit that it had, and the load's life ends when it would have.
    ring(&mut kept, 159);
    assert_eq!(ring(&mut away, 159), [(17, back.bodies[&BodyId(3)].into(), 3)]);
    // A motor chatters against its limit, so velocities differ from tick to tick.
    assert_alike(&away, &kept, 3, 0.01);
    assert_eq!(away.bodies().len(), 3);
    away.step();
    assert_eq!(away.bodies().len(), 2);
}

#[test]
fn a_moored_ship_is_stowed_without_its_mooring_and_can_change_hands() {
    let mut universe = universe();
    let (ship, mut post) = (universe.spawn(ball(0)).unwrap(), ball(3));
    post.mobility = Mobility::Static;
    let post = universe.spawn(post).unwrap();
    universe.add_joint(JointSpec::new(JointKind::Weld, [post, ship])).unwrap();
    let stowed = universe.stow(ship).unwrap();
    let mut at = Placement::default();
    at.owner = Some(ADA);
    let back = universe.unstow(&stowed, at).unwrap();
    assert_eq!((universe.bodies().len(), universe.joints().len()), (2, 0));
    assert_eq!(universe.bodies_of(ADA), [back.body]);
}

#[test]
fn damaged_bytes_and_impossible_places_change_nothing() {
    let mut universe = universe();
    let tug = tug(&mut universe);
    let stowed = universe.blueprint(tug).unwrap();
    let before = universe.hash();
    for at in 0..stowed.bytes().len() {
        let mut flipped = stowed.bytes().to_vec();
        flipped[at] ^= 0x10;
        for bytes in [&flipped, &stowed.bytes()[..at]] {
            let outcome = universe.unstow(&Stowed::from_bytes(bytes), Placement::default());
            assert!(matches!(outcome, Err(Error::Stowed(_))), "{outcome:?}");
        }
    }
    let edge = Placement::new(I64Vec2::splat(9_200_000_000_000_000_000), IVec2::ZERO, Angle(0));
    assert!(universe.unstow(&stowed, edge).is_err());
    assert_eq!(universe.hash(), before);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Wider(i64);

impl Component for Wider {
    const NAME: &str = "health";
    const VERSION: u32 = 2;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Armour(i64, bool);

impl Component for Armour {
    const NAME: &str = "armour";
    const VERSION: u32 = 3;
}

/// Format 1, from [`tug`]. Every later build must read it.
const FORMAT_1: &[u8] = include_bytes!("tug.stowed");

#[test]
fn a_later_build_upgrades_or_retires_components_and_never_drops_one_unasked() {
    let unstow = |registry: &Registry| {
        let mut universe = with(registry.clone());
        let back = universe.unstow(&Stowed::from_bytes(FORMAT_1), Placement::default());
        assert_eq!(universe.bodies().len(), if back.is_ok() { 3 } else { 0 });
        back.map(|back| universe.get::<Armour>(back.body)).map_err(|error| error.to_string())
    };
    let mut later = Registry::new();
    later.add::<Armour>(Audience::Nobody).upgrade(|Health(points)| Wider(points.into()));
    assert_eq!(unstow(&later), Err("the component `health` is not registered".into()));
    later.upgrade(|Wider(points)| Armour(points, true));
    assert_eq!(unstow(&later), Err("the component `bell` is not registered".into()));
    assert_eq!(unstow(later.retire("bell")), Ok(Some(Armour(9, true))));
    assert!(unstow(Registry::new().add::<Wider>(Audience::Nobody)).unwrap_err().contains("from version 1"));
    assert_eq!(unstow(&registry()), Ok(None));
}

/// Format 2: [`tug`] with a passenger. Every later build must read it.
const FORMAT_2: &[u8] = include_bytes!("crewed-tug.stowed");

#[test]
fn an_assembly_of_format_2_comes_back_whole() {
    let mut universe = universe();
    let back = universe.unstow(&Stowed::from_bytes(FORMAT_2), Placement::default()).unwrap();
    let tug = universe.body(back.body).unwrap();
    assert_eq!((tug.name(), tug.owner(), tug.mass_kg()), (Some("tug"), Some(ADA), 40.0));
    assert_eq!((universe.get(back.body), back.bodies.len(), back.joints.len()), (Some(Health(9)), 4, 2));
    let rider = universe.body(back.bodies[&BodyId(4)]).unwrap();
    let place_mm = rider.motion_aboard().unwrap().position_mm;
    assert_eq!((rider.carrier(), place_mm), (Some(back.body), I64Vec2::new(1000, 200)));
    assert_eq!(ring(&mut universe, 20), [(10, back.bodies[&BodyId(3)].into(), 3)]);
}

#[test]
fn what_could_not_be_read_back_is_not_stowed() {
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(u8),
    }
    impl Component for Loose {
        const NAME: &str = "loose";
    }
    let mut universe = with(registry().add::<Loose>(Audience::Nobody).clone());
    let body = universe.spawn(ball(0)).unwrap();
    universe.insert(body, Loose::Number(1)).unwrap();
    assert!(universe.stow(body).unwrap_err().to_string().contains("`loose` is refused"));
    assert!(universe.body(body).is_some());
}
