//! The sockets that clients reach, and the address that they are given.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};

use socket2::{Domain, Socket, Type};

/// Connections that the system holds until they are accepted. It may grant fewer.
const BACKLOG: i32 = 4096;
/// It bounds what a connection that waits for a place can make the system hold. An upload gets this much in a round
/// trip.
const TCP_RECEIVE_BUFFER_BYTES: usize = 32 << 10;

/// Gives the socket, and `address` with the port that was taken.
pub(crate) fn udp(address: SocketAddr) -> io::Result<(UdpSocket, SocketAddr)> {
    let (socket, address) = bind(address, |address| open(address, Type::DGRAM))?;
    Ok((socket.into(), address))
}

/// For other nodes. Unlike [`udp`], `0.0.0.0` is IPv4 alone, so that their names are dialled in IPv4. `[::]` takes both.
pub(crate) fn udp_for_nodes(address: SocketAddr) -> io::Result<UdpSocket> {
    open(address, Type::DGRAM).map(Into::into)
}

/// Gives the socket, which does not block, and `address` with the port that was taken.
pub(crate) fn tcp(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let (socket, address) = bind(address, |address| open(address, Type::STREAM))?;
    socket.set_nonblocking(true)?;
    socket.set_recv_buffer_size(TCP_RECEIVE_BUFFER_BYTES)?;
    socket.listen(BACKLOG)?;
    Ok((socket.into(), address))
}

/// An unspecified address takes both IPv4 and IPv6. A name may have an address of each, and a browser's WebTransport
/// dials only the first.
fn bind(
    mut address: SocketAddr,
    open: impl Fn(SocketAddr) -> io::Result<Socket>,
) -> io::Result<(Socket, SocketAddr)> {
    let socket = if address.ip().is_unspecified() {
        let ipv4 = SocketAddr::from((Ipv4Addr::UNSPECIFIED, address.port()));
        // Some systems grant a socket for both families although another program has the port in IPv4.
        drop(open(ipv4)?);
        // Windows and macOS even grant it beside a program on loopback, which then gets all who come by `localhost`.
        for loopback in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
            match open((loopback, address.port()).into()) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
                _ => {}
            }
        }
        match open((Ipv6Addr::UNSPECIFIED, address.port()).into()) {
            Err(error) if error.kind() != ErrorKind::AddrInUse => {
                tracing::debug!(%error, "this machine has no IPv6");
                address = ipv4;
                open(ipv4)?
            }
            both => both?,
        }
    } else {
        open(address)?
    };
    address.set_port(socket.local_addr()?.as_socket().ok_or(ErrorKind::AddrNotAvailable)?.port());
    Ok((socket, address))
}

fn open(address: SocketAddr, kind: Type) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    // Windows would take IPv6 alone, and so would Linux with `bindv6only`.
    if address.is_ipv6() && address.ip().is_unspecified() {
        socket.set_only_v6(false)?;
    }
    // Lets a restart take the port at once. On Windows, or for UDP, it would let anyone take it.
    socket.set_reuse_address(cfg!(unix) && kind == Type::STREAM)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

/// A socket for both families gives an IPv4 peer's address in IPv6's form.
pub(crate) fn canonical(mut peer: SocketAddr) -> SocketAddr {
    peer.set_ip(peer.ip().to_canonical());
    peer
}

/// The `host:port` to give clients of `listener`. Chromium takes `localhost` for `::1` alone, which neither a listener
/// on `127.0.0.1` nor a container's published port may have, so that name is given as a number.
pub(crate) fn announced(address: String, listener: SocketAddr) -> String {
    match address.rsplit_once(':').map(|(host, port)| (host.eq_ignore_ascii_case("localhost"), port.parse()))
    {
        Some((true, Ok(port))) if listener.ip().is_loopback() => {
            SocketAddr::new(listener.ip(), port).to_string()
        }
        Some((true, Ok(port))) => SocketAddr::from((Ipv4Addr::LOCALHOST, port)).to_string(),
        _ => address,
    }
}

/// A report from each of a thousand clients, or one large parcel, arrives in a burst of which the usual 208 kB would drop most.
const UDP_BUFFER_BYTES: usize = 4 << 20;

