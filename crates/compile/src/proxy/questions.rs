//! Everything that a derivation can learn about its proxy.
//!
//! Each distinct answer costs one more copy of the result, and of everything derived from it. So ask only when the
//! answer matters, and prefer a question with few answers: `NamespaceAmong` to `NamespaceOf`.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use lateen_api::Labels;
use lateen_model::{Families, Locality, Text, telemetry::Workload};
use lateen_reactive::{Hashed, Question};

use super::{Clearance, Meters, Options, Proxy, Role};
use crate::{Cx, registry::Served, telemetry::TraceSettings};

macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident $(($subject:ident: $about:ty))? -> $answer:ty = |$proxy:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub(crate) struct $name $((pub(crate) $about))?;

        impl Question<Proxy> for $name {
            type Answer = $answer;

            fn answer(&self, $proxy: &Proxy) -> $answer {
                $(let $subject = &self.0;)?
                $body
            }
        }
    )*};
}

questions! {
    RoleOf -> Role = |proxy| proxy.role;
    IsWaypoint -> bool = |proxy| proxy.role == Role::Waypoint;
    /// It can call through HBONE.
    Tunnels -> bool = |proxy| proxy.role != Role::Grpc && proxy.options.tunnels;
    IsNative -> bool = |proxy| proxy.native;
    /// Its namespace, if that is one of these.
    NamespaceAmong(names: Namespaces) -> Option<Text> = |proxy| {
        names.contains(&proxy.namespace).then(|| proxy.namespace.clone())
    };
    Matches(selector: Selector) -> bool = |proxy| selector.iter().all(|(key, value)| proxy.label(key) == Some(value));
    LabelOf(key: Text) -> Option<Text> = |proxy| proxy.label(key).cloned();
    LocalityOf -> Locality = |proxy| proxy.placement.locality.clone();
    NodeOf -> Text = |proxy| proxy.placement.node.clone();
    FamiliesOf -> Families = |proxy| Families::of(&proxy.addresses);
    AddressesOf -> Vec<IpAddr> = |proxy| proxy.addresses.clone();
    /// Those of its addresses that are in the set.
    AddressesAmong(set: Hashed<BTreeSet<IpAddr>>) -> Vec<IpAddr> = |proxy| {
        proxy.addresses.iter().copied().filter(|address| set.contains(address)).collect()
    };
    IsCleared(needed: Clearance) -> bool = |proxy| proxy.clearance >= *needed;
    /// The service ports that lead to it.
    Serves -> Hashed<Vec<Served>> = |proxy| proxy.serves.clone();
    OptionsOf -> Hashed<Options> = |proxy| proxy.options.clone();
    MetersOf -> Meters = |proxy| proxy.meters;
    WorkloadOf -> Arc<Workload> = |proxy| proxy.workload.clone();
    TraceSettingsOf -> Hashed<TraceSettings> = |proxy| proxy.tracing.clone();
    CapturesDns -> bool = |proxy| proxy.options.captures_dns;
    PreservesHeaderCase -> bool = |proxy| proxy.options.outbound.preserve_header_case;
}

/// It decides whose policies' selectors are asked about next.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct NamespaceOf;

impl Question<Proxy> for NamespaceOf {
    type Answer = Text;
    const SHELVES: bool = true;

    fn answer(&self, proxy: &Proxy) -> Text {
        proxy.namespace.clone()
    }
}

/// Labels that a workload must all have.
pub(crate) type Selector = Hashed<Labels>;

/// An empty selector is the same as none.
pub(crate) fn selector(labels: Option<&Labels>) -> Option<Selector> {
    labels.filter(|labels| !labels.is_empty()).cloned().map(Hashed::new)
}

pub(crate) fn selects_proxy(cx: &Cx, selector: Option<&Selector>) -> bool {
    selector.is_none_or(|selector| cx.ask(Matches(selector.clone())))
}

pub(crate) fn proxy_is_in(cx: &Cx, namespace: &Text) -> bool {
    cx.ask(NamespaceAmong([namespace.clone()].into_iter().collect())).is_some()
}

/// A set of namespaces that is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Namespaces(Arc<[Text]>);

impl Namespaces {
    pub(crate) fn contains(&self, namespace: &str) -> bool {
        self.0.binary_search_by(|name| name.as_str().cmp(namespace)).is_ok()
    }

    /// The proxy's namespace if it is one of these. Nothing is asked when there are none.
    pub(crate) fn of_proxy(self, cx: &Cx) -> Option<Text> {
        if self.0.is_empty() { None } else { cx.ask(NamespaceAmong(self)) }
    }
}

impl FromIterator<Text> for Namespaces {
    fn from_iter<I: IntoIterator<Item = Text>>(names: I) -> Self {
        Self(BTreeSet::from_iter(names).into_iter().collect())
    }
}
