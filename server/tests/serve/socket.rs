//! A bare WebSocket to a server, for tests that say what the client library never would.

use std::net::TcpStream;

use stigma_client::protocol::wire::socket::{Packet, SOCKET_PATH, code_of};
use stigma_client::protocol::wire::{self, Hello, Report, ServerMessage, Welcome};
use stigma_client::{CloseCode, Login};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Bytes, Message, WebSocket};

use crate::server::PATIENCE;

pub(crate) struct Socket(pub(crate) WebSocket<TcpStream>);

/// The code and the reason with which the server has closed a socket.
pub(crate) type Goodbye = (CloseCode, String);

pub(crate) fn hello(token: Option<&str>) -> Hello {
    let mut hello = Hello::new("bare", Login::new("").key());
    hello.token = token.map(Into::into);
    hello
}

impl Socket {
    pub(crate) fn try_open(url: &str, headers: &[(&'static str, &str)]) -> Result<Self, String> {
        let address = url.trim_start_matches("http://");
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut request = format!("ws://{address}{SOCKET_PATH}").into_client_request().unwrap();
        for &(name, value) in headers {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        tungstenite::client(request, stream).map(|(socket, _)| Self(socket)).map_err(|why| why.to_string())
    }

    pub(crate) fn open(url: &str, headers: &[(&'static str, &str)]) -> Self {
        Self::try_open(url, headers).unwrap()
    }

    /// A failure shows when the socket is next read.
    pub(crate) fn send(&mut self, packet: Packet) {
        let _ = self.0.send(Message::binary(packet.encode()));
    }

    pub(crate) fn say(&mut self, message: &impl wire::Message) {
        self.send(Packet::Stream(&wire::encode(message).unwrap()));
    }

    pub(crate) fn report(&mut self, report: &Report) {
        self.send(Packet::Datagram(&wire::encode(report).unwrap()));
    }

    /// The bytes of the next packet.
    #[track_caller]
    pub(crate) fn read(&mut self) -> Result<Bytes, Goodbye> {
        let mut reason = String::new();
        loop {
            match self.0.read().unwrap() {
                Message::Binary(bytes) => return Ok(bytes),
                Message::Text(text) => reason = text.as_str().into(),
                Message::Close(frame) => {
                    let _ = self.0.flush();
                    return Err((code_of(frame.unwrap().code.into()).unwrap(), reason));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn greet(&mut self, hello: &Hello) -> Result<Welcome, Goodbye> {
        self.say(hello);
        loop {
            if let Packet::Stream(bytes) = Packet::decode(&self.read()?).unwrap() {
                let ServerMessage::Welcome(welcome) = wire::decode(bytes).unwrap() else {
                    panic!("the first message is no welcome")
                };
                return Ok(welcome);
            }
        }
    }

    pub(crate) fn join(&mut self, token: Option<&str>) -> Welcome {
        self.greet(&hello(token)).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_closed(&mut self, code: CloseCode, phrase: &str) {
        let start = std::time::Instant::now();
        let goodbye = loop {
            match self.read() {
                Ok(_) => {
                    assert!(start.elapsed() < PATIENCE, "it stays open, and was to close with {phrase:?}")
                }
                Err(goodbye) => break goodbye,
            }
        };
        assert!(goodbye.0 == code && goodbye.1.contains(phrase), "{goodbye:?} is not {code}: {phrase}");
    }
}
