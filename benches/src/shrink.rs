//! A scene with fewer bodies, as crowded as before.

use miette::{IntoDiagnostic, miette};
use toml::{Table, Value};

/// Room for the largest rock of any scene.
const RING_WIDTH_M_MIN: f64 = 12.0;

/// The scenario `text` with about one `factor`th of its bodies.
pub(crate) fn shrunk(text: &str, factor: u32) -> miette::Result<String> {
    if factor == 1 {
        return Ok(text.to_owned());
    }
    let mut scenario: Table = text.parse().into_diagnostic()?;
    let tables = scenario.iter_mut().filter_map(|(_, section)| section.as_array_mut()).flatten();
    for table in tables.filter_map(Value::as_table_mut) {
        let done = if let Some(repeat) = table.get_mut("repeat") {
            shrink_copies(repeat, factor.into())
        } else if table.contains_key("area") {
            shrink_area(table, factor.into())
        } else {
            continue;
        };
        done.ok_or_else(|| miette!("--shrink needs plain numbers in each `count`, and in each box or ring"))?;
    }
    Ok(scenario.to_string())
}

/// Columns go first, so that a wall stays as high as it was.
fn shrink_copies(repeat: &mut Value, factor: f64) -> Option<()> {
    let count = repeat.get_mut("count")?;
    let [columns, rows] = pair(count)?;
    let copies = columns * rows / factor;
    *count = vec![whole(copies / rows), whole(copies.min(rows))].into();
    Some(())
}

fn shrink_area(table: &mut Table, factor: f64) -> Option<()> {
    let count = table.get_mut("count")?;
    *count = whole(number(count)? / factor).into();
    let (outline, size) = table.get_mut("area")?.as_table_mut()?.iter_mut().next()?;
    *size = match (outline.as_str(), pair(size)?) {
        ("box", [width, height]) => vec![width / factor.sqrt(), height / factor.sqrt()],
        // A narrower ring keeps the same orbits.
        ("ring", [inner, outer]) => vec![inner, inner + ((outer - inner) / factor).max(RING_WIDTH_M_MIN)],
        _ => return None,
    }
    .into();
    Some(())
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or_else(|| value.as_integer().map(|whole| whole as f64))
}

fn pair(value: &Value) -> Option<[f64; 2]> {
    Some([number(value.get(0)?)?, number(value.get(1)?)?])
}

fn whole(count: f64) -> i64 {
    (count.round() as i64).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_areas_shrink_alike() {
        let scene = "body = [{ repeat.count = [200, 3] }, { repeat.count = [25, 20] }, { mass = 5 }]\n\
                     field = [{ count = 900, area.box = [50, 20.0] }, { count = 7, area.ring = [1e6, 1.01e6] }]";
        let small = "body = [{ repeat.count = [2, 3] }, { repeat.count = [1, 5] }, { mass = 5 }]\n\
                     field = [{ count = 9, area.box = [5.0, 2.0] }, { count = 1, area.ring = [1e6, 1.0001e6] }]";
        assert_eq!(shrunk(scene, 100).unwrap().parse::<Table>().unwrap(), small.parse().unwrap());
    }

    #[test]
    fn an_area_with_units_is_refused() {
        let error = shrunk("field = [{ count = 9, area.box = [\"1 km\", 5] }]", 2).unwrap_err();
        assert!(error.to_string().contains("plain numbers"), "{error}");
    }
}
