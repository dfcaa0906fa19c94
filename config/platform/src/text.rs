//! The one place where a file's bytes become text.
//!
//! It is the WHATWG Encoding Standard's *decode*: a byte-order mark chooses UTF-8 or UTF-16 and is dropped, and a
//! file with no mark is UTF-8. Nothing is guessed or repaired.

use std::borrow::Cow;
use std::io;

/// A file's text.
#[derive(Debug)]
pub struct Text<'a> {
    text: Cow<'a, str>,
    has_replacements: bool,
}

impl<'a> Text<'a> {
    /// Decodes a whole file.
    pub fn decode(bytes: &'a [u8]) -> Self {
        let (text, _, has_replacements) = encoding_rs::UTF_8.decode(bytes);
        Self { text, has_replacements }
    }

    /// The text, with U+FFFD for each malformed sequence. It is for TOML and PEM, where such bytes are harmless in a
    /// comment and are refused anywhere else.
    pub fn lossy(self) -> Cow<'a, str> {
        self.text
    }

    /// The text, unless it may not be what was typed. It is for secrets, which have no syntax to show up damage.
    pub fn exact(self) -> Result<Cow<'a, str>, NotExact> {
        if self.has_replacements {
            Err(NotExact::Malformed)
        } else if self.text.contains('\0') {
            Err(NotExact::Nul)
        } else if self.text.starts_with('\u{feff}') {
            Err(NotExact::SecondMark)
        } else {
            Ok(self.text)
        }
    }
}

/// Why a file's text may not be what was typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotExact {
    /// Some bytes are not of its encoding.
    Malformed,
    /// It holds U+0000.
    Nul,
    /// A second byte-order mark follows the first.
    SecondMark,
}

impl NotExact {
    /// Words that complete "the file ...".
    pub fn why(self) -> &'static str {
        match self {
            Self::Malformed => "is not text in UTF-8, or in UTF-16 with a byte-order mark",
            Self::Nul => "has NUL bytes, as UTF-16 with no byte-order mark does; save it as UTF-8",
            Self::SecondMark => "has two byte-order marks; save it as UTF-8 with none",
        }
    }
}

/// A PEM file as the UTF-8 that its parsers take. PEM allows any text between its blocks, so only what cannot be PEM
/// at all is refused.
pub fn decode_pem(bytes: &[u8]) -> io::Result<String> {
    let text = Text::decode(bytes).lossy();
    if text.contains("-\0-\0-") {
        return Err(invalid(NotExact::Nul));
    }
    Ok(text.into_owned())
}

fn invalid(fault: NotExact) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it {}", fault.why()))
}

/// As [`Text::exact`], for callers whose errors are I/O errors.
pub fn decode_secret(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    Text::decode(bytes).exact().map_err(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn a_mark_chooses_the_encoding_and_is_dropped() {
        let marked = "\u{feff}Köln\r\n";
        for bytes in [
            "Köln\r\n".into(),
            marked.into(),
            utf16(marked, u16::to_le_bytes),
            utf16(marked, u16::to_be_bytes),
        ] {
            assert_eq!(Text::decode(&bytes).exact().as_deref(), Ok("Köln\r\n"));
        }
    }

    #[test]
    fn a_secret_that_would_come_out_as_another_is_refused() {
        for (bytes, phrase) in [
            (b"K\xf6ln".to_vec(), "not text in UTF-8"),
            (b"\xff\xfeK\0l".to_vec(), "not text in UTF-8"),
            (utf16("secret", u16::to_le_bytes), "UTF-16 with no byte-order mark"),
            ("\u{feff}\u{feff}secret".into(), "two byte-order marks"),
        ] {
            assert!(decode_secret(&bytes).unwrap_err().to_string().contains(phrase), "{bytes:?}");
        }
        assert_eq!(Text::decode(b"K\xf6ln").lossy(), "K\u{fffd}ln");
    }

    #[test]
    fn pem_may_have_any_comment_and_is_refused_in_utf16_with_no_mark() {
        assert_eq!(decode_pem(b"K\xf6ln\n-----BEGIN").unwrap(), "K\u{fffd}ln\n-----BEGIN");
        let error = decode_pem(&utf16("-----BEGIN", u16::to_be_bytes)).unwrap_err();
        assert!(error.to_string().contains("UTF-16 with no byte-order mark"), "{error}");
    }
}
