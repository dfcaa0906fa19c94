//! "Did you mean".

use crate::error::quoted;

/// More choices than this are no help to list.
const LISTED_MAX: usize = 40;
/// Comparing costs the product of two lengths, and nobody mistypes a word this long.
const COMPARED_BYTES_MAX: usize = 64;

/// What other engines call things.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("angle", &["rotation", "heading", "orientation"]),
    ("body", &["bodies", "object", "entity", "target"]),
    ("box", &["rect", "rectangle", "square", "cuboid"]),
    ("circle", &["ball", "disc", "disk", "sphere", "radius"]),
    ("despawn", &["remove", "delete", "destroy"]),
    ("emitter", &["spawner", "spawn"]),
    ("hinge", &["revolute", "pivot", "pin"]),
    ("ignores", &["mask", "exclude"]),
    ("joint", &["constraint"]),
    ("lifetime", &["ttl", "life", "duration"]),
    ("mass", &["weight"]),
    ("motion", &["static", "kinematic", "fixed", "body_type"]),
    ("pitch", &["spacing", "step", "stride"]),
    ("position", &["x", "y", "location", "centre", "center", "offset"]),
    ("repeat", &["grid", "array", "copies", "lattice"]),
    ("restitution", &["bounce", "bounciness", "elasticity"]),
    ("rod", &["distance"]),
    ("shape", &["radius", "size", "circle", "box", "capsule", "polygon", "parts", "collider"]),
    ("slider", &["prismatic"]),
    ("spin", &["angular_velocity", "angvel", "omega"]),
    ("static", &["fixed"]),
    ("tick", &["time", "at"]),
    ("tick_rate", &["rate", "hz", "fps", "tps"]),
    ("trigger", &["sensor"]),
    ("universe", &["world", "settings"]),
    ("velocity", &["speed", "vx", "vy", "linvel"]),
    ("weld", &["fixed"]),
];

/// The choice that `word` was most likely meant to be.
pub(super) fn closest<'a>(word: &str, choices: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    let distance = |choice: &str| {
        let choice = choice.to_lowercase();
        let is_synonym = SYNONYMS.iter().any(|(ours, theirs)| *ours == choice && theirs.contains(&&*word));
        if word == choice || is_synonym {
            return Some(0);
        }
        if word.len().max(choice.len()) > COMPARED_BYTES_MAX {
            return None;
        }
        let edits = strsim::osa_distance(&word, &choice);
        let is_typo = edits <= (word.len() / 3).clamp(1, 3) && edits < word.len();
        (is_typo || (word.len() >= 3 && choice.starts_with(&word))).then_some(edits)
    };
    choices.filter_map(|choice| Some((distance(choice)?, choice))).min().map(|(_, choice)| choice)
}

/// Help for a `word` that is none of the `choices`: the closest, or else all of them, if that is of use.
pub(crate) fn one_of<'a>(word: &str, choices: impl Iterator<Item = &'a str> + Clone) -> Option<String> {
    if let Some(choice) = closest(word, choices.clone()) {
        return Some(format!("did you mean {}?", quoted(choice)));
    }
    let listed: Vec<_> = choices.take(LISTED_MAX + 1).map(quoted).collect();
    (1..=LISTED_MAX).contains(&listed.len()).then(|| format!("the choices are {}", listed.join(", ")))
}
