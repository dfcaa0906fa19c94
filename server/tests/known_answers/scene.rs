//! A scene's file, and its text in another frame.

use std::fs;
use std::path::Path;

use libtest_mimic::Failed;
use stigma_zones::I64Vec2;
use toml::{Table, Value};

use crate::expect::Expect;
use crate::frame::{AS_WRITTEN, Frame};

#[derive(Clone)]
pub(crate) struct Scene {
    text: String,
    scenario: Table,
    pub(crate) expect: Expect,
}

impl Scene {
    pub(crate) fn read(path: &Path) -> Result<Self, Failed> {
        let text = fs::read_to_string(path)?;
        let outcome: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("#:")).collect();
        let expect: Expect = toml::from_str(&outcome.join("\n"))?;
        Ok(Self { scenario: text.parse()?, text, expect })
    }

    pub(crate) fn tick_rate(&self) -> u32 {
        let rate = self.scenario.get("universe").and_then(|universe| universe.get("tick_rate"));
        rate.map_or(64, |rate| rate.clone().try_into().expect("a whole tick rate"))
    }

    pub(crate) fn text_in(&self, frame: &Frame) -> Result<String, Failed> {
        if *frame == AS_WRITTEN {
            return Ok(self.text.clone());
        }
        let mut scenario = self.scenario.clone();
        for section in ["body", "field"] {
            for table in scenario.get_mut(section).and_then(Value::as_array_mut).into_iter().flatten() {
                self.carry(table.as_table_mut().ok_or("a body is not a table")?, frame)?;
            }
        }
        Ok(toml::to_string(&scenario)?)
    }

    fn carry(&self, body: &mut Table, frame: &Frame) -> Result<(), Failed> {
        for (key, unit, shift) in
            [("position", "mm", frame.offset_mm), ("velocity", "mm/s", frame.boost_mm_s)]
        {
            let written = match self.inherited(body, key) {
                Some(pair) => I64Vec2::new(thousandths(&pair[0])?, thousandths(&pair[1])?),
                None => I64Vec2::ZERO,
            };
            let moved = (written + shift).to_array().map(|axis| format!("{axis} {unit}"));
            body.insert(key.into(), moved.to_vec().into());
        }
        let is_static = self.inherited(body, "motion").and_then(Value::as_str) == Some("static");
        if is_static && frame.boost_mm_s != I64Vec2::ZERO {
            body.insert("motion".into(), "kinematic".into());
        }
        Ok(())
    }

    fn inherited<'a>(&'a self, body: &'a Table, key: &str) -> Option<&'a Value> {
        let kind = || self.scenario.get("kind")?.get(body.get("kind")?.as_str()?)?.as_table();
        body.get(key).or_else(|| self.inherited(kind()?, key))
    }
}

/// A length in mm, or a speed in mm/s.
fn thousandths(value: &Value) -> Result<i64, Failed> {
    match value {
        Value::Integer(whole) => Ok(whole * 1000),
        Value::Float(number) => Ok((number * 1000.0).round_ties_even() as i64),
        _ => match value.as_str().and_then(|text| text.split_once(' ')) {
            Some((whole, "mm" | "mm/s")) => Ok(whole.parse()?),
            _ => Err(format!("write {value} as a plain number, or in mm or mm/s").into()),
        },
    }
}