/// For the players' socket and the other nodes'.
pub(crate) fn prepare_for_quic(socket: &UdpSocket) {
    #[cfg(windows)]
    stigma_platform::udp::ignore_icmp_errors(socket);
    let socket = socket2::SockRef::from(socket);
    widen(|bytes| socket.set_recv_buffer_size(bytes));
    widen(|bytes| socket.set_send_buffer_size(bytes));
}

/// Linux grants what it can of a buffer, but macOS refuses one that is over its limit. Smaller buffers still work.
fn widen(mut set: impl FnMut(usize) -> io::Result<()>) {
    let _ = (0..4).any(|halvings| set(UDP_BUFFER_BYTES >> halvings).is_ok());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_with_no_ipv6_listens_on_ipv4() {
        let only_ipv4 = |address: SocketAddr| match address {
            SocketAddr::V4(_) => open(address, Type::DGRAM),
            SocketAddr::V6(_) => Err(ErrorKind::Unsupported.into()),
        };
        for asked in ["0.0.0.0:0", "[::]:0"] {
            let (socket, address) = bind(asked.parse().unwrap(), only_ipv4).unwrap();
            assert!(address.is_ipv4() && socket.local_addr().unwrap().as_socket() == Some(address));
        }
    }

    #[test]
    fn a_port_that_is_taken_in_either_family_is_an_error() {
        for (taken, asked) in
            [("127.0.0.1:0", "[::]:0"), ("127.0.0.1:0", "0.0.0.0:0"), ("[::1]:0", "0.0.0.0:0")]
        {
            let taken = taken.parse().unwrap();
            let asked = asked.parse::<SocketAddr>().unwrap();
            let at = |other: SocketAddr| SocketAddr::new(asked.ip(), other.port());
            let (_other, address) = udp(taken).unwrap();
            assert_eq!(udp(at(address)).unwrap_err().kind(), ErrorKind::AddrInUse, "{taken}");
            let (_other, address) = tcp(taken).unwrap();
            assert_eq!(tcp(at(address)).unwrap_err().kind(), ErrorKind::AddrInUse, "{taken}");
        }
    }

    #[test]
    fn a_port_that_is_taken_on_loopback_is_an_error_on_a_system_that_would_share_it() {
        for taken in ["127.0.0.1:7", "[::1]:7"] {
            let sharing = |address: SocketAddr| match address == taken.parse().unwrap() {
                true => Err(ErrorKind::AddrInUse.into()),
                false => open((Ipv4Addr::LOCALHOST, 0).into(), Type::DGRAM),
            };
            assert_eq!(bind("[::]:7".parse().unwrap(), sharing).unwrap_err().kind(), ErrorKind::AddrInUse);
        }
    }

    #[test]
    fn each_socket_on_every_ipv6_address_hears_ipv4() {
        let any = "[::]:0".parse().unwrap();
        let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
        for socket in [udp(any).unwrap().0, udp_for_nodes(any).unwrap()] {
            socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
            sender.send_to(b"hello", (Ipv4Addr::LOCALHOST, socket.local_addr().unwrap().port())).unwrap();
            assert_eq!(canonical(socket.recv_from(&mut [0; 8]).unwrap().1), sender.local_addr().unwrap());
        }
        let (_listener, address) = tcp(any).unwrap();
        std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, address.port())).unwrap();
    }

    #[test]
    fn a_buffer_is_the_largest_that_the_system_grants() {
        let mut granted = Vec::new();
        widen(|bytes| {
            (bytes < 3 << 20).then(|| granted.push(bytes)).ok_or_else(|| ErrorKind::OutOfMemory.into())
        });
        assert_eq!(granted, [2 << 20]);
    }

    #[test]
    fn localhost_is_announced_as_an_address_that_the_listener_has() {
        for (address, listener, expected) in [
            ("localhost:1", "127.0.0.1:2", "127.0.0.1:1"),
            ("LocalHost:1", "[::1]:2", "[::1]:1"),
            ("localhost:1", "[::]:2", "127.0.0.1:1"),
            ("play.example:1", "127.0.0.1:2", "play.example:1"),
        ] {
            assert_eq!(announced(address.into(), listener.parse().unwrap()), expected);
        }
    }
}
