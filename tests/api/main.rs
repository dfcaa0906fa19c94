//! Prints one line for each public item in a crate's rustdoc JSON.

/// Their traits' own lines say all that there is to say of these.
const USUAL_METHODS: [&str; 9] =
    ["clone(", "cmp(", "deserialize<", "eq(", "fmt(", "hash<", "partial_cmp(", "serialize<", "source("];
/// Of the traits that the compiler gives, programs rely on `Send` and `Sync`.
const UNUSUAL_TRAITS: [&str; 4] =
    ["::Freeze for", "::StructuralPartialEq for", "Unpin for", "UnwindSafe for"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a file of rustdoc's JSON")?;
    for line in public_api::Builder::from_rustdoc_json(path)
        .omit_blanket_impls(true)
        .build()?
        .items()
        .map(ToString::to_string)
    {
        let is_usual = USUAL_METHODS.iter().any(|method| line.contains(&format!("::{method}")));
        if !is_usual && !UNUSUAL_TRAITS.iter().any(|name| line.contains(name)) {
            println!("{line}");
        }
    }
    Ok(())
}
