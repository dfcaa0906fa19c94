//! One etcd member that ends with its test.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use etcd_client::{Client, ConnectOptions};
use tempfile::TempDir;

use crate::ports::reserve_address;
use crate::server::wait_until;

pub(crate) struct Etcd {
    pub(crate) child: Option<Child>,
    pub(crate) url: String,
    pub(crate) options: ConnectOptions,
    flags: Vec<String>,
    folder: TempDir,
}

impl Etcd {
    /// With any flags, it speaks TLS.
    pub(crate) fn new(tls_flags: &[String], options: ConnectOptions) -> Self {
        let (client, peer) = (reserve_address(), reserve_address());
        let url = format!("{}://{client}", if tls_flags.is_empty() { "http" } else { "https" });
        let flags = format!(
            "--data-dir data --listen-client-urls {url} --advertise-client-urls {url} --listen-peer-urls http://{peer} \
             --initial-advertise-peer-urls http://{peer} --initial-cluster default=http://{peer}"
        );
        let flags = flags.split_whitespace().map(String::from).chain(tls_flags.iter().cloned()).collect();
        let mut etcd = Self { child: None, url, options, flags, folder: tempfile::tempdir().unwrap() };
        etcd.start();
        etcd
    }

    pub(crate) fn start(&mut self) {
        let (mut command, log) =
            (Command::new("etcd"), File::create(self.folder.path().join("log")).unwrap());
        command.args(&self.flags).current_dir(self.folder.path()).stdout(Stdio::null()).stderr(log);
        self.child = Some(command.spawn().expect("these tests need etcd, which Debian has as etcd-server"));
        wait_until("etcd to listen", || TcpStream::connect(self.url.split_once("//").unwrap().1).is_ok());
    }

    pub(crate) fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    pub(crate) fn lose_everything(&mut self) {
        self.stop();
        fs::remove_dir_all(self.folder.path().join("data")).unwrap();
        self.start();
    }

    pub(crate) fn with<T>(&self, act: impl AsyncFnOnce(&mut Client) -> Result<T, etcd_client::Error>) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime
            .block_on(async {
                act(&mut Client::connect([&self.url], Some(self.options.clone())).await?).await
            })
            .unwrap()
    }

    pub(crate) fn get(&self, key: &str) -> Option<String> {
        self.with(async |it| {
            Ok(it.get(key, None).await?.kvs().first().map(|it| it.value_str().unwrap().into()))
        })
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            eprintln!(
                "the end of etcd's log:\n{}",
                &log[log.ceil_char_boundary(log.len().saturating_sub(2000))..]
            );
        }
    }
}
