//! What the players' socket and the other nodes' have in common.

use std::net::UdpSocket;

/// A report from each of a thousand clients, or one large parcel, arrives in a burst of which the usual 208 kB would drop most.
const BUFFER_BYTES: usize = 4 << 20;

/// A system that refuses leaves smaller ones, which still work.
pub(crate) fn widen_buffers(socket: &UdpSocket) {
    let _ = socket2::SockRef::from(socket).set_recv_buffer_size(BUFFER_BYTES);
    let _ = socket2::SockRef::from(socket).set_send_buffer_size(BUFFER_BYTES);
}
