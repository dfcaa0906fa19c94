//! A body as a script has it.

use godot::prelude::*;
use stigma_client::protocol::Part;
use stigma_client::protocol::wire::Appearance;
use stigma_client::{Placed, corners_m};

use crate::values::{dictionary, on_screen, text};

/// A body that a `StigmaClient` has in view.
///
/// It is the same object for as long as the body stays in view, and the client moves it on each frame. Places and angles are
/// in Godot's axes, where y points down, and are measured from the client's floating origin.
#[derive(GodotClass)]
#[class(init, base = RefCounted)]
pub(crate) struct StigmaBody {
    /// Its identity, which is never 0 and never reused.
    #[var(no_set)]
    id: i64,
    /// Its name, or an empty string. A player may have chosen it: show it as text, never as BBCode.
    #[var(no_set)]
    name: GString,
    /// Whether it is the player's ship.
    #[var(no_set)]
    is_ship: bool,
    /// It is false once the body has left the view. The other properties then stay as they last were.
    #[var(no_set)]
    pub(crate) is_in_view: bool,
    /// Where its shape's origin is, in metres from the floating origin.
    #[var(no_set)]
    position_m: Vector2,
    /// Its velocity in metres a second, less that of the floating origin.
    #[var(no_set)]
    velocity_m_s: Vector2,
    /// Its angle in radians, as a `Node2D` has it. Its nose is along its x axis.
    #[var(no_set)]
    rotation: f64,
    /// How fast that changes.
    #[var(no_set)]
    spin_rad_s: f64,
    /// Where its centre of mass is in the universe, exactly, in the server's axes.
    #[var(no_set)]
    x_mm: i64,
    /// The same along y, which for the server points up.
    #[var(no_set)]
    y_mm: i64,
    /// All of it lies within this of its position.
    #[var(no_set)]
    radius_m: f64,
    /// Its mass times the gravitational constant if it attracts other bodies, and otherwise 0.
    #[var(no_set)]
    gravity_m3_s2: f64,
    /// The id of the body that it is aboard, or 0.
    #[var(no_set)]
    carrier_id: i64,
    /// Its pieces. Each has an `id`, the number of its `layer`, and a `polygon_m` in the body's own coordinates.
    #[var(no_set)]
    parts: Array<VarDictionary>,
    /// The components that the game shows this player, by name.
    #[var(no_set)]
    pub(crate) components: VarDictionary,
    base: Base<RefCounted>,
}

#[godot_api]
impl StigmaBody {
    /// A component has come or changed. If it has gone, `value` is null.
    #[signal]
    fn component_changed(component: GString, value: Variant);

    /// Its `parts` or its `name` have changed.
    #[signal]
    fn reshaped();

    /// It has left the view.
    #[signal]
    fn left();
}

impl StigmaBody {
    pub(crate) fn place(&mut self, Placed { drawn, offset_m, drift_m_s, .. }: Placed, is_ship: bool) {
        self.id = drawn.id.0.cast_signed();
        self.is_ship = is_ship;
        self.is_in_view = true;
        self.position_m = on_screen(offset_m);
        self.velocity_m_s = on_screen(drift_m_s);
        self.rotation = -drawn.motion.angle.radians();
        self.spin_rad_s = -drawn.motion.spin_rad_s;
        self.x_mm = drawn.motion.position_mm.x;
        self.y_mm = drawn.motion.position_mm.y;
        self.gravity_m3_s2 = drawn.appearance.gravity_m3_s2.unwrap_or(0.0);
        self.carrier_id = drawn.appearance.carrier.map_or(0, |id| id.0.cast_signed());
    }

    pub(crate) fn reshape(&mut self, appearance: &Appearance) {
        let part_of = |part: &Part| {
            let polygon_m: PackedVector2Array = corners_m(part).into_iter().map(on_screen).collect();
            dictionary([
                ("id", part.id.0.to_variant()),
                ("layer", part.layer.unwrap_or(appearance.collider.layer).number().to_variant()),
                ("polygon_m", polygon_m.to_variant()),
            ])
        };
        self.name = text(appearance.name.as_deref().unwrap_or_default());
        self.radius_m = appearance.shape.bounding_radius_mm() as f64 / 1e3;
        self.parts = appearance.shape.to_parts().iter().map(part_of).collect();
    }
}
