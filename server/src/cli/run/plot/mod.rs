//! `stigma run --plot`: a picture of a run's paths and impacts.
//!
//! [`record`] follows a bounded number of bodies through the run. Only at the end are the frame of
//! reference and the scale known, so [`view`] chooses them then, and [`svg`] draws.

mod caption;
mod cast;
mod labels;
mod outline;
mod passage;
mod path;
mod record;
mod rect;
mod svg;
mod text;
mod view;

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr};
use stigma_config::{Argument, Error};
use stigma_core::os::Destination;
use stigma_zones::{Body, BodyId, Universe};

use self::record::PlotRecord;

/// How many names are searched for the one that a user meant.
const SUGGESTIONS_MAX: usize = 10_000;

#[derive(clap::Args)]
pub(super) struct PlotArgs {
    /// Draw the bodies' paths and impacts into an SVG file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Draw in the frame of the body with this name
    #[arg(long, value_name = "BODY", requires = "plot")]
    plot_around: Option<String>,
    /// Draw only this far from the centre, such as "6 km"
    #[arg(long, value_name = "LENGTH", requires = "plot", allow_hyphen_values = true)]
    plot_range: Option<String>,
}

/// Arguments that are as sound as can be told without the scenario.
pub(super) struct PlotRequest<'a> {
    destination: Destination,
    around: Option<&'a str>,
    range_m: Option<f64>,
}

pub(super) struct Plot {
    destination: Destination,
    record: PlotRecord,
}

impl PlotArgs {
    pub(super) fn check(
        &self,
        scenario: Option<&Path>,
        save: Option<&Destination>,
    ) -> Result<Option<PlotRequest<'_>>, Error> {
        let Some(path) = &self.plot else { return Ok(None) };
        let range_m = self.plot_range.as_deref().map(range_m).transpose()?;
        let argument = Argument { flag: "--plot", text: &path.to_string_lossy() };
        let destination = Destination::new(path).map_err(|error| {
            let message = format!("cannot write to {}: {error}", argument.text);
            argument.error(&message, "name a file in a folder that exists and that this user may write to")
        })?;
        if scenario.and_then(|path| path.canonicalize().ok()).is_some_and(|path| path == destination.path()) {
            let message = format!("{} is the scenario itself", argument.text);
            return Err(argument.error(&message, "name another file, such as plot.svg"));
        }
        if matches!((save, &destination), (Some(Destination::Output(save)), Destination::Output(plot)) if save == plot)
        {
            return Err(argument
                .error(&format!("{} is the save", argument.text), "name another file, such as plot.svg"));
        }
        Ok(Some(PlotRequest { destination, around: self.plot_around.as_deref(), range_m }))
    }
}

impl PlotRequest<'_> {
    pub(super) fn begin(self, universe: &Universe) -> Result<Plot, Error> {
        let around = self.around.map(|name| find(universe, name)).transpose()?;
        Ok(Plot { destination: self.destination, record: PlotRecord::new(universe, around, self.range_m) })
    }
}

impl Plot {
    /// Call it after every step.
    pub(super) fn observe(&mut self, universe: &Universe) {
        self.record.observe(universe);
    }

    pub(super) fn save(self, title: &str) -> miette::Result<()> {
        let text = svg::draw(&self.record.finish(), title);
        let written = self.destination.write_with(|out| out.write_all(text.as_bytes()));
        written.into_diagnostic().wrap_err(format!("cannot write to {}", self.destination.path().display()))
    }
}

fn range_m(text: &str) -> Result<f64, Error> {
    let argument = Argument { flag: "--plot-range", text };
    match argument.length_mm()? {
        ..=0 => Err(argument.error("the range must be at least 1 mm", "write a length such as \"6 km\"")),
        range_mm => Ok(range_mm as f64 / 1000.0),
    }
}

fn find<'a>(universe: &'a Universe, name: &str) -> Result<Body<'a>, Error> {
    let by_id = || universe.body(BodyId(name.strip_prefix('#')?.parse().ok()?));
    universe.named(name).or_else(by_id).ok_or_else(|| {
        let names: Vec<_> = universe.bodies().filter_map(|body| body.name()).take(SUGGESTIONS_MAX).collect();
        Argument { flag: "--plot-around", text: name }.unknown("body", names.into_iter())
    })
}
