//! Players' connections over QUIC, bare for native clients and under WebTransport for browsers.
//!
//! A newcomer proves its address by a Retry, waits for admission, and gets a task of its own. That
//! task does all of its decoding and encoding, and reaches the tick thread only by its link.
//!
//! # Invariant
//!
//! What one client can make the server hold or do is bounded: by QUIC's windows here, and by token buckets in its task.

mod transport;

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::QuicServerConfig;
use quinn::{
    AckFrequencyConfig, Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime, TransportConfig,
};
use quinn_proto::RandomConnectionIdGenerator;
use stigma_protocol::wire::{ACK_DELAY_MAX, ALPN, Message, Update};
use tokio::time::timeout;

use self::transport::BROWSER_ALPN;
use crate::clients::AcceptContext;
use crate::error::NodeError;
use crate::net::{Admission, Ticket, bind, prepare_for_quic};
use crate::tls::{self, Certificates};

/// How many connections may have no seat yet.
const ARRIVALS_MAX: usize = 4096;
/// How many of those may have begun their handshake. The others wait.
const HANDSHAKES_MAX: usize = 1024;

pub(crate) fn bind(address: SocketAddr) -> Result<(UdpSocket, SocketAddr), NodeError> {
    let failed = |source| NodeError::Listen { protocol: "QUIC", flag: "--listen", address, source };
    let (socket, bound) = bind::udp(address).map_err(failed)?;
    prepare_for_quic(&socket);
    Ok((socket, bound))
}

pub(crate) fn endpoint(
    socket: UdpSocket,
    certificates: Certificates,
    client_timeout: Duration,
) -> Result<Endpoint, NodeError> {
    let tls = tls::config(Arc::new(certificates), &[ALPN, BROWSER_ALPN]);
    let tls = QuicServerConfig::try_from(tls).expect("the provider has QUIC's initial cipher suite");

    let mut config = ServerConfig::with_crypto(Arc::new(tls));
    config
        .transport_config(Arc::new(transport(client_timeout)))
        // Besides those that wait for admission, there must be room for those that are yet to be looked at.
        .max_incoming(ARRIVALS_MAX + HANDSHAKES_MAX)
        .incoming_buffer_size(16 << 10)
        .incoming_buffer_size_total(4 << 20);
    // quinn's own ids have only 24 random bits, and it does not check that the one in a Retry is free. A newcomer who is
    // given another connection's is never answered.
    let mut ids = EndpointConfig::default();
    ids.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8)));
    Endpoint::new(ids, Some(config), socket, Arc::new(TokioRuntime))
        .map_err(|error| NodeError::start("start QUIC", error))
}

/// Small windows and buffers. With quinn's defaults, one peer could make the server hold 250 MB.
fn transport(client_timeout: Duration) -> TransportConfig {
    // Fewer acknowledgements: by default every second packet gets one at once, with no wait for a report to carry it.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(8_u32.into()).max_ack_delay(Some(ACK_DELAY_MAX));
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
pub(crate) async fn accept(endpoint: Endpoint, context: Arc<AcceptContext>) {
    let admission = Admission::new(ARRIVALS_MAX, HANDSHAKES_MAX);
    while let Some(incoming) = endpoint.accept().await {
        // One more round trip proves the address, so that forged ones cannot use up the places.
        if !incoming.remote_address_validated() {
            let _ = incoming.retry();
        } else if let Some(ticket) = admission.admit(incoming.remote_address().ip()) {
            tokio::spawn(wait_and_run(incoming, ticket, context.clone()));
        } else {
            refuse(incoming, &context);
        }
    }
}

async fn wait_and_run(incoming: Incoming, mut ticket: Ticket, context: Arc<AcceptContext>) {
    match timeout(context.timeout, ticket.take_place()).await {
        // Boxed, so that a connection that waits takes little memory.
        Ok(()) => Box::pin(transport::run(incoming, ticket, &context)).await,
        Err(_) => refuse(incoming, &context),
    }
}

fn refuse(incoming: Incoming, context: &AcceptContext) {
    context.metrics.record_disconnect("busy".into());
    incoming.refuse();
}
