//! What `bug-report` writes.

use std::io::read_to_string;

use anyhow::anyhow;
use insta::assert_snapshot;
use lateen_debug::report::Archive;
use serde_json::json;

const LOG: &str = "\
GET /a?page=2&access_token=HIDDEN 200
authorization: Bearer HIDDENHIDDEN
'x-api-key', 'HIDDEN'
token eyJHIDDEN.eyJHIDDEN.HIDDEN has expired
-----BEGIN EC PRIVATE KEY-----
HIDDEN
-----END EC PRIVATE KEY-----
the end
";

#[test]
fn no_secret_gets_into_a_report() {
    let dump = json!({
        "tls_certificate": {"private_key": {"inline_bytes": "HIDDEN"}},
        "request_headers_to_add": [{"header": {"key": "authorization", "value": "HIDDEN"}}],
        "set": [["x-api-key", "HIDDEN"], ["x-version", "2"]],
    });
    let mut file = Vec::new();
    let mut archive = Archive::new(&mut file, jiff::Timestamp::UNIX_EPOCH);
    archive.add_resources(serde_saphyr::from_multiple(include_str!("secrets.yaml")).unwrap(), "istio-system").unwrap();
    archive.add("proxies/a/web/config_dump.json", Ok(dump.to_string())).unwrap();
    archive.add("proxies/a/web/istio-proxy.log", Ok(LOG)).unwrap();
    archive.add("proxies/a/cut/config_dump.json", Ok(r#"{"private_key": "HIDDEN"#)).unwrap();
    archive.add("proxies/a/gone/metrics.txt", Err::<&str, _>(anyhow!("it does not answer"))).unwrap();
    assert_eq!(archive.finish().unwrap().len(), 2);

    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(&file[..]));
    let entries = tar.entries().unwrap().map(Result::unwrap);
    let text: String = entries
        .map(|entry| format!("==> {}\n", entry.path().unwrap().display()) + &read_to_string(entry).unwrap() + "\n")
        .collect();
    assert!(!text.contains("HIDDEN"), "{text}");
    assert_snapshot!(text);
}
