//! What a UDP socket needs on Windows before QUIC can use it.

use std::net::UdpSocket;
use std::os::windows::io::AsRawSocket;
use std::ptr;

use windows_sys::Win32::Networking::WinSock::{SIO_UDP_CONNRESET, SIO_UDP_NETRESET, SOCKET, WSAIoctl};

/// Windows fails a socket's next read when a datagram has met a closed port or run out of hops. Quinn takes the second
/// for the end of the socket, so one peer behind a routing loop would drop every connection.
///
/// A system that refuses, as Wine does, makes no such reports.
#[expect(unsafe_code, reason = "neither std nor socket2 has these controls")]
pub fn ignore_icmp_errors(socket: &UdpSocket) {
    for control in [SIO_UDP_CONNRESET, SIO_UDP_NETRESET] {
        let is_reported = 0_i32;
        let mut returned_bytes = 0;
        // SAFETY: the socket is open, each control reads one 32-bit flag and has no output, and with no `OVERLAPPED`
        // the call keeps no pointer.
        unsafe {
            WSAIoctl(
                socket.as_raw_socket() as SOCKET,
                control,
                (&raw const is_reported).cast(),
                size_of_val(&is_reported) as u32,
                ptr::null_mut(),
                0,
                &raw mut returned_bytes,
                ptr::null_mut(),
                None,
            );
        }
    }
}
