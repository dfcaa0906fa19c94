//! Ports that are a test's own for as long as it runs, whether or not anything listens on them.
//!
//! A port that the system picks (`:0`) is anyone's again once it is closed. So a server that is restarted, or dialled
//! after its end, or whose port must be known before it starts, takes one from here.
//!
//! These lie below the ports that any system picks, in blocks. A process owns a block while it holds a TCP listener
//! on the block's first port. `tests/web` and `tests/deploy` keep to the same blocks.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::Mutex;

const FIRST_PORT: u16 = 10_000;
const BLOCK_PORTS: u16 = 64;
const BLOCKS: u16 = 300;

struct Pool {
    locks: Vec<TcpListener>,
    unused: Range<u16>,
}

/// The first of `count` ports in a row, for TCP and UDP. None is given out twice.
pub(crate) fn reserve_ports(count: u16) -> u16 {
    static POOL: Mutex<Pool> = Mutex::new(Pool { locks: Vec::new(), unused: 0..0 });
    let mut pool = POOL.lock().unwrap();
    loop {
        if pool.unused.len() < count.into() {
            let mut blocks = (0..BLOCKS).map(|block| FIRST_PORT + block * BLOCK_PORTS);
            let lock = blocks.find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok());
            let lock = lock.expect("every block of ports is taken");
            let port = lock.local_addr().unwrap().port();
            pool.unused = port + 1..port + BLOCK_PORTS;
            pool.locks.push(lock);
        }
        let first = pool.unused.start;
        pool.unused.start += count;
        // Some other program may have one.
        let is_free = |port| {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
                && UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
        };
        if (first..first + count).all(is_free) {
            return first;
        }
    }
}

pub(crate) fn reserve_address() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, reserve_ports(1)).into()
}

/// The flags that put a server's two listeners on reserved ports.
pub(crate) fn reserve_listeners() -> [String; 4] {
    ["--listen".into(), reserve_address().to_string(), "--http".into(), reserve_address().to_string()]
}
