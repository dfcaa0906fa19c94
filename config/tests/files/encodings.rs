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

/// `text` in each way that it is commonly saved.
fn saved(text: &str) -> [(&'static str, Vec<u8>); 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("CR", text.replace('\n', "\r").into()),
        ("no-break spaces", text.replace(" = ", "\u{a0}=\u{a0}").into()),
        ("UTF-16 with no mark", text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("a mark and CRLF", windows.into()),
    ]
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
