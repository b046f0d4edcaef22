//! What each path answers.

use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use super::guard::{self, Refusal};
use super::metrics;
use super::status::Watcher;
use crate::error::{Error, Result};

type Response = hyper::Response<String>;

const TEXT: &str = "text/plain; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/detail.js", SCRIPT, include_str!("page/detail.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/figures.js", SCRIPT, include_str!("page/figures.js")),
    ("/graph.js", SCRIPT, include_str!("page/graph.js")),
    ("/history.js", SCRIPT, include_str!("page/history.js")),
    ("/parts.js", SCRIPT, include_str!("page/parts.js")),
];

/// Even if a name were taken for markup, the browser would run and load nothing of it.
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'";

pub fn answer(watcher: &Watcher, request: &Parts) -> Response {
    if ![Method::GET, Method::HEAD].contains(&request.method) {
        let refusal = text(StatusCode::METHOD_NOT_ALLOWED, "The monitor only answers GET.");
        return with(refusal, header::ALLOW, "GET, HEAD");
    }
    if request.uri.path() == "/healthz" {
        // The cause may name a file, and this path needs no login.
        return match watcher.frontend.check_health() {
            Ok(()) => text(StatusCode::OK, "ok"),
            Err(_) => text(StatusCode::SERVICE_UNAVAILABLE, "Writes are refused: see the log."),
        };
    }
    match guard::check(&watcher.frontend, &request.headers) {
        Ok(()) => content(watcher, request)
            .unwrap_or_else(|error| text(StatusCode::INTERNAL_SERVER_ERROR, &error.message)),
        Err(Refusal::ForeignHost) => text(
            StatusCode::FORBIDDEN,
            "Until root has a password, ask for localhost or an IP address.",
        ),
        Err(Refusal::NeedsLogin) => {
            let message = "Log in as a superuser or a member of pg_read_all_stats.";
            let challenge = r#"Basic realm="Freshet", charset="UTF-8""#;
            with(text(StatusCode::UNAUTHORIZED, message), header::WWW_AUTHENTICATE, challenge)
        }
    }
}

fn content(watcher: &Watcher, request: &Parts) -> Result<Response> {
    let internal = |error: &dyn std::error::Error| Error::internal(error.to_string());
    let (kind, body) = match request.uri.path() {
        "/metrics" => {
            let lines = metrics::render(&watcher.status(None)?, watcher.frontend.commit_latency());
            (prometheus::TEXT_FORMAT, lines.map_err(|error| internal(&error))?)
        }
        "/status.json" => {
            let chosen = request.uri.query().and_then(|it| it.strip_prefix("id=")?.parse().ok());
            let json = serde_json::to_string(&watcher.status(chosen)?);
            ("application/json", json.map_err(|error| internal(&error))?)
        }
        path => match ASSETS.iter().find(|(known, ..)| *known == path) {
            Some((_, kind, body)) => (*kind, body.to_string()),
            None => return Ok(text(StatusCode::NOT_FOUND, "There is /, /metrics and /healthz.")),
        },
    };
    Ok(respond(StatusCode::OK, kind, body))
}

fn text(status: StatusCode, line: &str) -> Response {
    respond(status, TEXT, format!("{line}\n"))
}

fn respond(status: StatusCode, kind: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
    ];
    headers.into_iter().fold(response, |response, (name, value)| with(response, name, value))
}

fn with(mut response: Response, name: header::HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}
