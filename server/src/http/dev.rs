//! The route by which the page of `serve --dev` follows the server, and pauses, steps and restarts it.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router, middleware};

use super::trust;
use crate::tick::{DevControls, DevOrder, DevStatus, HttpRefusal, refusal};

/// Another site's page cannot give an order: JSON needs a preflight request, and none is granted.
pub(crate) fn dev_route(controls: Arc<DevControls>) -> Router {
    Router::new()
        .route("/api/dev", get(status).post(order))
        .route_layer(DefaultBodyLimit::max(4096))
        .route_layer(middleware::from_fn(trust::refuse_strangers))
        .with_state(controls)
}

async fn status(State(controls): State<Arc<DevControls>>) -> Json<DevStatus> {
    Json(controls.status())
}

async fn order(
    State(controls): State<Arc<DevControls>>,
    Json(order): Json<DevOrder>,
) -> Result<Json<DevStatus>, HttpRefusal> {
    controls.take_order(order).map_err(|why| refusal(StatusCode::BAD_REQUEST, why))?;
    Ok(Json(controls.status()))
}
