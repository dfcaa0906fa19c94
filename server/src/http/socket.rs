//! The route by which a request becomes a player's WebSocket.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use ipnet::IpNet;
use stigma_protocol::wire::socket::SOCKET_PATH;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::listener::Caller;
use super::trust;
use crate::clients::{AcceptContext, Arrival};
use crate::net::host_of;
use crate::websocket;

type SocketState = (Arc<AcceptContext>, Arc<[IpNet]>);

/// `proxies` are those whose word on a player's address is taken, besides any on loopback.
pub(crate) fn socket_route(context: Arc<AcceptContext>, proxies: &[IpNet]) -> Router {
    Router::new().route(SOCKET_PATH, get(upgrade)).with_state((context, proxies.into()))
}

async fn upgrade(
    State((context, proxies)): State<SocketState>,
    Extension(Caller { address, ticket }): Extension<Caller>,
    request: Request,
) -> Response {
    let response = match create_response_with_body(&request, Body::empty) {
        Ok(response) => response,
        Err(error) => return (StatusCode::UPGRADE_REQUIRED, format!("{error}\n")).into_response(),
    };
    let headers = request.headers();
    let arrival = Arrival {
        address: SocketAddr::new(player_address(address.ip(), headers, &proxies), address.port()),
        is_local: address.ip().is_loopback() && trust::is_direct(&request),
        is_origin_allowed: context.origins.allow(headers, host_of(headers).as_ref().map(Authority::host)),
        transport: "websocket",
    };
    let upgrade = hyper::upgrade::on(request);
    tokio::spawn(async move {
        match timeout(context.timeout, upgrade).await {
            Ok(Ok(upgraded)) => websocket::run(upgraded, arrival, &ticket, &context).await,
            _ => context.metrics.record_disconnect("handshake".into()),
        }
    });
    response
}

/// Each proxy adds its caller to the end of `X-Forwarded-For`. Whatever comes before a stranger, that one may have made up.
fn player_address(caller: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(',')).map(str::trim);
    let parse = |hop: &str| hop.parse().or_else(|_| hop.parse().map(|it: SocketAddr| it.ip())).ok();
    let mut address = caller;
    while (address.is_loopback() || proxies.iter().any(|it| it.contains(&address)))
        && let Some(before) = hops.next().and_then(parse)
    {
        address = before.to_canonical();
    }
    address
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_is_believed_about_who_called_it() {
        for (caller, forwarded, expected) in [
            ("192.0.2.1", "198.51.100.1", "192.0.2.1"),
            ("127.0.0.1", "198.51.100.1, 192.0.2.1", "192.0.2.1"),
            ("127.0.0.1", "198.51.100.1,192.0.2.1:5000, 10.0.0.2", "192.0.2.1"),
            ("10.0.0.1", "2001:db8::1", "2001:db8::1"),
            ("10.0.0.1", "192.0.2.1, unknown", "10.0.0.1"),
        ] {
            let headers =
                HeaderMap::from_iter([("x-forwarded-for".parse().unwrap(), forwarded.parse().unwrap())]);
            let address = player_address(caller.parse().unwrap(), &headers, &["10.0.0.0/8".parse().unwrap()]);
            assert_eq!(address.to_string(), expected, "{forwarded} from {caller}");
        }
    }
}
