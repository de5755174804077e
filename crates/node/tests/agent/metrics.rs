//! The merged metrics.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::status::start;
use crate::workload::{Workload, in_pod};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0";

/// An application on port 80 whose path says how it behaves.
async fn application(paths: &[&str]) -> Workload {
    let listener = TcpListener::bind("127.0.0.1:80").await.unwrap();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(answer(BufReader::new(socket)));
        }
    });
    let targets: Vec<_> = paths.iter().map(|path| json!({"port": "80", "path": path})).collect();
    start(&[&format!("ISTIO_PROMETHEUS_ANNOTATIONS={}", json!({"targets": targets}))]).await
}

async fn answer(mut socket: BufReader<TcpStream>) {
    let mut head = String::new();
    while socket.read_line(&mut head).await.unwrap() > 2 {}
    let response = match head.split(' ').nth(1).unwrap() {
        "/metrics" if head.contains(OPEN_METRICS) => {
            &format!("200 OK\r\ncontent-type: {OPEN_METRICS}\r\n\r\na 1\n# EOF\n")
        }
        "/metrics" => "200 OK\r\n\r\na 1\n\nb 2",
        "/moved" => "307 Moved\r\nlocation: http://localhost:80/metrics\r\n\r\n",
        "/loop" => "307 Moved\r\nlocation: /loop\r\n\r\n",
        "/cut" => "200 OK\r\ncontent-length: 99\r\n\r\nwhole 1\nhalf{",
        "/silent" => std::future::pending().await,
        _ => "404 Not Found\r\n\r\n<html>",
    };
    socket.write_all(format!("HTTP/1.1 {response}").as_bytes()).await.unwrap();
}

/// The head and the body. HTTP/1.0 gets the body without chunks.
async fn scrape(headers: &str) -> (String, String) {
    let mut socket = TcpStream::connect("127.0.0.1:15020").await.unwrap();
    socket.write_all(format!("GET /stats/prometheus HTTP/1.0\r\n{headers}\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(head.contains(" 200 "), "{head}");
    (head.into(), body.into())
}

#[test]
fn the_page_is_in_the_format_that_the_application_and_the_scraper_agree_on() {
    in_pod(async {
        let _workload = application(&[""]).await;
        let (head, body) = scrape(&format!("accept: {OPEN_METRICS}")).await;
        assert!(head.contains(OPEN_METRICS) && body.starts_with("a 1\n# TYPE istio_agent_"), "{head}\n{body}");
        assert!(body.ends_with("\n# EOF\n") && body.matches("# EOF").count() == 1, "{body}");
        let (head, body) = scrape("accept: */*").await;
        assert!(head.contains("text/plain") && body.starts_with("a 1\nb 2\n#") && !body.contains("# EOF"), "{body}");
        assert!(body.contains("istio_agent_scrapes_total 2\n"), "{body}");
    });
}

#[test]
fn a_target_that_fails_is_counted_and_spoils_no_other() {
    in_pod(async {
        let _workload = application(&["/silent", "/cut", "/absent", "/loop", "/moved"]).await;
        let (head, body) = scrape(&format!("accept: {OPEN_METRICS}\r\nx-prometheus-scrape-timeout-seconds: 4")).await;
        assert!(head.contains("text/plain") && body.starts_with("whole 1\na 1\nb 2\n# TYPE"), "{head}\n{body}");
        assert!(body.contains("istio_agent_scrape_failures_total{type=\"application\"} 4\n"), "{body}");
    });
}
