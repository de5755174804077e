//! Serves the web console: its files, and what it asks of the mesh.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use anyhow::Result;
use http::{HeaderValue, Method, Request, StatusCode, Uri, header};
use lateen_web::{JSON, Response, TEXT, accept, converse, names_this_machine, response};
use serde::Serialize;
use tokio::net::TcpListener;

use crate::{Mesh, report, traffic::Edge};

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 15080));

/// Whatever a name or a manifest holds, the page runs only its own files and talks only to this server.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "icon.svg",
    "style.css",
    "main.js",
    "dom.js",
    "words.js",
    "layout.js",
    "graph.js",
    "traffic.js",
    "service.js",
    "lists.js",
    "manifest.js"
];

#[derive(Serialize)]
struct Graph {
    edges: Vec<Edge>,
    proxies: usize,
    unread: usize,
}

pub async fn serve(listener: TcpListener, mesh: Mesh) {
    accept(listener, |socket, _| {
        let mesh = mesh.clone();
        async move { converse(socket, |request| answer(&mesh, request.map(drop))).await }
    })
    .await;
}

async fn answer(mesh: &Mesh, request: Request<()>) -> Response {
    let mut answer = if !names_this_machine(&request) {
        response(StatusCode::MISDIRECTED_REQUEST, TEXT, "open the console as `localhost`, or by its address\n")
    } else if request.method() != Method::GET {
        response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "the console only reads\n")
    } else {
        let failure = |error| response(StatusCode::BAD_GATEWAY, TEXT, format!("{error:#}\n"));
        content(mesh, request.uri()).await.unwrap_or_else(failure)
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    answer.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    answer
}

async fn content(mesh: &Mesh, uri: &Uri) -> Result<Response> {
    let json = match uri.path() {
        "/graph" => {
            let traffic = mesh.traffic().await?;
            serde_json::to_vec(&Graph { edges: traffic.edges(), proxies: traffic.proxies, unread: traffic.unread })?
        }
        report::TRAFFIC => serde_json::to_vec(&mesh.traffic().await?)?,
        report::PROXIES => serde_json::to_vec(&mesh.proxies().await?)?,
        report::MANIFEST => {
            serde_json::to_vec(&mesh.manifest(&serde_urlencoded::from_str(uri.query().unwrap_or_default())?).await?)?
        }
        path @ (report::SERVICES | report::SERVICE | report::DIAGNOSTICS) => {
            mesh.any(&format!("{path}?{}", uri.query().unwrap_or_default())).await?.into()
        }
        "/" => return Ok(file("index.html")),
        path => return Ok(file(path.trim_start_matches('/'))),
    };
    Ok(response(StatusCode::OK, JSON, json))
}

fn file(name: &str) -> Response {
    let Some((_, text)) = FILES.iter().find(|(known, _)| *known == name) else {
        return response(StatusCode::NOT_FOUND, TEXT, "there is no such page\n");
    };
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    response(StatusCode::OK, media_type, *text)
}
