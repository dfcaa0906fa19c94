//! A connection by WebSocket. A task of its own holds the socket, so that a goodbye outlives its client.

use std::future::pending;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::select_ok;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use stigma_protocol::wire::socket::{self, CREDIT_BYTES, Packet, SOCKET_PATH, WINDOW_BYTES};
use stigma_protocol::wire::{CloseCode, Message as _, ServerMessage};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::{Mutex, Semaphore, mpsc, watch};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::http::Uri;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::Sockets;
use super::discovery::worth_trying;
use crate::Error;

/// What has been read and not yet handled. With no room, the rest waits in the socket.
const PACKETS_WAITING_MAX: usize = 16;
const READ_BUFFER_BYTES: usize = 8 << 10;
/// All that a closing frame has room for.
const REASON_BYTES_MAX: usize = 123;
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}
type Socket = WebSocketStream<Box<dyn Io>>;

pub(crate) struct WebSocket {
    pub(super) first_round_trip: Duration,
    state: Arc<SocketState>,
    messages: Mutex<mpsc::Receiver<Bytes>>,
    datagrams: Mutex<mpsc::Receiver<Bytes>>,
    requests: mpsc::Sender<Bytes>,
    /// The newest that is to be sent.
    report: watch::Sender<Bytes>,
    goodbye: watch::Sender<Option<CloseFrame>>,
}

struct SocketState {
    /// What is left of the stream's window, in bytes.
    credit: Semaphore,
    received_bytes: AtomicU64,
    sent_bytes: AtomicU64,
    end: OnceLock<Error>,
}

impl WebSocket {
    /// `url` is the server's HTTP address.
    pub(super) async fn open(sockets: &Sockets, url: &str, time_allowed: Duration) -> Result<Self, Error> {
        let late = |_| Err(format!("no answer in {time_allowed:?}"));
        let opened = timeout(time_allowed, connect(sockets, url)).await.unwrap_or_else(late);
        let (socket, first_round_trip) = opened.map_err(|why| Error::WebSocket(format!("{url}: {why}")))?;
        let state = Arc::new(SocketState {
            credit: Semaphore::new(WINDOW_BYTES),
            received_bytes: AtomicU64::new(0),
            sent_bytes: AtomicU64::new(0),
            end: OnceLock::new(),
        });
        let (messages_in, messages) = mpsc::channel(PACKETS_WAITING_MAX);
        let (datagrams_in, datagrams) = mpsc::channel(PACKETS_WAITING_MAX);
        let (requests, requests_out) = mpsc::channel(1);
        let (report, reports_out) = watch::channel(Bytes::new());
        let (goodbye, mut goodbye_out) = watch::channel(None);
        let (task_state, is_open) = (state.clone(), sockets.open_websockets.subscribe());
        tokio::spawn(async move {
            let (state, (mut sink, mut stream)) = (task_state, socket.split());
            let end = tokio::select! {
                biased;
                _ = goodbye_out.changed() => Error::Lost("the client has closed the connection".into()),
                end = state.read(&mut stream, &messages_in, &datagrams_in) => end,
                () = state.write(&mut sink, requests_out, reports_out) => unreachable!("it never ends"),
            };
            state.end.get_or_init(|| end);
            drop(messages_in);
            let frame = goodbye_out.borrow().clone();
            // Closing with bytes unread would reset the connection, and could lose the goodbye.
            let leave = async {
                let _ = sink.send(Message::Close(frame)).await;
                while let Some(Ok(_)) = stream.next().await {}
            };
            let _ = timeout(GOODBYE_TIMEOUT, leave).await;
            drop(is_open);
        });
        Ok(Self {
            first_round_trip,
            state,
            messages: messages.into(),
            datagrams: datagrams.into(),
            requests,
            report,
            goodbye,
        })
    }

    pub(super) fn carried_bytes(&self) -> [u64; 2] {
        [&self.state.received_bytes, &self.state.sent_bytes].map(|it| it.load(Ordering::Relaxed))
    }

    /// It never fails. Only [`read_message`](Self::read_message) tells of the end, once it has given all that came before.
    pub(super) async fn send_message(&self, message: &[u8]) -> Result<(), Error> {
        if let Ok(credit) = self.state.credit.acquire_many(Packet::cost_bytes(message) as u32).await {
            credit.forget();
            let _ = self.requests.send(Packet::Stream(message).encode().into()).await;
        }
        Ok(())
    }

    pub(super) async fn read_message(&self) -> Result<Bytes, Error> {
        let end = || self.state.end.get().cloned().unwrap_or_else(|| Error::Lost("it was cut".into()));
        self.messages.lock().await.recv().await.ok_or_else(end)
    }

    pub(super) fn send_datagram(&self, datagram: &[u8]) {
        self.report.send_replace(Packet::Datagram(datagram).encode().into());
    }

    pub(super) async fn read_datagram(&self) -> Bytes {
        match self.datagrams.lock().await.recv().await {
            Some(datagram) => datagram,
            None => pending().await,
        }
    }

    pub(super) fn close(&self, code: CloseCode, reason: &str) {
        let reason = reason[..reason.floor_char_boundary(REASON_BYTES_MAX)].into();
        self.goodbye.send_replace(Some(CloseFrame { code: socket::status_of(code).into(), reason }));
    }
}

