use std::sync::{Arc, Mutex};
use std::time::Duration;

use lateen_ca::jwks::{FetchError, FetchOptions, HttpError, KeyFetcher, KeySource, Want, fetch};
use lateen_identity::{Authority, KeySet};
use serde_json::json;

use crate::issuer::Issuer;
use crate::until;
use crate::web::{Reply, Web};

fn options() -> FetchOptions {
    FetchOptions { refresh: Duration::from_millis(10), allow_loopback: true, roots_file: None }
}

fn uri(url: impl Into<String>) -> Want {
    Want { source: KeySource::Uri(url.into()), timeout: Duration::from_secs(60) }
}

async fn failure(want: &Want, options: &FetchOptions) -> HttpError {
    match fetch(want, options).await {
        Err(FetchError::Http(error)) => error,
        other => panic!("{other:?}"),
    }
}

/// Redirects `/to/URL` to that URL, and names it as the `jwks_uri` of the issuer `/at/URL`.
fn site(path: &str) -> Reply {
    match path.split_at_checked(4) {
        Some(("/to/", url)) => Reply::Redirect(url.into()),
        Some(("/at/", url)) => Reply::Body(json!({"jwks_uri": url}).to_string()),
        _ => Reply::Body(Issuer::new().jwks()),
    }
}

fn by_redirect_and_discovery(from: &Web, to: &str) -> [Want; 2] {
    [
        uri(format!("{}/to/{to}", from.url)),
        Want { source: KeySource::Discovery(format!("{}/at/{to}", from.url)), ..uri("") },
    ]
}

#[tokio::test]
async fn the_resolved_address_is_checked_on_every_dial() {
    let (first, second) = (Web::start(None, site).await, Web::start(None, site).await);
    let strict = FetchOptions { allow_loopback: false, ..options() };
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
        let error = failure(&uri(second.url.replace("127.0.0.1", host)), &strict).await;
        assert!(matches!(error, HttpError::Forbidden { kind: "loopback", .. }), "{error}");
    }
    // Unguarded, the unspecified address would reach the second server.
    for want in by_redirect_and_discovery(&first, &second.url.replace("127.0.0.1", "0.0.0.0")) {
        assert!(matches!(failure(&want, &options()).await, HttpError::Forbidden { kind: "unspecified", .. }));
    }
    assert_eq!(second.connections(), 0);
    for want in by_redirect_and_discovery(&first, &second.url) {
        fetch(&want, &options()).await.unwrap();
    }
}

#[tokio::test]
async fn https_is_verified_and_never_falls_back_to_plaintext() {
    let [authority, other] = ["web", "other"].map(|name| Arc::new(Authority::self_signed(name).unwrap()));
    let secure = Web::start(Some(authority.server_config(&["localhost"]).unwrap()), site).await;
    let (plain, roots) = (Web::start(None, site).await, tempfile::NamedTempFile::new().unwrap());
    let options = FetchOptions { roots_file: Some(roots.path().into()), ..options() };
    assert!(matches!(failure(&uri(&secure.url), &options).await, HttpError::NoRoots(_)));
    std::fs::write(&roots, other.roots_pem()).unwrap();
    assert!(failure(&uri(&secure.url), &options).await.to_string().contains("UnknownIssuer"));
    std::fs::write(&roots, authority.roots_pem()).unwrap();
    fetch(&uri(&secure.url), &options).await.unwrap();
    let misnamed = uri(secure.url.replace("localhost", "127.0.0.1"));
    assert!(failure(&misnamed, &options).await.to_string().contains("not valid for name"));
    for want in by_redirect_and_discovery(&secure, &plain.url) {
        assert!(matches!(failure(&want, &options).await, HttpError::Downgrade));
    }
    assert_eq!(plain.connections(), 0);
}

#[tokio::test]
async fn size_time_and_redirects_are_bounded() {
    let web = Web::start(None, |path| match path {
        "/large" => Reply::Body(" ".repeat(2 << 20)),
        "/loop" => Reply::Redirect("loop".into()),
        _ => Reply::Silence,
    })
    .await;
    assert!(matches!(failure(&uri(format!("{}/loop", web.url)), &options()).await, HttpError::Redirects));
    assert!(matches!(failure(&uri(format!("{}/large", web.url)), &options()).await, HttpError::TooLarge));
    let hasty = Want { timeout: Duration::from_millis(50), ..uri(&web.url) };
    assert!(matches!(failure(&hasty, &options()).await, HttpError::Timeout));
}

#[tokio::test]
async fn only_changed_key_sets_are_delivered_at_first_and_on_refresh() {
    let [first, second] = [(); 2].map(|()| Issuer::new().jwks());
    let (body, junk) = (|text: &str| Reply::Body(text.into()), r#"{"token": "secret"}"#);
    let script = [body(junk), Reply::Failure, body(&first), body(&first), body(junk), body(&first), body(&second)];
    let script = Mutex::new(script.into_iter());
    let web = Web::start(None, move |_| script.lock().unwrap().next().unwrap_or(Reply::Failure)).await;
    let delivered = Arc::<Mutex<Vec<_>>>::default();
    let sink = delivered.clone();
    let mut fetcher = KeyFetcher::new(options(), move |want, keys| sink.lock().unwrap().push((want.clone(), keys)));
    for connections in [4, 10] {
        fetcher.set_wants([uri(&web.url)]);
        until("the script is played", || web.connections() >= connections).await;
    }
    assert_eq!(*delivered.lock().unwrap(), [first, second].map(|text| (uri(&web.url), KeySet::parse(&text).unwrap())));

    let successor = Web::start(None, site).await;
    fetcher.set_wants([uri(&successor.url)]);
    until("the new want is fetched", || successor.connections() >= 2).await;
    let before = web.connections();
    until("it is refreshed", || successor.connections() >= 8).await;
    assert_eq!(web.connections(), before);
}
