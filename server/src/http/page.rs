//! The files that browsers load: the viewer and the JavaScript client from inside the program, and a
//! game's own page from a folder.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use axum::body::Bytes;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Extension, Router};
use tower_http::services::ServeDir;
use xxhash_rust::xxh3::Xxh3;

use super::trust::Trust;
use crate::error::NodeError;

/// The content security policy. It allows all of `https:`, since WebTransport counts as that and a policy cannot name
/// an IPv6 address. A cluster's other nodes take WebSockets.
const VIEWER_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                             connect-src 'self' https: wss: ws:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";

/// Each script, style and image in `web/`, by its path there.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/web_files.rs"));
const VIEWER: &str = include_str!("../../web/viewer/index.html");

/// Changes with any of the files. They are served under it, so a browser can keep them for good, and a page never
/// gets the modules of two builds.
static FINGERPRINT: LazyLock<String> = LazyLock::new(|| {
    let mut hash = Xxh3::new();
    for part in FILES.iter().flat_map(|&(path, text)| [path, "\0", text, "\0"]) {
        hash.update(part.as_bytes());
    }
    format!("{:016x}", hash.digest())
});

fn file(path: &str, content: Bytes, caching: &'static str) -> MethodRouter {
    let kind = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    get(async move |request: HeaderMap| {
        let tag = format!("\"{}\"", *FINGERPRINT);
        // A proxy that compresses makes the tag a weak one.
        let known = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|it| it.to_str().ok());
        let is_known = known
            .flat_map(|it| it.split(','))
            .any(|it| [&tag, "*"].contains(&it.trim().trim_start_matches("W/")));
        let validity = [(header::ETAG, tag.as_str()), (header::CACHE_CONTROL, caching)];
        if is_known {
            return (StatusCode::NOT_MODIFIED, validity).into_response();
        }
        (validity, [(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, VIEWER_POLICY)], content)
            .into_response()
    })
}

/// The files under `/stigma/`. Each also has a path with no fingerprint, at which a module only re-exports the one
/// with it.
pub(super) fn modules() -> Router {
    FILES.iter().fold(Router::new(), |all, &(path, text)| {
        let lasting = format!("{}/{path}", *FINGERPRINT);
        let plain = if path.ends_with(".js") {
            format!("export * from \"{}{lasting}\";\n", "../".repeat(path.matches('/').count())).into()
        } else {
            text.into()
        };
        all.route(&format!("/stigma/{lasting}"), file(path, text.into(), "max-age=31536000, immutable"))
            .route(&format!("/stigma/{path}"), file(path, plain, "no-cache"))
    })
}

/// `/viewer`, and whatever no other route takes.
pub(super) fn front(own: Option<&Path>, is_in_cluster: bool, is_dev: bool) -> Router {
    let page = VIEWER.replace("\"stigma/", &format!("\"stigma/{}/", *FINGERPRINT));
    let page = if is_dev { page.replace("<body ", "<body data-is-dev ") } else { page };
    // The page is told whether it may ask for the regions, since a browser logs each refusal as an error.
    let with_regions = Bytes::from(page.replace("<body ", "<body data-has-regions "));
    let page = Bytes::from(page);
    let viewer = get(async move |Extension(trust): Extension<Trust>| {
        let headers = [
            (header::CONTENT_TYPE, "text/html; charset=utf-8"),
            (header::CONTENT_SECURITY_POLICY, VIEWER_POLICY),
        ];
        (headers, if is_in_cluster && trust > Trust::Stranger { with_regions } else { page })
    });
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
    if may_name_dot_file(request.uri().path(), cfg!(windows)) {
        return StatusCode::NOT_FOUND.into_response();
    }
    next.run(request).await
}

/// On Windows `.env` also has a short name, such as `ENV~1`.
fn may_name_dot_file(path: &str, has_short_names: bool) -> bool {
    let path = path.to_ascii_lowercase().replace("%2e", ".").replace("%7e", "~");
    // A digit may be escaped too, as `%30` to `%39`.
    let is_numbered = |rest: &str| rest.starts_with(|it: char| it.is_ascii_digit()) || rest.starts_with("%3");
    ["/.", "\\.", "%2f.", "%5c."].iter().any(|start| path.contains(start))
        || has_short_names && path.split('~').skip(1).any(is_numbered)
}

/// Checks that a folder has a page, and none of the server's secrets.
pub(crate) fn check_page(folder: &Path, secrets: &[PathBuf]) -> Result<(), NodeError> {
    let wrong = |why: String, help| NodeError::Page { path: folder.into(), why, help };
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
    use super::*;

    #[test]
    fn short_names_are_hidden_where_there_are_any() {
        for path in ["/ENV~1", "/git%7E1/config", "/ENV~%31"] {
            assert!(may_name_dot_file(path, true) && !may_name_dot_file(path, false), "{path}");
        }
        assert!(!may_name_dot_file("/vendors~main.js", true));
    }
}
