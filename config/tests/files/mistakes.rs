//! Every mistake gets its line, its cause and a mend.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;
use stigma_config::Scenario;

use crate::{assert_refused, explanation, load};

/// Lines 1 to 3.
const BODY: &str = "[[body]]\nname = \"ship\"\nshape = { circle = 1 }\n";

#[test]
fn a_wrong_key_of_a_body() {
    for (line, phrases) in [
        ("velocty = [1, 0]", &["unknown key `velocty`", "did you mean `velocity`?"][..]),
        ("bounciness = 1", &["did you mean `restitution`?"]),
        ("mass = 1,5", &["`1,5` has a decimal comma", "with a point"]),
        ("mass = \"1,5 t\"", &["decimal comma"]),
        ("position = [1,5, 2,5]", &["decimal comma"]),
        ("position = [\"20 t\", 0]", &["needs a length", "is a mass"]),
        ("position = [1, 2, 3]", &["two dimensions"]),
        ("position = [\"1 ly\", 0]", &["at most 9.2e15 m"]),
        ("position = [\"3 kmm\", 0]", &["not a unit for a length", "did you mean"]),
        ("velocity = [\"3 km\", 0]", &["needs a speed", "is a length"]),
        ("velocity = [\"3000 km/s\", 0]", &["at most 2147.483647 km/s"]),
        ("velocity = 5", &["two values, [x, y]"]),
        ("density = \"3 g/cm3\"", &["mass per volume"]),
        ("mass = 20 t", &["needs quotes", "`\"20 t\"`"]),
        ("mass = .5", &["write 0.5"]),
        ("mass = 0", &["`mass` must be from", "static"]),
        ("mass = nan", &["finite"]),
        ("mass = \"1e999 kg\"", &["finite"]),
        ("mass: 5", &["write key = value"]),
        ("restitution = 1.5", &["from 0 to 1"]),
        ("gravity = True", &["write true"]),
        ("gravity = \"true\"", &["no quotes"]),
        ("motion = \"fixed\"", &["did you mean `static`?"]),
        ("motion = “static”", &["smart quote"]),
        ("kind = \"rock\"", &["there is no kind `rock`"]),
        ("name = \"again\"", &["remove one of the two"]),
        ("damping = { linear = 1, linear = 2 }", &["remove one of the two"]),
        ("[body]", &["may appear once"]),
        ("kind = rock", &["put text in double quotes"]),
        ("kind = \"C:\\users\"", &["use single quotes"]),
        ("mass = 007", &["leave out the zeros"]),
        ("position = [1 2", &["each bracket is closed"]),
        ("// a comment", &["start comments with #"]),
    ] {
        assert_refused(&format!("{BODY}{line}\n"), 4, phrases);
    }
}

#[test]
fn an_impossible_shape() {
    for (shape, phrase) in [
        ("5", "circle = radius"),
        ("{}", "give it one of"),
        ("{ sphere = 1 }", "did you mean `circle`?"),
        ("{ circle = 0.0001 }", "at least 1 mm"),
        ("{ circle = \"10 au\" }", "over 10^12 m"),
        ("{ circle = 1, box = [1, 1] }", "cannot both be given"),
        ("{ polygon = [[0, 0], [1, 1], [1, 0], [0, 1]] }", "in order round the outline"),
        ("{ parts = [] }", "1 to 1024 parts"),
        ("{ parts = [{ position = [1, 0] }] }", "no `shape`"),
        ("{ parts = [{ shape = { parts = [] } }] }", "parts of its own"),
        ("{ parts = [{ shape = { circle = 1 }, density = -1 }] }", "`density` must be"),
    ] {
        assert_refused(&format!("[[body]]\nshape = {shape}"), 2, &[phrase]);
    }
}

#[test]
fn keys_that_do_not_go_together() {
    assert_refused(&format!("{BODY}mass = 1\ndensity = 1"), 5, &["cannot both"]);
    assert_refused(&format!("{BODY}velocity = [1, 0]\nmotion = \"static\""), 4, &["kinematic"]);
    assert_refused(&format!("{BODY}{BODY}"), 5, &["two bodies are named `ship`", "line 2"]);
    assert_refused("\n[[body]]\nmass = 1", 2, &["no `shape`"]);
    assert_refused("[kind.a]\nkind = \"a\"", 2, &["in a circle"]);
    assert_refused("[kind.unused]\nfriction = -1", 2, &["from 0 to 1000"]);
}

