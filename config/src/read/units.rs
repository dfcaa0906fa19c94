//! Units, as exact ratios to SI.

use Dimension::{
    Acceleration, Angle, Density, Drag, Force, Impulse, Length, Mass, Speed, Spin, Stiffness, Time, Torque,
};

use super::suggest::closest;
use crate::error::quoted;

/// What a quantity measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dimension {
    Length,
    Speed,
    Acceleration,
    Angle,
    Spin,
    Mass,
    Density,
    Force,
    Impulse,
    Torque,
    Stiffness,
    Drag,
    Time,
}

impl Dimension {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Length => "a length",
            Speed => "a speed",
            Acceleration => "an acceleration",
            Angle => "an angle",
            Spin => "a rate of turn",
            Mass => "a mass",
            Density => "a mass per area",
            Force => "a force",
            Impulse => "an impulse",
            Torque => "a torque",
            Stiffness => "a force per length",
            Drag => "a force per speed",
            Time => "a time",
        }
    }

    /// The units to offer, the SI one first.
    fn usual_units(self) -> &'static [&'static str] {
        match self {
            Length => &["m", "mm", "cm", "km", "au", "ly"],
            Speed => &["m/s", "mm/s", "km/s", "km/h"],
            Acceleration => &["m/s2", "mm/s2", "km/s2"],
            Angle => &["rad", "deg", "turn"],
            Spin => &["rad/s", "deg/s", "rpm"],
            Mass => &["kg", "g", "t"],
            Density => &["kg/m2", "g/cm2", "t/m2"],
            Force => &["N", "mN", "kN", "MN"],
            Impulse => &["N s", "kN s", "kg m/s"],
            Torque => &["N m", "kN m", "MN m"],
            Stiffness => &["N/m", "kN/m", "N/mm"],
            Drag => &["N s/m", "kN s/m"],
            Time => &["s", "ms", "min", "h"],
        }
    }

    pub(super) fn help(self) -> String {
        let units = self.usual_units();
        let (si, all) = (units[0], units.join(", "));
        format!("write a plain number of {si}, or a string such as \"5 {}\" with one of {all}", units[1])
    }

    pub(super) fn help_for_unknown(self, unit: &str) -> String {
        match closest(unit, self.usual_units().iter().copied()) {
            Some(meant) => format!("did you mean {}? Otherwise {}", quoted(meant), self.help()),
            None => self.help(),
        }
    }
}

/// `times / over · 10^exponent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scale {
    pub(super) times: u128,
    pub(super) over: u128,
    pub(super) exponent: i64,
}

impl Scale {
    pub(super) const ONE: Self = Self { times: 1, over: 1, exponent: 0 };

    pub(super) const fn shifted(self, places: i64) -> Self {
        Self { exponent: self.exponent + places, ..self }
    }

    fn by(self, other: Self) -> Option<Self> {
        let (times, over) = (self.times.checked_mul(other.times)?, self.over.checked_mul(other.over)?);
        Some(Self { times, over, exponent: self.exponent + other.exponent })
    }

