//! The files that browsers load: the viewer and the JavaScript client from inside the program, and a
//! game's own page from a folder.

use std::path::{Path, PathBuf};

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use tower_http::services::ServeDir;

use super::Error;

/// WebTransport counts as a connection to `https:`, and a policy cannot name an IPv6 address.
const VIEWER_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                             connect-src 'self' https:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";

macro_rules! embedded {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($((concat!($folder, $name), include_str!(concat!("../../web/", $folder, $name))),)*)*]
    };
}

/// A test holds this list to the folders.
const FILES: &[(&str, &str)] = embedded! {
    "client/": "bytes.js" "client.js" "clock.js" "connection.js" "decode.js" "deferred.js" "delta.js"
        "discovery.js" "encode.js" "error.js" "former.js" "frame.js" "index.js" "inputs.js" "link.js"
        "motion.js" "place.js" "predict.js" "replica.js" "route.js" "schema.js" "session.js" "shape.js";
    "viewer/": "camera.js" "dom.js" "game.js" "gravity.js" "hud.js" "icon.svg" "link.js" "main.js" "maths.js"
        "memory.js" "pane.js" "pilot.js" "regions.js" "scene.js" "style.css" "units.js" "viewer.js";
    "viewer/draw/": "bodies.js" "borders.js" "bursts.js" "captions.js" "curve.js" "dots.js" "flight.js"
        "glow.js" "labels.js" "lens.js" "marks.js" "noise.js" "orbits.js" "outline.js" "palette.js" "sky.js"
        "solid.js" "worlds.js";
    "viewer/inspect/": "chart.js" "findings.js" "inspector.js" "overlay.js" "readout.js";
};

fn file(path: &'static str, text: &'static str) -> MethodRouter {
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    get(([(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, VIEWER_POLICY)], text))
}

/// The files under `/stigma/`.
pub(super) fn modules() -> Router {
    FILES
        .iter()
        .fold(Router::new(), |all, &(path, text)| all.route(&format!("/stigma/{path}"), file(path, text)))
}

/// `/viewer`, and whatever no other route takes.
pub(super) fn front(own: Option<&Path>) -> Router {
    let viewer = file("index.html", include_str!("../../web/viewer/index.html"));
    let router = Router::new().route("/viewer", viewer.clone());
    match own {
        Some(folder) => {
            router.fallback_service(ServeDir::new(folder)).layer(middleware::from_fn(hide_dot_files))
        }
        None => router.route("/", viewer).fallback((StatusCode::NOT_FOUND, "not found\n")),
    }
}

/// A folder that was made for the web often has a `.git` or an `.env` in it.
async fn hide_dot_files(request: Request, next: Next) -> Response {
    let path = request.uri().path().to_ascii_lowercase().replace("%2e", ".");
    if ["/.", "\\.", "%2f.", "%5c."].iter().any(|start| path.contains(start)) {
        return StatusCode::NOT_FOUND.into_response();
    }
    next.run(request).await
}

/// Checks that a folder has a page, and none of the server's secrets.
pub(super) fn check(folder: &Path, secrets: &[PathBuf]) -> Result<(), Error> {
    let wrong = |why: String, help| Error::Page { path: folder.into(), why, help };
    let Some(real) = folder.canonicalize().ok().filter(|real| real.join("index.html").is_file()) else {
        return Err(wrong("has no index.html".into(), "name the folder that holds the page"));
    };
    // The data directory may not have been made yet.
    let is_inside = |secret: &&PathBuf| {
        let whole = std::path::absolute(secret).unwrap_or_default();
        whole.ancestors().find_map(|path| path.canonicalize().ok()).is_some_and(|it| it.starts_with(&real))
    };
    secrets.iter().find(is_inside).map_or(Ok(()), |secret| {
        Err(wrong(
            format!("holds {secret:?}, which anyone could then read"),
            "give the page a folder of its own",
        ))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_file_of_the_page_is_embedded() {
        let web = Path::new(env!("CARGO_MANIFEST_DIR")).join("web");
        let (mut folders, mut found) = (vec![web.clone()], BTreeSet::new());
        while let Some(folder) = folders.pop() {
            for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path
                    .extension()
                    .is_some_and(|it| ["js", "css", "svg"].iter().any(|kind| it == *kind))
                {
                    found.insert(path);
                }
            }
        }
        assert_eq!(FILES.iter().map(|(path, _)| web.join(path)).collect::<BTreeSet<_>>(), found);
    }
}