#[test]
fn a_wrong_table() {
    assert_refused("[body]\nshape = { circle = 1 }", 1, &["double brackets"]);
    assert_refused("[[bodies]]", 1, &["did you mean `body`?"]);
    assert_refused("tick_rate = 60", 1, &["below a [universe] header"]);
    assert_refused("[universe]\ntick_rate = 5", 2, &["from 10 to 240"]);
    assert_refused("[universe]\ntick_rate = 59.94", 2, &["whole number"]);
    assert_refused("[universe]\nimmovable_mass_ratio = 0.5", 2, &["at least 1"]);
    assert_refused("[universe]\ngravity_cutoff = -1", 2, &["zero or more"]);
    assert_refused("[universe]\ngravity_cutoff = \"1 m/s\"", 2, &["needs an acceleration", "mm/s2"]);
    assert_refused("{ \"body\": [] }", 1, &["JSON"]);
    assert_refused(&format!("```toml\n{BODY}```"), 1, &["Markdown"]);
}

#[test]
fn a_wrong_command() {
    let command = |keys: &str| format!("{BODY}[[command]]\n{keys}");
    assert_refused(&command("tick = 1\nbody = \"shp\"\nspin = 1"), 6, &["did you mean `ship`?"]);
    assert_refused(&command("tick = 1\nbody = \"#2\"\nspin = 1"), 6, &["there are 1"]);
    assert_refused(&command("tick = -1\nbody = \"ship\"\nspin = 1"), 5, &["from 0"]);
    assert_refused(&command("tick = 1\nbody = \"ship\"\nimpulse = [\"1 N\", 0]"), 7, &["is a force"]);
    assert_refused(&command("tick = 1\nbody = \"ship\"\nspin = 1e9"), 7, &["at most 1e6"]);
    assert_refused(&command("tick = 1\nbody = \"ship\""), 4, &["does nothing"]);
    assert_refused(&command("body = \"ship\"\nspin = 1"), 4, &["no `tick`"]);
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    assert_refused(&format!("a = {}", "[".repeat(100_000)), 1, &["less deeply"]);
    assert_refused(&format!("a = {}", "{ a = ".repeat(100_000)), 1, &["less deeply"]);
    assert_refused(&format!("\n{}a = 1", "a.".repeat(100_000)), 2, &["less deeply"]);
}

#[test]
fn a_files_text_cannot_steer_a_terminal_or_flood_it() {
    let error = load(&format!("\"\\u001b[2J\\u202e{}\" = 1", "x".repeat(10_000))).err().unwrap();
    let said = explanation(&error);
    assert!(!said.contains(['\u{1b}', '\u{202e}']) && said.len() < 400, "{said:?}");
    assert_refused("[[body]]\nname = \"\\u001b[2J\"", 2, &["printable"]);
}

#[test]
fn damaged_files_are_read_or_refused_on_one_of_their_lines() {
    const SPLINTERS: [&str; 16] =
        ["", ",", ".", "\"", "[", "]", "{", "}", "=", "\n", "-", "9e99", "é", "“", ":", "0"];
    let original: Vec<char> = include_str!("../../scenarios/belt.toml").chars().collect();
    let mut random = Pcg64Mcg::new(1);
    let mut below = |bound: usize| random.next_u32() as usize % bound;
    let mut refused = 0;
    for _ in 0..3000 {
        let mut text = original.clone();
        for _ in 0..=below(3) {
            let at = below(text.len() - 3);
            text.splice(at..at + below(3), SPLINTERS[below(SPLINTERS.len())].chars());
        }
        let text = String::from_iter(text);
        if let Err(error) = Scenario::parse("test.toml", &text) {
            refused += 1;
            assert!(error.line().is_some_and(|line| line <= text.lines().count() + 1), "{error}\n{text}");
        }
    }
    assert!(refused > 1000, "only {refused} were refused");
}

#[test]
fn an_outline_that_crosses_itself_is_refused_at_the_corner() {
    let text = "[[body]]\nshape.polygon = [\n[0, 0],\n[4, 4],\n[4.5, 0],\n[0, 4],\n]";
    assert_refused(text, 5, &["corner at [4.5, 0] m"]);
}
