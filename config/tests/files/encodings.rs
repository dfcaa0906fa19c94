//! Files as editors save them.

use std::fs;

use stigma_config::{Error, Scenario};

use crate::{build, explanation};

const TEXT: &str = "# Größe\n[[body]]\nname = \"Žižka\"\nshape = { circle = 1 }\nangle = \"90°\"\n";

fn load_bytes(bytes: &[u8]) -> Result<Scenario, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Scenario::load(file.path())
}

/// `text` in each way that Windows editors save it.
fn saved(text: &str) -> [(&'static str, Vec<u8>); 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("UTF-16 LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("a mark and CRLF", windows.into()),
    ]
}

#[test]
fn what_is_neither_guessed_at_nor_repaired_is_named() {
    let text = "# A rock\n[[body]]\nshape = { circle = 1 }\nspin = -1\nposition = [\"-6 371 km\", 0]\n";
    let with = |right: &str, wrong: &str| text.replacen(right, wrong, 1).into_bytes();
    for (bytes, line, phrase) in [
        (text.encode_utf16().flat_map(u16::to_le_bytes).collect(), 1, "UTF-16 with no byte-order mark"),
        (text.encode_utf16().flat_map(u16::to_be_bytes).collect(), 1, "UTF-16 with no byte-order mark"),
        (text.replace('\n', "\r").into(), 1, "carriage return alone"),
        (format!("{text}\u{1a}").into(), 6, "control character U+001A"),
        (with("[[", "\u{feff}[["), 2, "byte-order mark (U+FEFF)"),
        (with(" = ", "\u{a0}=\u{a0}"), 3, "no-break or typographic space (U+00A0)"),
        (with("-1", "\u{2013}1"), 4, "typographic dash (U+2013)"),
        (with("-6", "\u{2212}6"), 5, "typographic dash (U+2212)"),
        (with("6 371", "6\u{202f}371"), 5, "no-break or typographic space (U+202F)"),
        (with("km\"", "km\u{201d}"), 5, "smart quote"),
    ] {
        let error = load_bytes(&bytes).unwrap_err();
        assert!(error.line() == Some(line) && explanation(&error).contains(phrase), "{phrase}: {error}");
    }
}

#[test]
fn every_encoding_gives_the_same_universe() {
    for (how, bytes) in saved(TEXT) {
        let universe = load_bytes(&bytes).unwrap().build().unwrap();
        assert_eq!(universe.hash(), build(TEXT).hash(), "{how}");
        assert_eq!(universe.bodies().next().unwrap().name(), Some("Žižka"), "{how}");
    }
}

#[test]
fn every_encoding_gives_the_same_line_for_a_mistake() {
    for (how, bytes) in saved(&format!("{TEXT}mass = -1\n")) {
        assert_eq!(load_bytes(&bytes).unwrap_err().line(), Some(6), "{how}");
    }
}

#[test]
fn latin_1_passes_in_comments_and_is_never_guessed_at_in_values() {
    let body = b"# Gr\xf6\xdfe\n[[body]]\nshape = { circle = 1 }\n";
    assert_eq!(load_bytes(body).unwrap().build().unwrap().bodies().len(), 1);
    let error = load_bytes(&[body, &b"name = \"K\xf6ln\""[..]].concat()).unwrap_err();
    assert!(error.line() == Some(4) && explanation(&error).contains("UTF-8"), "{error}");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let said = |name: &str| explanation(&Scenario::load(&folder.path().join(name)).unwrap_err());
    fs::write(folder.path().join("belt.toml.txt"), "").unwrap();
    fs::File::create(folder.path().join("huge.toml")).unwrap().set_len((64 << 20) + 1).unwrap();
    assert!(said("belt.toml").contains("belt.toml.txt?"));
    assert!(said("absent.toml").contains("absent.toml: cannot read the file"));
    assert!(said("").contains("cannot read the file"));
    assert!(said("huge.toml").contains("limit of 64 MiB"));
}
