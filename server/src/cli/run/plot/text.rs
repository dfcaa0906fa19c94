//! Words and numbers for the picture.

const AU_M: f64 = 149_597_870_700.0;
/// Each with the shortest length, in metres, for which it is used.
const UNITS: [(&str, f64, f64); 4] =
    [("au", AU_M, AU_M / 100.0), ("km", 1000.0, 1000.0), ("m", 1.0, 1.0), ("mm", 0.001, 0.0)];
/// All text is in a monospace font, so that its width is known without the font.
const CELL_EM: f64 = 0.61;

/// Safe as XML text and in an attribute. What XML forbids, or would reorder a line, becomes U+FFFD.
pub(super) fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '"' => safe += "&quot;",
            '\u{fffe}' | '\u{ffff}' => safe.push('\u{fffd}'),
            _ if stigma_protocol::wire::is_unprintable(c) => safe.push('\u{fffd}'),
            _ => safe.push(c),
        }
    }
    safe
}

/// It errs on the wide side: whatever may be an ideograph or an emoji takes two cells.
fn cells(c: char) -> usize {
    if matches!(c, ..'\u{1100}' | '…') { 1 } else { 2 }
}

pub(super) fn width_px(text: &str, font_px: f64) -> f64 {
    text.chars().map(cells).sum::<usize>() as f64 * CELL_EM * font_px
}

/// Cut in the middle, since names and paths often differ only at their ends.
pub(super) fn shortened(text: &str, cells_max: usize) -> String {
    if text.chars().map(cells).sum::<usize>() <= cells_max {
        return text.to_owned();
    }
    let half = |chars: &mut dyn Iterator<Item = char>| {
        let mut used = 0;
        let fits = |&c: &char| {
            used += cells(c);
            2 * used < cells_max
        };
        chars.take_while(fits).map(char::len_utf8).sum::<usize>()
    };
    format!("{}…{}", &text[..half(&mut text.chars())], &text[text.len() - half(&mut text.chars().rev())..])
}

/// To four digits or a whole number, with commas and no trailing zeros.
pub(super) fn number(value: f64) -> String {
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    let digits = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let whole = indicatif::HumanCount(whole.parse().unwrap_or(u64::MAX));
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}{whole}.{fraction}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn unit(length_m: f64) -> (&'static str, f64) {
    let (name, unit_m, _) = UNITS.into_iter().find(|unit| length_m >= unit.2).unwrap_or(UNITS[3]);
    (name, unit_m)
}

pub(super) fn length(length_m: f64) -> String {
    let (name, unit_m) = unit(length_m);
    format!("{} {name}", number(length_m / unit_m))
}

/// The longest length up to `limit_m` that is 1, 2 or 5 times a power of ten in its unit.
pub(super) fn round_length_m(limit_m: f64) -> f64 {
    let unit_m = unit(limit_m).1;
    let power_m = 10_f64.powf((limit_m / unit_m).log10().floor()) * unit_m;
    [5.0, 2.0]
        .map(|times| times * power_m)
        .into_iter()
        .find(|&length_m| length_m <= limit_m)
        .unwrap_or(power_m)
}

pub(super) fn duration(time_s: f64) -> String {
    let units = [("days", 86_400.0), ("h", 3600.0), ("min", 60.0)];
    let (name, unit_s) = units.into_iter().find(|unit| time_s >= 2.0 * unit.1).unwrap_or(("s", 1.0));
    format!("{} {name}", number(time_s / unit_s))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scale_bars_are_round_from_millimetres_to_au() {
        let bars = [0.0003, 0.07, 1.0, 999.0, 2600.0, 7e8, 4e11, 9e15].map(|m| length(round_length_m(m)));
        assert_eq!(bars, ["0.2 mm", "50 mm", "1 m", "500 m", "2 km", "500,000 km", "2 au", "50,000 au"]);
    }

    #[test]
    fn text_is_made_safe_and_short() {
        assert_eq!(escaped("<a>&\"\0\u{ffff}é"), "&lt;a&gt;&amp;&quot;\u{fffd}\u{fffd}é");
        assert_eq!([shortened("abcdefghij", 7), shortened("一二三四五", 7)], ["abc…hij", "一…五"]);
        assert_eq!([number(0.0), number(-1200.0), number(0.015_625_1)], ["0", "-1,200", "0.01563"]);
    }
}
