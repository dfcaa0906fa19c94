//! A bad network, between the bots and a server.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// The most packets that are held back in each direction. Any more are lost.
const HELD_MAX: usize = 65_536;
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
/// How soon the threads notice that the relay was dropped.
const POLL: Duration = Duration::from_millis(100);

/// What a network does to each packet, in each direction. The default does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Impairment {
    /// The share that is lost, from 0 to 1.
    pub loss: f64,
    /// The least that one takes. A round trip is twice this.
    pub delay: Duration,
    /// The most that one takes beyond that. It lets packets overtake each other.
    pub jitter: Duration,
}

impl Impairment {
    /// One with these values.
    pub fn new(loss: f64, delay: Duration, jitter: Duration) -> Self {
        Self { loss, delay, jitter }
    }
}

/// Passes UDP between one [`Connector`](stigma_client::Connector) and a server, badly, until it is dropped.
#[derive(Debug)]
pub struct Relay {
    address: SocketAddr,
    is_over: Arc<AtomicBool>,
}

impl Relay {
    /// Listens on a free port of loopback. The seed decides which packets suffer.
    pub fn start(server: SocketAddr, impairment: Impairment, seed: u64) -> io::Result<Self> {
        let any = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let [near, far] = [bind((Ipv4Addr::LOCALHOST, 0).into())?, bind(SocketAddr::new(any, 0))?];
        let relay = Self { address: near.local_addr()?, is_over: Arc::default() };
        let (client, server) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::from(server)));
        let ends = [(near, client), (far, server)];
        for (side, (socket, peer)) in ends.iter().enumerate() {
            let (sender, held) = mpsc::sync_channel(1024);
            let (socket, peer, is_over) = (socket.try_clone()?, Arc::clone(peer), Arc::clone(&relay.is_over));
            thread::Builder::new().spawn(move || {
                let (mut random, mut bytes) = (Pcg64::seed_from_u64(seed ^ side as u64), [0; 2048]);
                while !is_over.load(Ordering::Relaxed) {
                    let Ok((length, from)) = socket.recv_from(&mut bytes) else { continue };
                    if *peer.get_or_init(|| from) == from && random.random::<f64>() >= impairment.loss {
                        let due =
                            Instant::now() + impairment.delay + impairment.jitter.mul_f64(random.random());
                        let _ = sender.send(HeldPacket { due, bytes: bytes[..length].to_vec() });
                    }
                }
            })?;
            let (socket, peer) = (ends[1 - side].0.try_clone()?, Arc::clone(&ends[1 - side].1));
            thread::Builder::new().spawn(move || pass_on(&held, &socket, &peer))?;
        }
        Ok(relay)
    }

    /// Where clients should send what is meant for the server.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    socket.set_read_timeout(Some(POLL))?;
    // A system that refuses leaves a smaller buffer, which still works.
    let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES);
    Ok(socket)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeldPacket {
    due: Instant,
    bytes: Vec<u8>,
}

fn pass_on(incoming: &Receiver<HeldPacket>, socket: &UdpSocket, peer: &OnceLock<SocketAddr>) {
    let mut held = BinaryHeap::<Reverse<HeldPacket>>::new();
    loop {
        let wait =
            held.peek().map_or(POLL, |Reverse(next)| next.due.saturating_duration_since(Instant::now()));
        match incoming.recv_timeout(wait) {
            Ok(packet) if held.len() < HELD_MAX => held.push(Reverse(packet)),
            Err(RecvTimeoutError::Disconnected) if held.is_empty() => return,
            Err(RecvTimeoutError::Disconnected) => thread::sleep(wait),
            _ => {}
        }
        while held.peek().is_some_and(|Reverse(next)| next.due <= Instant::now()) {
            if let Some((Reverse(HeldPacket { bytes, .. }), peer)) = held.pop().zip(peer.get()) {
                let _ = socket.send_to(&bytes, peer);
            }
        }
    }
}
