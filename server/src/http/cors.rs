//! Cross-origin resource sharing.

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::auth::{Origins, REFUSAL};
use crate::net::host_of;

/// Lets allowed pages read an answer, and refuses the others.
pub(super) async fn share(State(origins): State<Origins>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    if !origins.allow(headers, host_of(headers).as_ref().map(Authority::host)) {
        return (StatusCode::FORBIDDEN, format!("{REFUSAL}\n")).into_response();
    }
    let origin = headers.get(header::ORIGIN).cloned();
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("origin"));
    response.headers_mut().extend(origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}
