//! How much the sender of an HTTP request may be told.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, Version, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};

use crate::net::{host_of, is_loopback};

/// A header that starts with one of these was added by a proxy.
const PROXY_HEADERS: [&str; 4] = ["forwarded", "x-forwarded-", "x-real-ip", "via"];

/// How much a request's sender may be told. Every request has one as an extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trust {
    Stranger,
    /// It has come by a way that only operators have. It may read figures, but nothing of any one body.
    Insider,
    /// It has the operator's token.
    Operator,
}

/// Who can reach a listener.
#[derive(Clone, Copy)]
pub(crate) enum Exposure {
    Public,
    /// Every listener of the server is on loopback, and it has no public address.
    Loopback,
    Private,
}

/// Gives each request to `router` its [`Trust`].
pub(crate) fn assess_trust(router: Router, exposure: Exposure, operator_secret: &str) -> Router {
    let mark = async |State((exposure, secret)): State<(Exposure, Arc<str>)>, mut request: Request| {
        let trust = match exposure {
            _ if has_token(request.headers(), &secret) => Trust::Operator,
            Exposure::Private => Trust::Insider,
            Exposure::Loopback if is_direct(&request) => Trust::Insider,
            Exposure::Loopback | Exposure::Public => Trust::Stranger,
        };
        request.extensions_mut().insert(trust);
        request
    };
    router.layer(middleware::map_request_with_state((exposure, Arc::from(operator_secret)), mark))
}

/// Whether a request on loopback shows no sign of having begun elsewhere. Another host's name means a proxy, or a
/// site that has pointed its name at this machine. nginx adds no header unless it is told to, but speaks HTTP/1.0.
pub(super) fn is_direct(request: &Request) -> bool {
    let headers = request.headers();
    request.version() == Version::HTTP_11
        && host_of(headers).is_some_and(|it| is_loopback(it.host()))
        && !headers.keys().any(|name| PROXY_HEADERS.iter().any(|start| name.as_str().starts_with(start)))
}

pub(super) fn has_token(headers: &HeaderMap, secret: &str) -> bool {
    let given = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
    given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer")
            && verify_slices_are_equal(given.trim().as_bytes(), secret.as_bytes()).is_ok()
    })
}

pub(super) fn unauthorized(whose: &str) -> Response {
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], format!("this needs {whose} token\n"))
        .into_response()
}

pub(super) async fn refuse_strangers(
    Extension(trust): Extension<Trust>,
    request: Request,
    next: Next,
) -> Response {
    if trust == Trust::Stranger { unauthorized("the operator's") } else { next.run(request).await }
}
