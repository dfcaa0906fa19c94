//! Scenes whose right outcome is known, run through `stigma run`.
//!
//! Each file in a folder of `scenes/` is an ordinary scenario whose `#:` lines are TOML that states
//! the outcome: see [`expect::Expect`]. It must come out so in every [`frame::Frame`], and give one
//! hash on 4 threads and on 1, through saves and on four nodes. Unless it is longer than
//! [`SERVED_TICKS_MAX`], it must also come out so by the protocol of a served cluster. To add a test,
//! add a file. To run some, name them:
//!
//! ```text
//! cargo test -p stigma-server --test known_answers core/head-on
//! ```

mod expect;
mod frame;
mod judge;
mod run;
mod scene;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

use self::frame::{AS_WRITTEN, FAR_AWAY, Frame, MOVING};
use self::run::Run;
use self::scene::Scene;

/// The protocol of a served cluster is too slow for a longer scene.
const SERVED_TICKS_MAX: u64 = 20_000;

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for group in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/known_answers/scenes")) {
        for path in entries(&group) {
            let scene = Scene::read(&path).unwrap_or_else(|error| panic!("{}: {error:?}", path.display()));
            let frames =
                if scene.expect.frames { &[AS_WRITTEN, FAR_AWAY, MOVING][..] } else { &[AS_WRITTEN] };
            for frame in frames {
                let (name, scene) =
                    (format!("{}/{}/{}", stem(&group), stem(&path), frame.name), scene.clone());
                trials.push(Trial::test(name, move || check(&scene, frame)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(scene: &Scene, frame: &Frame) -> Result<(), Failed> {
    let (text, ticks) = (scene.text_in(frame)?, scene.expect.ticks);
    let run = Run::of(&text, ticks, &["--threads", "4", "--every", &ticks.to_string()])?;
    judge::outcome(&scene.expect, &run, frame, scene.tick_rate())?;
    if *frame == AS_WRITTEN {
        if ticks <= SERVED_TICKS_MAX {
            let served = Run::of(
                &text,
                ticks,
                &["--nodes", "4", "--lead", "2", "--threads", "1", "--every", &ticks.to_string()],
            )?;
            judge::outcome(&scene.expect, &served, frame, scene.tick_rate()).map_err(|failure| {
                format!("on four nodes with a lead: {}", failure.message().unwrap_or_default())
            })?;
        }
        let (folder, mut bytes, mut alone) = (tempfile::tempdir()?, text.into_bytes(), Run::default());
        let save = folder.path().join("part.save");
        // Four nodes are slow where a pile lies on a border.
        let body_count = run.summary["bodies"].as_u64().unwrap_or(0);
        let shared = (ticks / 3).min(320).min(400_000 / body_count.max(1));
        for (part, nodes) in [(ticks / 7, "1"), (shared, "4"), (ticks - ticks / 7 - shared, "1")] {
            alone = Run::of(
                bytes,
                part,
                &["--threads", "1", "--nodes", nodes, "--summary", "--save", &save.to_string_lossy()],
            )?;
            bytes = fs::read(&save)?;
        }
        if !run.summary["hash"].is_string() || alone.summary["hash"] != run.summary["hash"] {
            return Err("1 thread, with saves and four nodes on the way, gives another hash than 4".into());
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !stem(path).starts_with('.'));
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths.sort();
    paths
}

fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).expect("scenes have plain names")
}
