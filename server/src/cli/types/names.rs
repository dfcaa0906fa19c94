//! Identifiers and string literals for generated code. With `serde(rename)` a name can be any text.

use std::collections::BTreeSet;
use std::fmt::Write;

/// The identifiers of one namespace or type.
pub(super) struct Scope(BTreeSet<String>);

impl Scope {
    pub(super) fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(str::to_owned).collect())
    }

    /// An identifier for `name` that nothing else here has.
    pub(super) fn claim(&mut self, name: &str) -> String {
        let stem = pascal_case(name);
        let (mut identifier, mut count) = (stem.clone(), 1);
        while !self.0.insert(identifier.clone()) {
            count += 1;
            identifier = format!("{stem}_{count}");
        }
        identifier
    }
}

/// The keywords of both languages are in lower case, so this is never one.
fn pascal_case(name: &str) -> String {
    let (mut identifier, mut starts_word) = (String::new(), true);
    for c in name.chars() {
        if c.is_ascii_alphanumeric() || is_common_letter(c) {
            identifier.push(if starts_word { c.to_ascii_uppercase() } else { c });
        } else if !c.is_ascii() {
            let _ = write!(identifier, "U{:04X}", u32::from(c));
        }
        starts_word = c.is_ascii() && !c.is_ascii_alphanumeric();
    }
    if identifier.starts_with(|c: char| !c.is_ascii_digit()) { identifier } else { format!("_{identifier}") }
}

/// Letters that even an old compiler knows: Latin, Greek, Cyrillic, kana, Chinese and Hangul.
fn is_common_letter(c: char) -> bool {
    matches!(c, 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ſ' | 'Α'..='Ρ' | 'Σ'..='ώ' | 'Ѐ'..='џ')
        || matches!(c, 'ぁ'..='ゔ' | 'ァ'..='ヺ' | '一'..='龥' | '가'..='힣')
}

/// A string literal in ASCII, which both languages read alike.
pub(super) fn quoted(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", text.encode_utf16().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gets_an_identifier_of_its_own() {
        let mut scope = Scope::reserving(["Kind"]);
        let names = ["hit_points", "hit-points", "class", "kind", "", "*/", "3d", "größe", "🚀"];
        assert_eq!(
            names.map(|it| scope.claim(it)),
            ["HitPoints", "HitPoints_2", "Class", "Kind_2", "_", "__2", "_3d", "Größe", "U1F680"]
        );
    }

    #[test]
    fn a_literal_cannot_be_broken_out_of() {
        assert_eq!(quoted("a\"\\\n\u{2028}🚀"), r#""a\u0022\u005c\u000a\u2028\ud83d\ude80""#);
    }
}
