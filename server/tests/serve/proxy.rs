//! A reverse proxy that leads paths to servers, and says who has called it, as nginx can be told to.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

/// The address that the proxy gives for each of its callers.
pub(crate) const CALLER: &str = "192.0.2.7";

pub(crate) struct Proxy {
    pub(crate) url: String,
    is_over: Arc<AtomicBool>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Upgrades {
    Pass,
    /// As in a proxy that nobody has told of WebSockets.
    Drop,
}

impl Proxy {
    /// Each route is the start of a path, which is cut off, and a server's URL.
    pub(crate) fn start(routes: &[(&str, &str)], upgrades: Upgrades) -> Self {
        let routes: Arc<[_]> =
            routes.iter().map(|(path, url)| (format!("GET {path}/"), url.replace("http://", ""))).collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), is_over: Arc::default() };
        let is_over = proxy.is_over.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten().take_while(|_| !is_over.load(Ordering::Relaxed)) {
                let routes = routes.clone();
                thread::spawn(move || forward(&caller, &routes, upgrades));
            }
        });
        proxy
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

/// Rewrites a connection's first request, and then passes bytes each way.
fn forward(caller: &TcpStream, routes: &[(String, String)], upgrades: Upgrades) -> io::Result<()> {
    let mut from_caller = BufReader::new(caller);
    let lines = (&mut from_caller).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> =
        lines.filter(|it| upgrades == Upgrades::Pass || !it.to_lowercase().starts_with("upgrade:")).collect();
    let head = head.join("\r\n");
    let route = routes.iter().find_map(|(start, address)| Some((head.strip_prefix(start)?, address)));
    let (rest, address) = route.ok_or(io::ErrorKind::NotFound)?;
    let server = TcpStream::connect(address)?;
    [caller, &server].iter().try_for_each(|it| it.set_nodelay(true))?;
    write!(&server, "GET /{rest}\r\nX-Forwarded-For: {CALLER}\r\n\r\n")?;
    thread::scope(|scope| {
        scope.spawn(|| (io::copy(&mut from_caller, &mut &server), server.shutdown(Shutdown::Write)));
        io::copy(&mut &server, &mut &*caller).and(caller.shutdown(Shutdown::Write))
    })
}
