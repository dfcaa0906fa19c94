//! Decimal numbers as they were written. An `f64` would lose the last digits of a position.

use std::cmp::Ordering;

use super::units::Scale;

/// Five more digits than an `i64` has, and few enough to multiply by any unit in a `u128`.
const DIGITS_KEPT_BELOW: u128 = 10_u128.pow(23);
/// Far past the range of an `f64`, and far from overflow.
const EXPONENT_MAX: i64 = 1_000_000_000;

/// `±digits · 10^exponent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Decimal {
    is_negative: bool,
    digits: u128,
    exponent: i64,
}

impl Decimal {
    /// Reads the number at the start of `text`, and returns what follows it. Thousands may be set
    /// apart by spaces or underscores.
    pub(super) fn parse_prefix(text: &str) -> Option<(Self, &str)> {
        let mut number = Self { is_negative: text.starts_with('-'), digits: 0, exponent: 0 };
        let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mut has_digit, mut has_point) = (false, false);
        loop {
            match rest.as_bytes() {
                [digit @ b'0'..=b'9', ..] => {
                    has_digit = true;
                    if number.digits < DIGITS_KEPT_BELOW {
                        number.digits = number.digits * 10 + u128::from(digit - b'0');
                        number.exponent -= i64::from(has_point);
                    } else {
                        number.exponent += i64::from(!has_point);
                    }
                }
                [b'.', ..] if !has_point => has_point = true,
                [b'_', b'0'..=b'9', ..] if has_digit => {}
                [b' ', ..] if has_digit && leading_digits(&rest[1..]) == 3 => {}
                _ => break,
            }
            rest = &rest[1..];
        }
        if let Some(power) = rest.strip_prefix(['e', 'E']) {
            let unsigned = power.strip_prefix(['+', '-']).unwrap_or(power);
            let (digits, after) = unsigned.split_at(leading_digits(unsigned));
            if !digits.is_empty() {
                let size = digits.parse().unwrap_or(EXPONENT_MAX).min(EXPONENT_MAX);
                number.exponent += if power.starts_with('-') { -size } else { size };
                rest = after;
            }
        }
        has_digit.then_some((number, rest))
    }

    /// The whole number nearest to `self · scale`, ties to even, unless it is beyond an `i128`.
    pub(super) fn rounded(self, scale: Scale) -> Option<i128> {
        let mut top = self.digits.checked_mul(scale.times)?;
        let mut bottom = scale.over;
        let exponent = self.exponent + scale.exponent;
        let power = u32::try_from(exponent.abs()).ok().and_then(|exponent| 10_u128.checked_pow(exponent));
        if top == 0 {
            return Some(0);
        } else if exponent >= 0 {
            top = top.checked_mul(power?)?;
        } else if let Some(divisor) = power.and_then(|power| bottom.checked_mul(power)) {
            bottom = divisor;
        } else {
            return Some(0);
        }
        let (whole, left) = (top / bottom, top % bottom);
        let size = i128::try_from(match left.cmp(&(bottom - left)) {
            Ordering::Less => whole,
            Ordering::Equal => whole + whole % 2,
            Ordering::Greater => whole + 1,
        });
        size.ok().map(|size| if self.is_negative { -size } else { size })
    }

    pub(super) fn is_whole(self) -> bool {
        let places = u32::try_from((-self.exponent).max(0)).unwrap_or(u32::MAX);
        10_u128.checked_pow(places).map_or(self.digits == 0, |one| self.digits.is_multiple_of(one))
    }

    /// `self · scale`, which may be infinite. With a power of ten for a scale, it is the nearest `f64`.
    pub(super) fn approximate(self, scale: Scale) -> f64 {
        let nearest: f64 =
            format!("{}e{}", self.digits, self.exponent + scale.exponent).parse().unwrap_or(f64::NAN);
        let size = nearest * scale.times as f64 / scale.over as f64;
        // Subtracting, unlike negating, never gives -0, which would change a hash.
        if self.is_negative { 0.0 - size } else { size }
    }
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thousandths(text: &str) -> Option<i128> {
        let (number, rest) = Decimal::parse_prefix(text).unwrap();
        assert_eq!(rest, "");
        number.rounded(Scale::ONE.shifted(3))
    }

    #[test]
    fn rounds_to_the_nearest_and_ties_to_even() {
        for (text, expected) in [
            ("2000000.003", 2_000_000_003),
            ("-9199999999999999.999", -9_199_999_999_999_999_999),
            ("0.0005", 0),
            ("0.0015", 2),
            ("-0.00051", -1),
            ("1 234 567.8", 1_234_567_800),
            (".5e+1", 5000),
            ("1e-99999999999999999999", 0),
            ("0e999", 0),
            ("0.33333333333333333333333333333333333333333333333", 333),
            ("1000000000000000000000000000000e-30", 1000),
        ] {
            assert_eq!(thousandths(text), Some(expected), "{text}");
        }
        assert_eq!(thousandths("1e99999999999999999999"), None);
    }

    #[test]
    fn floats_equal_the_standard_parser() {
        for text in ["5.972168e+24", "7.2921e-05", "0.1", "-3.9", "1e400"] {
            let number = Decimal::parse_prefix(text).unwrap().0;
            assert_eq!(number.approximate(Scale::ONE), text.parse::<f64>().unwrap());
        }
    }
}
