//! All the runs of one scene.

use miette::ensure;
use stigma_bench_probe::Report;
use stigma_config::Scenario;

use crate::args::Args;
use crate::child::{self, Engine};
use crate::peer::Peer;
use crate::scenes::{Rival, SUDDEN_TICKS, Scene};
use crate::target::Verdict;

/// One process.
pub(crate) struct Run {
    pub(crate) engine: &'static str,
    pub(crate) threads: usize,
    pub(crate) report: Report,
}

pub(crate) struct Trial {
    pub(crate) scene: &'static Scene,
    /// The game time of one tick.
    pub(crate) period_ms: f64,
    pub(crate) ours: Run,
    /// Ours again, on other numbers of threads.
    pub(crate) reruns: Vec<Run>,
    /// Ours again, within a game.
    pub(crate) game: Option<Run>,
    pub(crate) rival: Option<Run>,
}

impl Trial {
    /// Makes the runs one after another, so that each has the machine to itself.
    pub(crate) fn run(scene: &'static Scene, args: &Args, peer: Option<&Peer>) -> miette::Result<Self> {
        let text = scene.text(args.shrink)?;
        let scenario = Scenario::parse(scene.name, &text)?;

        let ticks_max = if scene.is_sudden { SUDDEN_TICKS } else { u64::MAX };
        let (threads, ticks) =
            (args.threads(), if scene.is_soak() { args.soak_ticks } else { args.ticks.min(ticks_max) });
        let run = |engine: Engine, threads| {
            child::run(engine, &text, threads, ticks).map(|report| Run {
                engine: engine.name(),
                threads,
                report,
            })
        };
        let ours = run(scene.engine, threads)?;
        let has_game = args.game && matches!(scene.engine, Engine::Stigma);
        let game = has_game.then(|| run(Engine::Game, threads)).transpose()?;
        let is_same = |game: &Run| game.report.outcome.hash == ours.report.outcome.hash;
        ensure!(game.iter().all(is_same), "the hash within a game is not the engine's own");
        let mut reruns = Vec::new();
        for other in [1, 2].into_iter().filter(|&other| scene.compares_threads() && other != threads) {
            let rerun = run(scene.engine, other)?;
            ensure!(
                rerun.report.outcome.hash == ours.report.outcome.hash,
                "the hash on {other} threads is not the hash on {threads}"
            );
            reruns.push(rerun);
        }
        let rival = match (scene.rival, peer.zip(args.peer_substeps(scene))) {
            (Rival::Own(engine), _) => Some(run(engine, threads)?),
            (_, Some((peer, substeps))) => {
                let report =
                    peer.run(&scenario, scene, threads, args.peer_ticks().min(ticks_max), substeps)?;
                Some(Run { engine: "rapier", threads, report })
            }
            (_, None) => None,
        };
        Ok(Self {
            scene,
            period_ms: scenario.settings().tick_rate.period_s() * 1e3,
            ours,
            reruns,
            game,
            rival,
        })
    }

    pub(crate) fn our_runs(&self) -> impl Iterator<Item = &Run> {
        std::iter::once(&self.ours).chain(&self.reruns)
    }

    /// The rival's mean tick over ours.
    pub(crate) fn ratio(&self) -> Option<f64> {
        self.rival.as_ref().map(|rival| rival.report.mean_ms / self.ours.report.mean_ms)
    }

    pub(crate) fn verdicts(&self, others: &[Self]) -> impl Iterator<Item = Verdict> {
        self.scene.targets.iter().map(move |target| target.judge(self, others))
    }
}
