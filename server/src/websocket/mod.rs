//! Players' connections by WebSocket, which the HTTP listeners hand over.
//!
//! # Invariants
//!
//! - What one client can make the server hold or do is bounded as on QUIC: by the stream's credit, and by token buckets.
//! - TCP loses nothing, so updates are dropped here while the client is not confirming them. See `window.rs`.

mod round_trip;
mod window;

use std::future::pending;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex as SyncMutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::{FutureExt, join};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use stigma_core::replication::Dismissal;
use stigma_protocol::wire::socket::{self, CREDIT_BYTES, Packet, WINDOW_BYTES};
use stigma_protocol::wire::{self, CloseCode, Hello, Message as _, ServerMessage};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use self::round_trip::RoundTrip;
use self::window::UpdateWindow;
use crate::clients::{self, AcceptContext, Arrival, Disconnect, Transport};
use crate::net::{Ticket, TokenBucket};

/// The default is 128 KiB, for each connection.
const READ_BUFFER_BYTES: usize = 2 << 10;
/// One message is written at a time. This keeps the pongs for a client that never reads from growing for ever.
const UNSENT_BYTES_MAX: usize = ServerMessage::BYTES_MAX + (64 << 10);
const PING_GAP: Duration = Duration::from_secs(1);
/// Pings and pongs from a client, or from a proxy. The burst is what may come at once after a pause.
const CONTROLS_PER_S_MAX: f64 = 10.0;
const CONTROL_BURST_MAX: f64 = 1000.0;
const DATAGRAMS_WAITING_MAX: usize = 8;
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

type Stream = WebSocketStream<TokioIo<Upgraded>>;

struct WebSocket {
    sink: Mutex<SplitSink<Stream, Message>>,
    inbox: Mutex<StreamInbox>,
    datagrams: Mutex<mpsc::Receiver<Bytes>>,
    /// How much of the stream's window the client has used and not had back.
    owed_bytes: AtomicUsize,
    window: SyncMutex<UpdateWindow>,
    round_trip: SyncMutex<RoundTrip>,
    /// Why nothing more will be read.
    end: OnceLock<Disconnect>,
}

struct StreamInbox {
    /// The stream's window bounds it.
    messages: mpsc::UnboundedReceiver<Bytes>,
    /// What has been read since the last credit.
    read_bytes: usize,
}

fn config() -> WebSocketConfig {
    let bytes_max = Some(1 + Hello::BYTES_MAX);
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    config.max_message_size(bytes_max).max_frame_size(bytes_max).max_write_buffer_size(UNSENT_BYTES_MAX)
}

/// Serves one connection from its upgrade to its end. The ticket stands for its open file.
pub(crate) async fn run(upgraded: Upgraded, arrival: Arrival, ticket: &Ticket, context: &AcceptContext) {
    let (sink, stream) =
        Stream::from_raw_socket(TokioIo::new(upgraded), Role::Server, Some(config())).await.split();
    let (messages_in, messages) = mpsc::unbounded_channel();
    let (datagrams_in, datagrams) = mpsc::channel(DATAGRAMS_WAITING_MAX);
    let socket = WebSocket {
        sink: sink.into(),
        inbox: StreamInbox { messages, read_bytes: 0 }.into(),
        datagrams: datagrams.into(),
        owed_bytes: AtomicUsize::new(0),
        window: SyncMutex::default(),
        round_trip: SyncMutex::default(),
        end: OnceLock::new(),
    };
    let mut reading = pin!(socket.read(stream, messages_in, datagrams_in).fuse());
    // A stop waits for as long as this is held.
    let mut stopping = context.stopping.subscribe();
    let dismissal = tokio::select! {
        biased;
        _ = join(&mut reading, socket.ping()) => unreachable!("the pings never end"),
        dismissal = clients::serve(&socket, arrival, || ticket.leave_place(), Some(&mut stopping), context) => dismissal,
    };
    socket.datagrams.lock().await.close();
    // Closing with bytes unread would reset the connection, and could lose the goodbye.
    let is_closed = !matches!(socket.end.get(), None | Some(Disconnect::ByServer(_)));
    let answer = async {
        if !is_closed {
            reading.await
        }
    };
    let _ = timeout(GOODBYE_TIMEOUT, join(socket.say_goodbye(dismissal), answer)).await;
}

