//! A proxy with one listener and one upstream, both of which a test can edit.

use std::{
    net::{IpAddr, SocketAddr},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU8, Ordering},
    },
    time::Duration,
};

use lateen_model::{
    Address, Binding, Chain, Direction, Discovery, Forward, Handler, HttpServer, HttpSettings, Listener, Origin, Route,
    Routes, Upstream, UpstreamId, VirtualHost,
    access::{AccessRule, Condition, Operation},
    native::{Local, Name, Piece},
    telemetry::{AccessLog, Expression, LogFormat, LogSink, Metrics, Reporting, Telemetry},
};
use lateen_proxy::{Identity, Options, Proxy, Update};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, SanType};
use tempfile::NamedTempFile;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::peers::{App, Wire};

pub(crate) const APP: UpstreamId = UpstreamId::Inbound { port: 80 };
pub(crate) const HBONE_PORT: u16 = 15008;
pub(crate) const MAX_SERIES: usize = 20;

static ROOT: LazyLock<CertifiedIssuer<KeyPair>> = LazyLock::new(|| {
    let mut root = CertificateParams::default();
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap()
});

/// A chain, a key and roots, in PEM.
pub(crate) fn certificate(name: &str) -> [String; 3] {
    let (mut leaf, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    leaf.distinguished_name = rcgen::DistinguishedName::new();
    leaf.subject_alt_names =
        vec![SanType::URI(format!("spiffe://cluster.local/ns/shop/sa/{name}").try_into().unwrap())];
    [leaf.signed_by(&key, &ROOT).unwrap().pem(), key.serialize_pem(), ROOT.pem()]
}

/// A loopback address that no other test has, so that ports can be fixed.
pub(crate) fn own_address() -> IpAddr {
    static NEXT: AtomicU8 = AtomicU8::new(1);
    let [.., high, low] = std::process::id().to_be_bytes();
    [127, high | 0x80, low, NEXT.fetch_add(1, Ordering::Relaxed)].into()
}

pub(crate) fn origin(kind: &str, name: &str) -> Origin {
    Origin::new(kind.into(), "shop".into(), name.into(), "spec".into())
}

pub(crate) fn expression(text: &str) -> Expression {
    Expression { text: text.into(), origin: origin("Telemetry", "custom") }
}

pub(crate) fn rule(name: &str, operation: Condition<Operation>) -> AccessRule {
    let origin = origin("AuthorizationPolicy", name);
    AccessRule { name: name.into(), caller: Condition::Constant(true), operation, origin }
}

pub(crate) fn http(route: Route, settings: HttpSettings) -> Handler {
    let host = Arc::new(VirtualHost { routes: vec![route], ..VirtualHost::default() });
    Handler::Http(HttpServer::new(Routes::Fixed { name: "app".into(), host }, Arc::new(settings)))
}

pub(crate) fn route() -> Route {
    Route::new("app", Forward::to(APP).into())
}

pub(crate) struct Rig {
    pub(crate) proxy: Proxy,
    pub(crate) listener: Listener,
    pub(crate) upstream: Upstream,
    pub(crate) local: Local,
    pub(crate) address: SocketAddr,
    log: NamedTempFile,
    _runtime: Option<Runtime>,
}

impl Rig {
    pub(crate) fn new(app: &App) -> Self {
        Self::with(app.address, |_| {})
    }

    pub(crate) fn with(upstream: SocketAddr, edit: impl FnOnce(&mut Self)) -> Self {
        Self::limited(upstream, 1000, edit)
    }

    /// It runs on the test's runtime, if there is one.
    pub(crate) fn limited(upstream: SocketAddr, max_connections: usize, edit: impl FnOnce(&mut Self)) -> Self {
        let start = || Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let runtime = Handle::try_current().is_err().then(start);
        let address = SocketAddr::new(own_address(), 15006);
        let options = Options {
            addresses: vec![address.ip()],
            hbone_port: Some(HBONE_PORT),
            system_roots: "/nonexistent".into(),
            socket_mark: None,
            max_connections,
            unused_piece_lifetime: Duration::MAX,
            pod_name: "app-1".into(),
            node_id: "sidecar~app-1".into(),
            istio_version: "1.31.0".into(),
            max_series: MAX_SERIES,
            series_lifetime: Duration::MAX,
        };
        let proxy = Proxy::new(options, runtime.as_ref().map_or_else(Handle::current, |it| it.handle().clone()));
        let [chain, key, roots] = certificate("app");
        proxy.set_identity(Identity::from_pem(chain.as_bytes(), key.as_bytes(), roots.as_bytes()).unwrap());
        let log = NamedTempFile::new().unwrap();
        let format =
            "%RESPONSE_CODE% %RESPONSE_CODE_DETAILS% %CONNECTION_TERMINATION_DETAILS% %REQUESTED_SERVER_NAME%\n";
        let listener = Listener {
            name: "in".into(),
            direction: Direction::Inbound,
            address: Address::Ip(address.ip()),
            alternates: Vec::new(),
            port: address.port(),
            binding: Binding::Socket,
            chains: vec![Chain::new("in", http(route(), HttpSettings::default()))],
            fallback: None,
            sniff_timeout: None,
            proxy_protocol: false,
        };
        let (path, format) = (log.path().to_str().unwrap().into(), LogFormat::Text(format.into()));
        let sink = LogSink::File { path, format, omit_empty: false };
        let logs = vec![Arc::new(AccessLog { sink, filter: None, unmatched_connections: true, origin: None })];
        let reporting = Arc::new(Reporting { metrics: Some(Metrics::default()), logs, ..Reporting::default() });
        let local = Local { telemetry: Telemetry { client: reporting.clone(), server: reporting }, ..Local::default() };
        let upstream =
            Upstream::new(APP, Discovery::Fixed { address: Address::Ip(upstream.ip()), port: upstream.port() });
        let mut rig = Self { proxy, listener, upstream, local, address, log, _runtime: runtime };
        rig.change(edit);
        rig
    }

    pub(crate) fn chain(&mut self) -> &mut Chain {
        &mut self.listener.chains[0]
    }

    /// The settings for the listener's direction.
    pub(crate) fn reporting(&mut self) -> &mut Reporting {
        let Telemetry { client, server } = &mut self.local.telemetry;
        Arc::make_mut(if self.listener.direction == Direction::Inbound { server } else { client })
    }

    /// The sum of the series whose lines have all of these parts.
    pub(crate) fn metric(&self, name: &str, parts: &[&str]) -> f64 {
        let page: String = self.proxy.metrics().collect();
        let lines = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let lines = lines.filter(|line| parts.iter().all(|part| line.contains(part)));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    #[track_caller]
    pub(crate) fn await_metric(&self, name: &str, parts: &[&str], expected: u32) {
        let is_met = crate::peers::within_patience(|| (self.metric(name, parts) == f64::from(expected)).then_some(()));
        assert!(
            is_met.is_some(),
            "{name} {parts:?} is not {expected} in:\n{}",
            self.proxy.metrics().collect::<String>()
        );
    }

    pub(crate) fn change(&mut self, edit: impl FnOnce(&mut Self)) {
        edit(self);
        let update = |name: Name, piece| Update { name: name.to_string().into(), piece: Some(piece) };
        self.proxy.apply([
            update(Name::Local, Piece::Local(self.local.clone().into())),
            update(Name::Upstream(&APP), Piece::Upstream(self.upstream.clone().into())),
            update(Name::Listener("in"), Piece::Listener(self.listener.clone().into())),
        ]);
    }

    pub(crate) fn connect(&self) -> Wire {
        Wire::to(self.address)
    }

    /// On a connection of its own.
    pub(crate) fn ask(&self, request: impl AsRef<[u8]>) -> String {
        self.connect().ask(request)
    }

    pub(crate) fn assert_serving(&self) {
        assert!(self.ask(crate::peers::GET).starts_with("HTTP/1.1 200 "));
    }

    /// Waits until there are `count` entries.
    pub(crate) fn log(&self, count: usize) -> Vec<String> {
        crate::peers::eventually(|| {
            self.proxy.flush_logs();
            let lines: Vec<_> = std::fs::read_to_string(self.log.path()).unwrap().lines().map(String::from).collect();
            (lines.len() >= count).then_some(lines)
        })
    }
}
