//! Building the peer, and giving it a scene.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::{IntoDiagnostic, WrapErr, bail, ensure};
use stigma_bench_probe::Report;
use stigma_bench_probe::feed::{self, Body, Emitted, Header, Rope};
use stigma_config::Scenario;
use stigma_zones::{BodySpec, GRAVITATIONAL_CONSTANT, JointKind, Mobility, Universe};

use crate::child::{self, Engine};
use crate::scenes::Scene;
use crate::subjects::range_of;

pub(crate) struct Peer {
    program: PathBuf,
}

impl Peer {
    /// Optimises it only if this program is, so that a smoke run needs no release build.
    pub(crate) fn build() -> miette::Result<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("peer");
        let (profile, output) =
            if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
        let status = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
            .args(["build", "--profile", profile, "--target-dir", "target"])
            .current_dir(&folder)
            .status();
        let status = status.into_diagnostic().wrap_err("cannot start cargo to build the peer")?;
        ensure!(status.success(), help = "`--peer none` runs without it", "the peer did not build");
        Ok(Self { program: folder.join("target").join(output).join("stigma-bench-peer") })
    }

    /// Times the same work as a run of `scene` does.
    pub(crate) fn run(
        &self,
        scenario: &Scenario,
        scene: &Scene,
        threads: usize,
        ticks: u64,
        substeps: usize,
    ) -> miette::Result<Report> {
        let settings = scenario.settings();
        let header = Header {
            bodies: scenario.bodies()?.count() as u64,
            ticks,
            threads,
            substeps,
            has_ccd: scene.is_sudden,
            tick_rate: settings.tick_rate,
            gravity_cutoff_m_s2: settings.gravity_cutoff_m_s2,
            rays: matches!(scene.engine, Engine::Rays).then(|| range_of(scenario)).transpose()?,
        };
        let input = child::scratch_file()?;
        write_scene(&mut BufWriter::new(&input), &header, scenario)
            .wrap_err("cannot write the peer's scene")?;
        child::report_of(&mut Command::new(&self.program), input)
    }
}

fn write_scene(to: &mut impl Write, header: &Header, scenario: &Scenario) -> miette::Result<()> {
    feed::write(to, header).into_diagnostic()?;
    for spec in scenario.bodies()? {
        feed::write(to, &body(spec?)?).into_diagnostic()?;
    }
    feed::write(to, &ropes(scenario)?).into_diagnostic()?;
    for tick in 0..=header.ticks {
        let mut emitted = Vec::new();
        for emitter in scenario.emitters() {
            for spec in emitter.bodies(tick) {
                let lifetime_ticks = spec.lifetime_ticks.unwrap_or(u64::MAX);
                emitted.push(Emitted { body: body(spec)?, lifetime_ticks });
            }
        }
        feed::write(to, &emitted).into_diagnostic()?;
    }
    to.flush().into_diagnostic()
}

/// The peer gets the joints that have names, which must be ropes.
fn ropes(scenario: &Scenario) -> miette::Result<Vec<Rope>> {
    if scenario.joint_names().next().is_none() {
        return Ok(Vec::new());
    }
    let universe = scenario.build()?;
    let rope = |(id, name)| match universe.joint(id) {
        Some(spec) if spec.kind == JointKind::Rope => {
            Ok(Rope { bodies: spec.bodies.map(|id| id.0 as usize - 1) })
        }
        _ => bail!("the peer takes no joint but a rope, and so not `{name}`"),
    };
    scenario.joint_names().map(rope).collect()
}

fn body(spec: BodySpec) -> miette::Result<Body> {
    let mass_kg = mass_kg(&spec)?;
    let BodySpec {
        shape, restitution, friction, position_mm, velocity_mm_s, angle, spin_rad_s, force_n, ..
    } = spec;
    let mobility = match spec.mobility {
        Mobility::Dynamic => feed::Mobility::Dynamic,
        Mobility::Kinematic => feed::Mobility::Kinematic,
        Mobility::Static => feed::Mobility::Static,
        other => bail!("the peer has no {other:?} bodies"),
    };
    let pull_m3_s2 = if spec.gravity { GRAVITATIONAL_CONSTANT * mass_kg } else { 0.0 };
    Ok(Body {
        shape,
        mass_kg,
        pull_m3_s2,
        restitution,
        friction,
        position_mm,
        velocity_mm_s,
        angle,
        spin_rad_s,
        mobility,
        force_n,
    })
}

/// The engine's own figure, so that the two sides cannot differ over an area.
fn mass_kg(spec: &BodySpec) -> miette::Result<f64> {
    let mut scales = Universe::default();
    let id = scales.spawn(spec.clone()).into_diagnostic()?;
    Ok(scales.body(id).expect("it was just made").mass_kg())
}