fn lock<T>(mutex: &SyncMutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl WebSocket {
    /// Sorts what arrives, until the client has closed the socket. After a fault of the client's it only waits.
    async fn read(
        &self,
        mut stream: SplitStream<Stream>,
        messages: mpsc::UnboundedSender<Bytes>,
        datagrams: mpsc::Sender<Bytes>,
    ) {
        let mut controls = TokenBucket::new(CONTROLS_PER_S_MAX, CONTROL_BURST_MAX, Instant::now());
        let bad = |why: &str| Disconnect::dismiss(CloseCode::BAD_MESSAGE, why);
        let end = loop {
            let bytes = match stream.next().await {
                Some(Ok(Message::Binary(bytes))) => bytes,
                Some(Ok(Message::Ping(_) | Message::Pong(_)))
                    if !controls.spend(1.0, Instant::now()).is_zero() =>
                {
                    let reason = format!("more than {CONTROLS_PER_S_MAX} pings or pongs a second");
                    break Disconnect::dismiss(CloseCode::TOO_FAST, reason);
                }
                Some(Ok(Message::Ping(_))) => continue,
                Some(Ok(Message::Pong(_))) => {
                    lock(&self.round_trip).note_pong(Instant::now());
                    continue;
                }
                Some(Ok(Message::Close(frame))) => {
                    let told = frame.and_then(|it| Some((socket::code_of(it.code.into())?, it.reason)));
                    let lost = || Disconnect::Lost("the browser or a proxy has closed the socket".into());
                    break told.map_or_else(lost, |(code, reason)| {
                        Disconnect::ByClient(code, reason.as_str().into())
                    });
                }
                Some(Ok(_)) => break bad("a WebSocket message must be binary"),
                Some(Err(error @ tungstenite::Error::Capacity(_))) => break bad(&error.to_string()),
                Some(Err(error)) => break Disconnect::Lost(error.to_string()),
                None => break Disconnect::Lost("the socket has ended".into()),
            };
            // They are copied, since a slice would keep the whole of the socket's buffer.
            match Packet::decode(&bytes) {
                Ok(Packet::Stream(message)) => {
                    let cost_bytes = Packet::cost_bytes(message);
                    if self.owed_bytes.fetch_add(cost_bytes, Ordering::Relaxed) + cost_bytes > WINDOW_BYTES {
                        break Disconnect::dismiss(
                            CloseCode::TOO_FAST,
                            "the client has sent more than its credit",
                        );
                    }
                    let _ = messages.send(Bytes::copy_from_slice(message));
                }
                Ok(Packet::Datagram(datagram)) => {
                    drop(datagrams.send(Bytes::copy_from_slice(datagram)).await)
                }
                Ok(Packet::Credit) => break bad("only a server gives credit"),
                Err(error) => break error.into(),
            }
        };
        let is_fault = matches!(self.end.get_or_init(|| end), Disconnect::ByServer(_));
        drop((messages, datagrams));
        if is_fault {
            pending::<()>().await;
        }
    }

    async fn ping(&self) {
        loop {
            if lock(&self.round_trip).begin(Instant::now()) {
                let _ = self.sink.lock().await.send(Message::Ping(Bytes::new())).await;
            }
            sleep(PING_GAP).await;
        }
    }

    /// After a failure it waits, since the reader is about to learn more of why.
    async fn send(&self, packet: Packet<'_>) {
        let packet = Message::Binary(packet.encode().into());
        if self.sink.lock().await.send(packet).await.is_err() {
            pending::<()>().await;
        }
    }

    /// A closing frame has room for only 123 bytes of the reason, so that goes before it, as text.
    async fn say_goodbye(&self, dismissal: Option<Dismissal>) -> Result<(), tungstenite::Error> {
        let mut sink = self.sink.lock().await;
        let Some(Dismissal { code, reason }) = dismissal else { return sink.flush().await };
        sink.feed(Message::text(reason)).await?;
        sink.send(Message::Close(Some(CloseFrame {
            code: socket::status_of(code).into(),
            reason: "".into(),
        })))
        .await
    }

    fn end(&self) -> Disconnect {
        self.end.get().cloned().expect("it is set before the channels close")
    }
}

impl Transport for WebSocket {
    async fn read_message<M: wire::Message>(&self) -> Result<Option<Bytes>, Disconnect> {
        let mut inbox = self.inbox.lock().await;
        let message = inbox.messages.recv().await.ok_or_else(|| self.end())?;
        inbox.read_bytes += Packet::cost_bytes(&message);
        while inbox.read_bytes >= CREDIT_BYTES && self.end.get().is_none() {
            inbox.read_bytes -= CREDIT_BYTES;
            self.owed_bytes.fetch_sub(CREDIT_BYTES, Ordering::Relaxed);
            self.send(Packet::Credit).await;
        }
        Ok(Some(message))
    }

    async fn send_message(&self, message: &[u8]) -> Result<(), Disconnect> {
        self.send(Packet::Stream(message)).await;
        Ok(())
    }

    async fn read_datagram(&self) -> Result<Bytes, Disconnect> {
        self.datagrams.lock().await.recv().await.ok_or_else(|| self.end())
    }

    async fn send_update(&self, number: u64, update: Vec<u8>) -> Result<(), Disconnect> {
        let round_trip = self.round_trip();
        if lock(&self.window).admit(number, round_trip, Instant::now()) {
            self.send(Packet::Datagram(&update)).await;
        }
        Ok(())
    }

    fn note_receipt(&self, number: u64) {
        lock(&self.window).confirm(number);
    }

    fn round_trip(&self) -> Duration {
        lock(&self.round_trip).estimate()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pongs_do_not_pile_up_for_a_client_that_never_reads() {
        const PINGS: u16 = 4000;
        let (ours, theirs) = tokio::io::duplex(1 << 10);
        let mut server = WebSocketStream::from_raw_socket(ours, Role::Server, Some(config())).await;
        let mut client = WebSocketStream::from_raw_socket(theirs, Role::Client, None).await;
        assert!(
            server.send(Message::Binary(vec![0; ServerMessage::BYTES_MAX].into())).now_or_never().is_none()
        );
        let ping = |number: u16| Bytes::from(number.to_le_bytes().repeat(60));
        for number in 1..=PINGS {
            client.send(Message::Ping(ping(number))).await.unwrap();
            assert!(server.next().await.unwrap().unwrap().is_ping());
        }

        let count_pongs = async {
            let mut pongs = 0;
            while client.next().await.unwrap().unwrap() != Message::Pong(ping(PINGS)) {
                pongs += 1;
            }
            pongs
        };
        let flush = async {
            loop {
                server.flush().await.unwrap();
                tokio::task::yield_now().await;
            }
        };
        let pongs = tokio::select! {
            pongs = timeout(Duration::from_secs(60), count_pongs) => pongs.unwrap(),
            never = flush => never,
        };
        assert!(pongs * 120 <= 66 << 10, "{pongs}");
    }
}
