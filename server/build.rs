//! Lists the files in `web/` that browsers load, for `src/http/page.rs` to embed.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=web");
    let (mut folders, mut paths) = (vec!["web".to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let path = format!("{folder}/{name}");
            if name.starts_with('.') || name == "node_modules" {
                continue;
            } else if fs::metadata(&path)?.is_dir() {
                folders.push(path);
            } else if [".js", ".css", ".svg"].iter().any(|ending| name.ends_with(ending)) {
                paths.push(path["web/".len()..].to_owned());
            }
        }
    }
    paths.sort();
    let entry =
        |path| format!(r#"({path:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", {path:?})))"#);
    let list = paths.iter().map(entry).collect::<Vec<_>>().join(",\n");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out_dir.join("web_files.rs"), format!("&[{list}]"))
}