impl SocketState {
    /// Sorts what arrives, until the socket ends.
    async fn read(
        &self,
        stream: &mut SplitStream<Socket>,
        messages: &mpsc::Sender<Bytes>,
        datagrams: &mpsc::Sender<Bytes>,
    ) -> Error {
        let mut reason = String::new();
        loop {
            let bytes = match stream.next().await {
                Some(Ok(Message::Binary(bytes))) => bytes,
                Some(Ok(Message::Text(text))) => {
                    reason = text.as_str().into();
                    continue;
                }
                Some(Ok(Message::Close(frame))) => {
                    return match frame.and_then(|it| socket::code_of(it.code.into())) {
                        Some(code) => Error::Closed { code, reason },
                        None => Error::Lost("something on the way has closed it".into()),
                    };
                }
                Some(Ok(_)) => continue,
                Some(Err(error)) => return Error::Lost(error.to_string()),
                None => return Error::Lost("it was cut".into()),
            };
            self.received_bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed);
            match Packet::decode(&bytes) {
                Ok(Packet::Stream(message)) => drop(messages.send(bytes.slice_ref(message)).await),
                Ok(Packet::Datagram(datagram)) => drop(datagrams.send(bytes.slice_ref(datagram)).await),
                Ok(Packet::Credit) => self.credit.add_permits(
                    CREDIT_BYTES.min(WINDOW_BYTES.saturating_sub(self.credit.available_permits())),
                ),
                Err(error) => return error.into(),
            }
        }
    }

    /// After a failure it only waits, since the reader is about to learn more of why.
    async fn write(
        &self,
        sink: &mut SplitSink<Socket, Message>,
        mut requests: mpsc::Receiver<Bytes>,
        mut reports: watch::Receiver<Bytes>,
    ) {
        loop {
            let packet = tokio::select! {
                Some(request) = requests.recv() => request,
                Ok(()) = reports.changed() => reports.borrow_and_update().clone(),
                else => break,
            };
            self.sent_bytes.fetch_add(packet.len() as u64, Ordering::Relaxed);
            if sink.send(Message::Binary(packet)).await.is_err() {
                break;
            }
        }
        pending().await
    }
}

/// Tries the addresses side by side. In turn, one that swallows its packets would use up all the time.
async fn connect_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let addresses = worth_trying(lookup_host((host, port)).await?);
    if addresses.is_empty() {
        return Err(io::Error::other("its host has no address"));
    }
    Ok(select_ok(addresses.into_iter().map(|address| Box::pin(TcpStream::connect(address)))).await?.0)
}

/// The socket, and how long its last exchange took.
async fn connect(sockets: &Sockets, url: &str) -> Result<(Socket, Duration), String> {
    let uri: Uri =
        format!("{}{SOCKET_PATH}", url.replacen("http", "ws", 1)).parse().map_err(|_| "it is not a URL")?;
    let is_secure = uri.scheme_str() == Some("wss");
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    let tcp = connect_tcp(&host, port).await.map_err(|error| error.to_string())?;
    // Otherwise an input would wait for the one before it to be acknowledged.
    let _ = tcp.set_nodelay(true);
    let io: Box<dyn Io> = if is_secure {
        let name = host.try_into().map_err(|_| "its host is no name")?;
        Box::new(sockets.system_tls()?.connect(name, tcp).await.map_err(|error| error.to_string())?)
    } else {
        Box::new(tcp)
    };
    let bytes_max = Some(1 + ServerMessage::BYTES_MAX);
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    let asked = Instant::now();
    match client_async_with_config(
        uri,
        io,
        Some(config.max_message_size(bytes_max).max_frame_size(bytes_max)),
    )
    .await
    {
        Ok((socket, _)) => Ok((socket, asked.elapsed())),
        Err(tungstenite::Error::Http(answer)) => Err(format!(
            "it gave HTTP status {}; a proxy must pass on the header Upgrade",
            answer.status().as_u16()
        )),
        Err(error) => Err(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    async fn pair() -> (WebSocket, WebSocketStream<TcpStream>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
        let accept = async { tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await };
        let sockets = Sockets::new(None);
        let (client, server) = tokio::join!(WebSocket::open(&sockets, &url, PATIENCE), accept);
        (client.unwrap(), server.unwrap())
    }

    #[tokio::test]
    async fn the_stream_waits_for_credit_and_datagrams_do_not() {
        let (client, mut server) = pair().await;
        let message = vec![7; CREDIT_BYTES - Packet::cost_bytes(&[])];
        for _ in 0..WINDOW_BYTES / CREDIT_BYTES {
            client.send_message(&message).await.unwrap();
            assert_eq!(server.next().await.unwrap().unwrap().into_data(), Packet::Stream(&message).encode());
        }
        let mut waiting = std::pin::pin!(client.send_message(&[8]));
        assert!((&mut waiting).now_or_never().is_none());
        client.send_datagram(&[9]);
        assert_eq!(server.next().await.unwrap().unwrap().into_data(), Packet::Datagram(&[9]).encode());

        server.send(Message::binary(Packet::Credit.encode())).await.unwrap();
        timeout(PATIENCE, waiting).await.unwrap().unwrap();
        assert_eq!(server.next().await.unwrap().unwrap().into_data(), Packet::Stream(&[8]).encode());
    }

    #[tokio::test]
    async fn a_server_that_sends_nonsense_ends_the_connection_after_what_came_before() {
        let (client, mut server) = pair().await;
        for bytes in [Packet::Stream(&[1]).encode(), vec![9]] {
            server.send(Message::binary(bytes)).await.unwrap();
        }
        assert_eq!(client.read_message().await.unwrap(), [1][..]);
        assert!(matches!(client.read_message().await, Err(Error::Protocol(_))));
    }

    #[tokio::test]
    async fn a_message_that_is_too_long_ends_the_connection_at_its_header() {
        let (client, mut server) = pair().await;
        let header = [&[0x82, 127][..], &(2 + ServerMessage::BYTES_MAX as u64).to_be_bytes()].concat();
        server.get_mut().write_all(&header).await.unwrap();
        let error = timeout(PATIENCE, client.read_message()).await.unwrap().unwrap_err();
        assert!(error.to_string().contains("too long"), "{error}");
    }
}
