//! House rules: no folder imports one above it, and the crates that have no I/O depend on none that has.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Folders, each with all its modules from the lowest to the highest. A module may import only those before it, and
/// nothing of the folder's own `mod.rs` or `lib.rs`. So there are no circles. Tests may import anything.
const LAYERS: &[(&str, &str)] = &[
    ("zones/src", "base physics state universe changes debug pass versioning save shard"),
    (
        "zones/src/physics",
        "shape broadphase body narrowphase gravity joint reaction multibody zone toi query stack world",
    ),
    ("zones/src/physics/gravity", "attractor tree field series surprise influence calendar sources"),
    (
        "server/core/src",
        "log error players content backend cluster state game inspect os journal runtime replication simulation fuzz",
    ),
    ("server/core/src/cluster", "map shard planner protocol"),
    ("server/core/src/replication", "feed interest sessions"),
    ("server/src", "error net tls auth store etcd monitor cluster clients tick quic websocket http node cli"),
    ("server/src/cli", "support backup certs check cluster ctl init inspect replay run serve token types"),
];

/// Packages, each with some that it must not depend on, even by way of others.
const FORBIDDEN: &[(&str, &str)] =
    &[("stigma-core", "aws-lc-rs axum clap hyper quinn rustls socket2 tokio ureq")];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

/// The Rust files in a folder and below it, but for those of tests.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries
        .filter(|it| stem(it) != "tests")
        .flat_map(|it| if it.is_dir() { sources(&it) } else { vec![it] });
    files.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// The path in its crate of a file's or a folder's module.
fn module_of(path: &Path) -> Vec<&str> {
    let names = path.iter().rev().map(|name| stem(Path::new(name)));
    let mut module: Vec<_> =
        names.take_while(|&it| it != "src").filter(|it| !["mod", "lib"].contains(it)).collect();
    module.reverse();
    module
}

/// The paths that `text` begins with: one, or several if it has a group in braces. It also gives the text after them.
fn expand(text: &str) -> (Vec<Vec<&str>>, &str) {
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut paths = Vec::new();
        while !rest.trim_start().starts_with('}') {
            let (more, after) = expand(rest.trim_start());
            paths.extend(more);
            rest = after[after.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return (paths, &rest.trim_start()[1..]);
    }
    let (name, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let Some(rest) = rest.strip_prefix("::") else { return (vec![vec![name]], rest) };
    let (tails, rest) = expand(rest);
    (tails.into_iter().map(|tail| [vec![name], tail].concat()).collect(), rest)
}

/// Each path into its own crate that a module's source names, from the crate's root. Comments and tests are left out.
fn imports(source: &str, module: &[&str]) -> BTreeSet<Vec<String>> {
    let lines = source.lines().take_while(|&line| line != "mod tests {");
    let code = lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n");
    let starts = code.match_indices("crate::").chain(code.match_indices("super::")).map(|(at, _)| at);
    let starts =
        starts.filter(|&at| !code[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == ':'));
    let resolve = |path: Vec<&str>| {
        let mut whole = module.to_vec();
        for name in path {
            match name {
                "crate" => whole.clear(),
                "super" => _ = whole.pop(),
                "self" => {}
                _ => whole.push(name),
            }
        }
        whole.into_iter().map(String::from).collect()
    };
    starts.flat_map(|at| expand(&code[at..]).0).map(resolve).collect()
}

#[test]
fn imports_are_found_in_groups_and_in_code_but_not_in_comments_or_tests() {
    let source = "use crate::{a::{self, B}, c::D as E};\nuse super::super::f::*;\n// crate::g\nlet _ = super::h(1);\nmod tests {\ncrate::i";
    let found: Vec<_> = imports(source, &["x", "y"]).iter().map(|path| path.join("::")).collect();
    assert_eq!(found, ["a", "a::B", "c::D", "f::", "x::h"]);
}

#[test]
fn each_module_imports_only_those_below_it() {
    let mut faults = Vec::new();
    for (folder, order) in LAYERS {
        let order: Vec<_> = order.split_whitespace().collect();
        let root = repository().join(folder);
        let parent = module_of(Path::new(folder));
        let mut found = BTreeSet::new();
        for file in sources(&root) {
            let shown = Path::new(folder).join(file.strip_prefix(&root).unwrap());
            let module = module_of(&shown);
            let Some(&own) = module.get(parent.len()) else { continue };
            found.insert(own.to_owned());
            let allowed = &order[..order.iter().position(|&it| it == own).map_or(0, |at| at + 1)];
            for path in imports(&fs::read_to_string(&file).unwrap(), &module) {
                let is_inside = path.iter().take(parent.len()).eq(&parent);
                if path
                    .get(parent.len())
                    .is_some_and(|theirs| is_inside && !allowed.contains(&theirs.as_str()))
                {
                    faults.push(format!("{} imports crate::{}", shown.display(), path.join("::")));
                }
            }
        }
        assert_eq!(found, order.iter().map(|&it| it.to_owned()).collect(), "list every module of {folder}");
    }
    assert!(faults.is_empty(), "these go against the order of `LAYERS`:\n{}", faults.join("\n"));
}

/// Cargo is asked, since `Cargo.lock` also lists what only another package's features bring in.
#[test]
fn no_package_depends_on_what_is_forbidden_to_it() {
    for (package, forbidden) in FORBIDDEN {
        let arguments = ["tree", "--frozen", "--edges=normal,build", "--prefix=none", "--package", package];
        let output = Command::new(env!("CARGO")).args(arguments).current_dir(repository()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let tree = String::from_utf8(output.stdout).unwrap();
        let reached: BTreeSet<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        assert!(reached.contains(package));
        for name in forbidden.split(' ') {
            assert!(!reached.contains(name), "{package} depends on {name}");
        }
    }
}
