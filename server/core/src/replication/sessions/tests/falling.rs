//! Clients follow free fall by themselves.

use stigma_protocol::{DVec2, offset_m};

use super::*;

const EARTH: &str = "
    [[body]]
    name = 'earth'
    shape.circle = '6371 km'
    mass = 5.972e24
    gravity = true
";

/// Their tides take the Earth's satellites off their conics.
const SUN_AND_MOON: &str = "
    [[body]]
    shape.circle = '696000 km'
    mass = 1.988e30
    position = ['1 au', 0]
    velocity = [0, 29785]
    gravity = true
    [[body]]
    shape.circle = '1737 km'
    mass = 7.35e22
    gravity = true
    orbit = { around = 'earth', distance = '384400 km', true_anomaly = '30 deg' }
";

/// Rocks round the player's ship, in a low orbit round the first of `worlds`. They pass through each other.
fn low_orbit(worlds: &str, rocks: u32) -> String {
    format!(
        "{worlds}
        [[field]]
        shape.circle = 0.2
        count = {rocks}
        area.ring = [100, 20000]
        position = [6771000, 0]
        velocity = [0, 7672]
        scatter = 0.5
        spin = 0.1
        reaction = 'pass'
        [player]
        shape.circle = 1
        position = [6771000, 0]
        velocity = [0, 7672]"
    )
}

impl Rig {
    /// How far each of the first client's copies is from the truth, but for those of sources.
    fn errors_m(&self) -> Vec<f64> {
        let small = self.replica(0).bodies_at(self.tick()).filter(|it| it.appearance.gravity_m3_s2.is_none());
        small.map(|it| offset_m(it.motion.position_mm, self.motion(it.id).position_mm).length()).collect()
    }

    fn worst_error_m(&self) -> f64 {
        self.errors_m().into_iter().fold(0.0, f64::max)
    }
}

#[test]
fn bodies_round_one_world_are_sent_once() {
    let mut rig = Rig::with_one_player(&low_orbit(EARTH, 100));
    rig.run(128);
    rig.peers[0].corrections = 0;
    rig.run(64 * 300);
    assert_eq!((rig.errors_m().len(), rig.peers[0].corrections), (101, 0));
    assert!(rig.worst_error_m() < 0.01, "{} m", rig.worst_error_m());
}

#[test]
fn a_thousand_bodies_under_tides_stay_within_5_cm_for_under_200_bytes_a_second() {
    let mut rig = Rig::with_one_player(&low_orbit(&[EARTH, SUN_AND_MOON].concat(), 1000));
    rig.delay_ticks = 3;
    rig.run(64 * 5);
    rig.peers[0].bytes = 0;
    let mut errors_m = Vec::new();
    for _ in 0..50 {
        rig.run(64 * 10);
        errors_m.extend(rig.errors_m());
    }
    errors_m.sort_by(f64::total_cmp);
    let (p99_m, bytes_per_s) = (errors_m[errors_m.len() * 99 / 100], rig.peers[0].bytes / 500);
    assert!(errors_m.len() == 50 * 1001 && p99_m < 0.05 && bytes_per_s < 200, "{p99_m} m, {bytes_per_s} B/s");
}

#[test]
fn falling_copies_come_right_through_loss_as_they_and_their_primary_are_pushed_hidden_and_shown() {
    for seed in 0..12 {
        let mut rig = Rig::with_one_player(&low_orbit(&[EARTH, SUN_AND_MOON].concat(), 30));
        let mut random = Pcg64::seed_from_u64(!seed);
        rig.random = Pcg64::seed_from_u64(seed);
        (rig.delay_ticks, rig.jitter_ticks) = [(1, 1), (6, 6)][seed as usize % 2];
        for _ in 0..16 {
            rig.loss = [0.0, 0.2, 0.6, 1.0][random.random_range(0..4)];
            let [world, rock] = [1..=3, 4..=34].map(|ids| BodyId(random.random_range(ids)));
            match random.random_range(0..5) {
                0 => _ = rig.universe().insert(world, game::Cloak(0)),
                1 => _ = rig.universe().remove::<game::Cloak>(world),
                2 => rig.nudge(world.0, random.random_range(-900..900)),
                3 => rig.universe().apply(Command::SetForce { body: rock, force_n: DVec2::X }).unwrap(),
                _ => {}
            }
            for _ in 0..random.random_range(1..80) {
                rig.nudge(random.random_range(4..=34), random.random_range(-200..=200));
                rig.run(1);
            }
            // Even with its primary gone, and no news for seconds, a body is not drawn far away.
            assert!(rig.worst_error_m() < 1000.0, "seed {seed}: {} m", rig.worst_error_m());
        }
        rig.loss = 0.2;
        (1..=3).for_each(|id| _ = rig.universe().remove::<game::Cloak>(BodyId(id)));
        (4..=34).for_each(|id| {
            rig.universe().apply(Command::SetForce { body: BodyId(id), force_n: DVec2::ZERO }).unwrap()
        });
        rig.run(64 * 14);
        rig.peers[0].corrections = 0;
        rig.sessions.handle_message(LinkId(0), ClientMessage::Audit);
        rig.run(400);
        let agreement = rig.peers[0].agreement.take().unwrap();
        assert_eq!((rig.code(0), agreement.wrong, agreement.quiet), (None, 0, 34), "seed {seed}");
        assert!(
            rig.worst_error_m() < 0.05 && rig.peers[0].corrections < 20,
            "seed {seed}: {} m",
            rig.worst_error_m()
        );
    }
}

#[test]
fn a_hidden_source_is_nobodys_primary() {
    let mut rig = Rig::new(&low_orbit(EARTH, 20), Limits::default());
    rig.universe().insert(BodyId(1), game::Cloak(0)).unwrap();
    rig.join();
    rig.run(64 * 5);
    let bodies: Vec<_> = rig.replica(0).bodies_at(rig.tick()).collect();
    assert!(
        bodies.len() == 21 && bodies.iter().all(|it| it.id != BodyId(1) && it.gravity_m_s2 == DVec2::ZERO)
    );
    assert!(rig.worst_error_m() < 30.0, "{} m", rig.worst_error_m());
}

#[test]
fn what_stands_on_a_world_does_not_fall_and_what_leaves_its_range_is_exact_again() {
    let scenario = "
        [universe]
        gravity_cutoff = 0.1
        [[body]]
        shape.circle = 100
        mass = 1e15
        motion = 'static'
        gravity = true
        [[body]]
        shape.circle = 1
        position = [700, 0]
        velocity = [50, 3]
        [player]
        shape.box = [2, 2]
        position = [0, 104]
        restitution = 0
    ";
    let mut rig = Rig::with_one_player(scenario);
    let scales = |rig: &Rig| {
        Vec::from_iter(
            rig.seen(0).into_iter().map(|id| rig.replica(0).body_at(BodyId(id), 0).unwrap().gravity_scale),
        )
    };
    assert_eq!(scales(&rig), [0.0, 1.0, 1.0]);
    rig.run(64 * 6);
    assert_eq!((scales(&rig), rig.copy(0)[&BodyId(2)]), (vec![0.0; 3], rig.motion(BodyId(2))));
}
