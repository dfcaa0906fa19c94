//! Numbers, with or without a unit.

use std::f64::consts::TAU;
use std::fmt::Display;
use std::ops::RangeInclusive;

use stigma_protocol::{Angle, DVec2, I64Vec2, IVec2, POSITION_MM_MAX};
use toml::de::DeValue;

use super::Value;
use super::decimal::Decimal;
use super::syntax::{COMMA_HELP, explain_lookalike, has_comma_in_number};
use super::units::{Dimension, Scale, Unit};
use crate::error::{Result, quoted};

impl Value<'_> {
    /// A number with no unit.
    pub(crate) fn number(self) -> Result<f64> {
        self.finite(self.bare("a number")?.approximate(Scale::ONE))
    }

    /// A whole number in `range`, however it is spelt: `64`, `64.0` or `1e6`.
    pub(crate) fn whole<T>(self, range: RangeInclusive<T>) -> Result<T>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        let number = self.bare("a whole number")?;
        if !number.is_whole() {
            return Err(self.expected("a whole number", "round it, and write thousands with nothing or `_`"));
        }
        let whole = number.rounded(Scale::ONE).and_then(|whole| T::try_from(whole).ok());
        whole.filter(|whole| range.contains(whole)).ok_or_else(|| {
            self.expected(
                &format!("from {} to {}", range.start(), range.end()),
                "choose a number in that range",
            )
        })
    }

    pub(crate) fn length_mm(self) -> Result<i64> {
        let mm = self.thousandths(Dimension::Length)?.filter(|mm| mm.abs() <= POSITION_MM_MAX.into());
        let help = "the universe ends 0.97 light years from the origin; a plain number is in metres";
        mm.map(|mm| mm as i64).ok_or_else(|| self.expected("at most 9.2e15 m either way", help))
    }

    pub(crate) fn speed_mm_s(self) -> Result<i32> {
        let mm_s = self.thousandths(Dimension::Speed)?.and_then(|mm_s| i32::try_from(mm_s).ok());
        let help = "that is the top speed on each axis; a plain number is in m/s";
        mm_s.ok_or_else(|| self.expected("at most 2147.483647 km/s either way", help))
    }

    pub(crate) fn acceleration_m_s2(self) -> Result<f64> {
        self.si(Dimension::Acceleration)
    }

    pub(crate) fn angle(self) -> Result<Angle> {
        self.angle_rad().map(Angle::from_radians)
    }

    /// Not wrapped to one turn.
    pub(crate) fn angle_rad(self) -> Result<f64> {
        self.si(Dimension::Angle)
    }

    pub(crate) fn force_size_n(self) -> Result<f64> {
        self.si(Dimension::Force)
    }

    pub(crate) fn torque_n_m(self) -> Result<f64> {
        self.si(Dimension::Torque)
    }

    pub(crate) fn stiffness_n_m(self) -> Result<f64> {
        self.si(Dimension::Stiffness)
    }

    pub(crate) fn drag_n_s_m(self) -> Result<f64> {
        self.si(Dimension::Drag)
    }

    pub(crate) fn spin_rad_s(self) -> Result<f64> {
        self.si(Dimension::Spin)
    }

    pub(crate) fn mass_kg(self) -> Result<f64> {
        self.si(Dimension::Mass)
    }

    pub(crate) fn density_kg_m2(self) -> Result<f64> {
        self.si(Dimension::Density)
    }

    pub(crate) fn position_mm(self) -> Result<I64Vec2> {
        self.pair("[x, y]", Self::length_mm).map(I64Vec2::from)
    }

    pub(crate) fn velocity_mm_s(self) -> Result<IVec2> {
        self.pair("[x, y]", Self::speed_mm_s).map(IVec2::from)
    }

    pub(crate) fn force_n(self) -> Result<DVec2> {
        self.pair("[x, y]", Self::force_size_n).map(DVec2::from)
    }

    pub(crate) fn impulse_n_s(self) -> Result<DVec2> {
        self.pair("[x, y]", |axis| axis.si(Dimension::Impulse)).map(DVec2::from)
    }

    fn thousandths(self, dimension: Dimension) -> Result<Option<i128>> {
        let (number, unit) = self.measure(dimension)?;
        Ok(number.rounded(unit.scale.shifted(3)))
    }

    fn si(self, dimension: Dimension) -> Result<f64> {
        let (number, unit) = self.measure(dimension)?;
        self.finite(number.approximate(unit.scale) * if unit.is_in_turns { TAU } else { 1.0 })
    }

    fn finite(self, number: f64) -> Result<f64> {
        if number.is_finite() {
            Ok(number)
        } else {
            Err(self.expected("a finite number", "check the exponent"))
        }
    }

    fn bare(self, what: &str) -> Result<Decimal> {
        match self.number_and_suffix()? {
            Some((number, suffix)) if suffix.is_empty() => Ok(number),
            _ => Err(self.expected(what, "write a plain number, with no unit")),
        }
    }

    fn measure(self, dimension: Dimension) -> Result<(Decimal, Unit)> {
        let Some((number, name)) = self.number_and_suffix()? else {
            return Err(self.expected(dimension.noun(), dimension.help()));
        };
        match if name.is_empty() { Some(Unit::si(dimension)) } else { Unit::named(&name) } {
            Some(unit) if unit.dimension == dimension => Ok((number, unit)),
            Some(unit) => {
                let (key, written) = (quoted(self.key()), quoted(self.written()));
                let message =
                    format!("{key} needs {}, but {written} is {}", dimension.noun(), unit.dimension.noun());
                Err(self.mistake(message, dimension.help()))
            }
            None if dimension == Dimension::Density && name.ends_with(['3', '³']) => {
                let message = format!("{} is a mass per volume, and bodies are flat", quoted(self.written()));
                Err(self.mistake(message, dimension.help()))
            }
            None => {
                let message = format!("{} is not a unit for {}", quoted(&name), dimension.noun());
                Err(self.mistake(message, dimension.help_for_unknown(&name)))
            }
        }
    }

    /// The number that the value starts with, if any, and the rest of it.
    fn number_and_suffix(self) -> Result<Option<(Decimal, String)>> {
        let split =
            |text: &str| Decimal::parse_prefix(text).map(|(number, rest)| (number, rest.trim().to_owned()));
        match self.parsed() {
            DeValue::Integer(integer) if integer.radix() == 10 => Ok(split(integer.as_str())),
            DeValue::Integer(integer) => Ok(u128::from_str_radix(integer.as_str(), integer.radix())
                .ok()
                .and_then(|n| split(&n.to_string()))),
            DeValue::Float(float) => match split(float.as_str()) {
                None => Err(self.expected("a finite number", "write an ordinary number")),
                number => Ok(number),
            },
            DeValue::String(text) if has_comma_in_number(text) => {
                let message =
                    format!("{} has a decimal comma or a thousands separator", quoted(self.written()));
                Err(self.mistake(message, COMMA_HELP))
            }
            DeValue::String(text) => {
                let found = split(text.trim());
                let unread = match &found {
                    // Any kind of space may stand before a unit, but only a plain one between digits.
                    Some((_, suffix)) if !suffix.starts_with(|c: char| c.is_ascii_digit()) => suffix,
                    _ => text.trim(),
                };
                unread.chars().find_map(|c| explain_lookalike(c, self.span())).map_or(Ok(found), Err)
            }
            _ => Ok(None),
        }
    }
}
