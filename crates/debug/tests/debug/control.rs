//! `proxy-status`, `admin log` and `proxy-config log`

use insta::assert_snapshot;
use lateen_console::debug::{Level, ProxySync, Scope, SyncStatus, TypeSync};
use lateen_debug::{
    levels::{Loggers, changed_scopes, show_scopes},
    status,
    text::Format::{Json, Short, Yaml},
};
use lateen_xds::ResourceType::{self, Cluster, Listener, Model, Route, TrustBundle};

use crate::or_error;

fn proxy(name: &str, istiod: &str, types: &[(ResourceType, SyncStatus)]) -> ProxySync {
    let sync = |status| TypeSync { status, last_error: "no such filter".into(), ..TypeSync::default() };
    ProxySync {
        cluster_id: "Kubernetes".into(),
        proxy: format!("{name}.shop"),
        namespace: "shop".into(),
        proxy_type: "sidecar".into(),
        istio_version: "1.31.0".into(),
        istiod: istiod.into(),
        resources: types.iter().map(|(kind, status)| (kind.type_url().into(), sync(*status))).collect(),
    }
}

#[test]
fn status() {
    use SyncStatus::{Error, NotSent, Stale, Synced};
    let all = vec![
        proxy("web", "istiod-a", &[(Cluster, Synced), (Listener, Error), (Route, Stale)]),
        proxy("api", "istiod-b", &[(Model, Synced), (TrustBundle, Synced)]),
        proxy("new", "istiod-a", &[(Model, NotSent)]),
    ];
    let shown = [(false, Short), (true, Short), (false, Yaml)].map(|it| status::show(all.clone(), it.0, it.1).unwrap());
    assert_snapshot!(shown.join("\n") + "\n" + &status::rejections(&all).join("\n"));
}

#[test]
fn scopes() {
    let scopes = [("ads", Level::Info), ("ca", Level::Warn)].map(|(name, output_level)| Scope {
        name: name.into(),
        description: format!("About {name}"),
        output_level,
        stack_trace_level: Level::None,
    });
    let changes = ["ads:debug", "ca:debug,all:info", "warn", "adz:debug", "ads:loud", ""].map(|wanted| {
        let changed = changed_scopes(&scopes, wanted).and_then(|changed| show_scopes(&changed, Short));
        format!("--level {wanted}\n{}", or_error(changed))
    });
    assert_snapshot!(show_scopes(&scopes[..1], Json).unwrap() + "\n" + &changes.join("\n"));
}

#[test]
fn loggers() {
    let mut text = String::new();
    for answer in ["active loggers:\n  http: warning\n  rbac: warning\n\n", "lateen_proxy::tls=debug,info\n"] {
        let loggers = Loggers::read(answer);
        text += &loggers.show("web.shop");
        for wanted in [loggers.default_level(), "rbac:debug,error", "htp:debug", "lateen_node::agent:off", "loud"] {
            text += &format!("{wanted} => {}", or_error(loggers.requests(wanted).map(|all| all.join(" ") + "\n")));
        }
    }
    assert_snapshot!(text);
}
