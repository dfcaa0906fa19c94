//! A server process that ends with its scene.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::Result;

pub(crate) struct Server {
    pub(crate) url: String,
    child: Child,
    _folder: TempDir,
}

impl Server {
    /// Starts the `stigma` that lies beside this program.
    pub(crate) fn start(scenario: &str, settings: &str) -> Result<Self> {
        let program =
            std::env::current_exe()?.with_file_name(format!("stigma{}", std::env::consts::EXE_SUFFIX));
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("scenario.toml"), scenario)?;
        let common = "scenario = 'scenario.toml'\nlisten = '127.0.0.1:0'\nhttp = '127.0.0.1:0'\n";
        fs::write(folder.path().join("node.toml"), [common, settings].concat())?;
        let mut command = Command::new(&program);
        command.args(["serve", "--config", "node.toml"]).current_dir(&folder).env("RUST_LOG", "warn");
        let child = command.stdout(Stdio::piped()).spawn();
        let child =
            child.map_err(|error| format!("cannot start {program:?}, which `cargo build` makes: {error}"))?;
        let mut server = Self { url: String::new(), child, _folder: folder };
        let mut lines = BufReader::new(server.child.stdout.as_mut().ok_or("no output")?)
            .lines()
            .map_while(std::io::Result::ok);
        server.url = lines
            .find_map(|line| Some(line[line.find("http://")?..].to_owned()))
            .ok_or("the server did not start")?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
