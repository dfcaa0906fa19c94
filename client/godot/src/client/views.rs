//! Views, as a script writes them.

use godot::builtin::{AnyArray, AnyDictionary};
use godot::prelude::*;
use stigma_client::protocol::I64Vec2;
use stigma_client::protocol::wire::{ClientMessage, Message};
use stigma_client::{Centre, View};

const FORM: &str = "a view is a dictionary with a `range_m`, and either nothing more, a `body` id, or an `x_mm` and a `y_mm`";

pub(super) fn parse(views: &AnyArray) -> Result<Vec<View>, String> {
    let views: Vec<_> = views.iter_shared().map(|it| view_of(&it).ok_or(FORM)).collect::<Result<_, _>>()?;
    ClientMessage::Views(views.clone()).validate().map_err(|error| error.to_string())?;
    Ok(views)
}

fn view_of(view: &Variant) -> Option<View> {
    let view = view.try_to::<AnyDictionary>().ok()?;
    let whole = |name: &str| view.get(name)?.try_to::<i64>().ok();
    let range_m = whole("range_m").map(|it| it as f64).or_else(|| view.get("range_m")?.try_to().ok())?;
    let centre = match view.len() {
        1 => Centre::Ship,
        2 => Centre::Body(super::body_id(whole("body")?)),
        3 => Centre::Point(I64Vec2::new(whole("x_mm")?, whole("y_mm")?)),
        _ => return None,
    };
    Some(View::new(centre, (range_m * 1e3) as i64))
}
