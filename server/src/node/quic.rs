//! The QUIC listener.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::QuicServerConfig;
use quinn::{
    AckFrequencyConfig, Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime, TransportConfig,
};
use quinn_proto::RandomConnectionIdGenerator;
use stigma_protocol::wire::{ALPN, Message, Update};
use tokio::time::timeout;

use super::admission::{Admission, Ticket};
use super::connection::{self, Door};
use super::tls::{self, Certificates};
use super::transport::BROWSER_ALPN;
use super::{Error, bind};

/// Connections that have yet to get a seat, and those of them whose handshake has begun. The others wait.
const ARRIVALS_MAX: usize = 4096;
const HANDSHAKES_MAX: usize = 1024;

pub(super) fn bind(address: SocketAddr) -> Result<(UdpSocket, SocketAddr), Error> {
    let failed = |source| Error::Listen { protocol: "QUIC", flag: "--listen", address, source };
    let (socket, bound) = bind::udp(address).map_err(failed)?;
    crate::udp::widen_buffers(&socket);
    Ok((socket, bound))
}

pub(super) fn endpoint(
    socket: UdpSocket,
    certificates: Certificates,
    client_timeout: Duration,
) -> Result<Endpoint, Error> {
    let tls = tls::config(Arc::new(certificates), &[ALPN, BROWSER_ALPN]);
    let tls = QuicServerConfig::try_from(tls).expect("the provider has QUIC's initial cipher suite");

    let mut config = ServerConfig::with_crypto(Arc::new(tls));
    config
        .transport_config(Arc::new(transport(client_timeout)))
        // Beyond those that wait here, there must be room for those that are yet to be looked at.
        .max_incoming(ARRIVALS_MAX + HANDSHAKES_MAX)
        .incoming_buffer_size(16 << 10)
        .incoming_buffer_size_total(4 << 20);
    // quinn's own ids have only 24 random bits, and it does not check that the one in a Retry is free. A newcomer who is
    // given another connection's is never answered.
    let mut ids = EndpointConfig::default();
    ids.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8)));
    Endpoint::new(ids, Some(config), socket, Arc::new(TokioRuntime))
        .map_err(|error| Error::start("start QUIC", error))
}

/// quinn's defaults would let one peer hold 250 MB.
fn transport(client_timeout: Duration) -> TransportConfig {
    // By default every second packet is acknowledged at once, with no wait for a report to ride on.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(8_u32.into());
    let mut transport = TransportConfig::default();
    transport
        .ack_frequency_config(Some(acks))
        // Later than the server's own timeout, which tells the client why.
        .max_idle_timeout((client_timeout * 2).try_into().ok())
        // All but one are for the HTTP/3 that a browser needs.
        .max_concurrent_bidi_streams(2_u32.into())
        .max_concurrent_uni_streams(3_u32.into())
        .stream_receive_window((16_u32 << 10).into())
        .receive_window((16_u32 << 10).into())
        .send_window(256 << 10)
        .datagram_receive_buffer_size(Some(16 << 10))
        // A longer queue would only hold stale motion.
        .datagram_send_buffer_size(4 * Update::BYTES_MAX);
    transport
}

/// Gives each connection a task, until the endpoint is closed.
pub(super) async fn accept(endpoint: Endpoint, door: Arc<Door>) {
    let admission = Admission::new(ARRIVALS_MAX, HANDSHAKES_MAX);
    while let Some(incoming) = endpoint.accept().await {
        // One more round trip proves the address, so that forged ones cannot use up the places.
        if !incoming.remote_address_validated() {
            let _ = incoming.retry();
        } else if let Some(ticket) = admission.admit(incoming.remote_address().ip()) {
            tokio::spawn(wait_and_run(incoming, ticket, door.clone()));
        } else {
            refuse(incoming, &door);
        }
    }
}

async fn wait_and_run(incoming: Incoming, mut ticket: Ticket, door: Arc<Door>) {
    match timeout(door.timeout, ticket.take_place()).await {
        // Boxed, so that a connection that waits takes little memory.
        Ok(()) => Box::pin(connection::run(incoming, ticket, door)).await,
        Err(_) => refuse(incoming, &door),
    }
}

fn refuse(incoming: Incoming, door: &Door) {
    door.metrics.record_disconnect("busy".into());
    incoming.refuse();
}