    fn inverse(self) -> Self {
        Self { times: self.over, over: self.times, exponent: -self.exponent }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Unit {
    pub(super) dimension: Dimension,
    pub(super) scale: Scale,
    /// The scale leads to turns, not radians, since 2π is no ratio.
    pub(super) is_in_turns: bool,
}

const fn unit(dimension: Dimension, times: u128, exponent: i64) -> Unit {
    Unit { dimension, scale: Scale { times, over: 1, exponent }, is_in_turns: false }
}

const fn turns(dimension: Dimension, over: u128) -> Unit {
    Unit { dimension, scale: Scale { times: 1, over, exponent: 0 }, is_in_turns: true }
}

const UNITS: &[(&[&str], Unit)] = &[
    (&["m", "metre", "meter"], unit(Length, 1, 0)),
    (&["mm", "millimetre", "millimeter"], unit(Length, 1, -3)),
    (&["cm", "centimetre", "centimeter"], unit(Length, 1, -2)),
    (&["km", "kilometre", "kilometer"], unit(Length, 1, 3)),
    (&["Mm"], unit(Length, 1, 6)),
    (&["Gm"], unit(Length, 1, 9)),
    (&["Tm"], unit(Length, 1, 12)),
    (&["au"], unit(Length, 1_495_978_707, 2)),
    (&["ly", "lightyear"], unit(Length, 94_607_304_725_808, 2)),
    (&["in", "inch", "inches"], unit(Length, 254, -4)),
    (&["ft", "foot", "feet"], unit(Length, 3048, -4)),
    (&["mi", "mile"], unit(Length, 1_609_344, -3)),
    (&["mph"], unit(Speed, 44_704, -5)),
    (&["kph", "kmh"], Unit { scale: Scale { times: 10, over: 36, exponent: 0 }, ..unit(Speed, 1, 0) }),
    (&["c"], unit(Speed, 299_792_458, 0)),
    (&["s", "sec", "second"], unit(Time, 1, 0)),
    (&["ms"], unit(Time, 1, -3)),
    (&["min", "minute"], unit(Time, 60, 0)),
    (&["h", "hr", "hour"], unit(Time, 3600, 0)),
    (&["d", "day"], unit(Time, 86_400, 0)),
    (&["yr", "year"], unit(Time, 31_557_600, 0)),
    (&["rad", "radian"], unit(Angle, 1, 0)),
    (&["mrad"], unit(Angle, 1, -3)),
    (&["deg", "°", "º", "degree"], turns(Angle, 360)),
    (&["turn", "rev", "revolution"], turns(Angle, 1)),
    (&["rpm"], turns(Spin, 60)),
    (&["rps", "Hz"], turns(Spin, 1)),
    (&["kg", "kilogram"], unit(Mass, 1, 0)),
    (&["mg"], unit(Mass, 1, -6)),
    (&["g", "gram"], unit(Mass, 1, -3)),
    (&["t", "Mg", "tonne"], unit(Mass, 1, 3)),
    (&["kt", "kilotonne"], unit(Mass, 1, 6)),
    (&["Mt", "megatonne"], unit(Mass, 1, 9)),
    (&["Gt", "gigatonne"], unit(Mass, 1, 12)),
    (&["lb", "lbs"], unit(Mass, 45_359_237, -8)),
    (&["N", "newton"], unit(Force, 1, 0)),
    (&["uN", "µN", "μN"], unit(Force, 1, -6)),
    (&["mN"], unit(Force, 1, -3)),
    (&["kN", "kilonewton"], unit(Force, 1, 3)),
    (&["MN", "meganewton"], unit(Force, 1, 6)),
    (&["GN"], unit(Force, 1, 9)),
    (&["lbf"], unit(Force, 44_482_216_152_605, -13)),
];

impl Unit {
    pub(super) fn si(dimension: Dimension) -> Self {
        unit(dimension, 1, 0)
    }

    /// A unit of the table, or a product or quotient of them such as `km/h`, `kg/m²` or `kN·s`.
    pub(super) fn named(name: &str) -> Option<Self> {
        let Some((top, bottom)) = name.split_once('/').or_else(|| name.split_once(" per ")) else {
            let torque = || Some(Self { dimension: Torque, ..Self::product(name, Force, Length)? });
            return Self::simple(name).or_else(|| Self::impulse(name)).or_else(torque);
        };
        let (top, bottom) = (top.trim(), bottom.trim());
        if let Some(side) = ["^2", "2", "²"].iter().find_map(|square| bottom.strip_suffix(square)) {
            let (top, side) = (Self::simple(top)?, Self::simple(side)?);
            let dimension = match (top.dimension, side.dimension) {
                (Mass, Length) => Density,
                (Length, Time) => Acceleration,
                _ => return None,
            };
            let per_side = side.scale.inverse();
            return Some(Self { dimension, scale: top.scale.by(per_side)?.by(per_side)?, ..top });
        }
        if let Some(length) = Self::of(Length, bottom) {
            let top = Self::of(Force, top).or_else(|| Self::impulse(top))?;
            let dimension = if top.dimension == Force { Stiffness } else { Drag };
            return Some(Self { dimension, scale: top.scale.by(length.scale.inverse())?, ..top });
        }
        let top = Self::simple(top).or_else(|| Self::product(top, Mass, Length))?;
        let dimension = match top.dimension {
            Length => Speed,
            Angle => Spin,
            Impulse => Impulse,
            _ => return None,
        };
        Some(Self { dimension, scale: top.scale.by(Self::of(Time, bottom)?.scale.inverse())?, ..top })
    }

    fn impulse(name: &str) -> Option<Self> {
        let joined = || Some(Self { dimension: Impulse, ..Self::of(Force, name.strip_suffix('s')?)? });
        Self::product(name, Force, Time).or_else(joined)
    }

    /// It counts as an impulse, to which both `N·s` and the `kg·m` of `kg·m/s` belong.
    fn product(name: &str, left: Dimension, right: Dimension) -> Option<Self> {
        let is_times = |c| " *·⋅.-".contains(c);
        let (first, second) = name.split_once(is_times)?;
        let (first, second) = (Self::of(left, first)?, Self::of(right, second.trim_start_matches(is_times))?);
        Some(Self { dimension: Impulse, scale: first.scale.by(second.scale)?, ..first })
    }

    fn of(dimension: Dimension, name: &str) -> Option<Self> {
        Self::simple(name).filter(|unit| unit.dimension == dimension)
    }

    fn simple(name: &str) -> Option<Self> {
        let find = |matches: &dyn Fn(&str) -> bool| {
            UNITS.iter().find(|(names, _)| names.iter().any(|known| matches(known))).map(|&(_, unit)| unit)
        };
        // Case is all that tells milli from mega, and `gm` is more often a gram than a gigametre.
        let needs_case = |known: &str| known.len() == 2 && known.starts_with(['m', 'M', 'G', 'T']);
        let singular = name.strip_suffix(['s', 'S']).filter(|word| word.len() > 2).unwrap_or(name);
        find(&|known| known == name).or_else(|| {
            find(&|known| {
                !needs_case(known) && [name, singular].iter().any(|n| known.eq_ignore_ascii_case(n))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_that_help_offers_exists() {
        for dimension in [
            Length,
            Speed,
            Acceleration,
            Angle,
            Spin,
            Mass,
            Density,
            Force,
            Impulse,
            Torque,
            Stiffness,
            Drag,
            Time,
        ] {
            let units = dimension.usual_units();
            assert_eq!(Unit::named(units[0]), Some(Unit::si(dimension)));
            for name in units {
                assert_eq!(Unit::named(name).map(|unit| unit.dimension), Some(dimension), "{name}");
            }
        }
    }

    #[test]
    fn case_is_forgiven_only_where_it_cannot_mislead() {
        assert_eq!(Unit::named("KM"), Unit::named("km"));
        assert_eq!(Unit::named("Degrees"), Unit::named("deg"));
        assert_ne!(Unit::named("Mm"), Unit::named("mm"));
        for name in ["MM", "mn", "mt", "gm"] {
            assert_eq!(Unit::named(name), None, "{name}");
        }
    }
}
