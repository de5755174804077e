//! Every code: its level, what it means, and its fix. `docs/analyze.md` is generated from this table.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "Info",
            Self::Warning => "Warning",
            Self::Error => "Error",
        }
    }
}

macro_rules! codes {
    ($($id:ident $level:ident $name:ident: $meaning:literal => $fix:literal,)*) => {
        /// Those that start with `IST` have Istio's numbers and levels.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code {
            $($name,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// Such as `IST0101`.
            pub fn id(self) -> &'static str {
                match self { $(Self::$name => stringify!($id),)* }
            }

            pub fn level(self) -> Level {
                match self { $(Self::$name => Level::$level,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$name => $meaning,)* }
            }

            pub fn fix(self) -> &'static str {
                match self { $(Self::$name => $fix,)* }
            }
        }
    };
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

codes! {
    IST0002 Warning Deprecated: "A field, provider or CRD is deprecated."
        => "Use the replacement that the message names.",
    IST0101 Error NotFound: "A host, port, subset, Gateway, Secret or namespace is not there, or a selector matches no pod."
        => "Correct the name, or create what it names. A host without dots is a Service in the resource's own namespace.",
    IST0102 Info NamespaceNotInjected: "A namespace does not say whether its pods get a proxy."
        => "Label it `istio-injection=enabled`, or `istio-injection=disabled`.",
    IST0103 Warning PodWithoutProxy: "A pod has no proxy, though its namespace asks for one."
        => "Restart the workload. If it still has none, see `lateen check-inject`.",
    IST0106 Error Invalid: "One of Istio's resources is not valid."
        => "Correct the field. `lateen validate` shows it in its line.",
    IST0107 Warning MisplacedAnnotation: "An annotation is on a kind that does not read it."
        => "Move it. A pod's annotations go under a Deployment's `spec.template.metadata`.",
    IST0108 Warning UnknownAnnotation: "An annotation under `istio.io` is not one that a mesh knows."
        => "Correct its spelling, or remove it.",
    IST0109 Error SharedHost: "Several VirtualServices route one host on sidecars, and only one is used."
        => "Join them, narrow their `exportTo`, or annotate each with `lateen.mesh/merge: \"true\"`.",
    IST0110 Error SidecarsSharePod: "Several Sidecars select one pod, and only the oldest is used."
        => "Join them, or make their selectors disjoint.",
    IST0111 Error SidecarsShareNamespace: "Several Sidecars in a namespace have no selector, and only the oldest is used."
        => "Keep one, and give the others selectors.",
    IST0112 Error PortNeeded: "A destination names no port, and its service has several."
        => "Set `port.number` in the destination.",
    IST0116 Warning ServicesDisagreeOnProtocol: "The Services of one workload use a port number with different transports."
        => "Give each transport a port number of its own.",
    IST0118 Info UnnamedProtocol: "A Service's port does not say what it speaks, so each connection is sniffed."
        => "Set `appProtocol`, or start its name with the protocol, as in `http-web`.",
    IST0123 Warning SeveralInjectionLabels: "A namespace has more than one label that chooses its data plane."
        => "Keep one of `istio-injection`, `istio.io/rev` and `istio.io/dataplane-mode`.",
    IST0125 Warning InvalidAnnotation: "An annotation has a value that injection refuses."
        => "Give it a value of the form that the message names.",
    IST0126 Error UnknownRegistry: "`meshNetworks` takes endpoints from a registry that is not known."
        => "Name a cluster that has a remote Secret, or remove the entry.",
    IST0127 Warning NoWorkload: "An AuthorizationPolicy applies to no workload that has a proxy."
        => "Correct its selector or namespace, or inject the workload.",
    IST0128 Warning NoRoots: "A DestinationRule starts TLS, and names no roots for the server's certificate."
        => "Set `caCertificates`, or `credentialName` together with a `workloadSelector`.",
    IST0129 Warning NoRootsOnPort: "The same, in `portLevelSettings`."
        => "Set `caCertificates` there: a port's settings inherit nothing.",
    IST0130 Warning UnreachableRule: "Earlier rules of a VirtualService take all that a rule matches."
        => "Put the narrower rule first, or remove it.",
    IST0131 Info UnreachableMatch: "An earlier match takes all that a match does."
        => "Put the narrower match first, or remove it.",
    IST0132 Warning HostNotInGateway: "A Gateway offers none of the hosts of a VirtualService that names it."
        => "Add a host to one of its servers, or remove the Gateway from `gateways`.",
    IST0133 Warning Doubtful: "One of Istio's resources is valid, but probably not what was meant."
        => "Change the field as the message says.",
    IST0134 Warning AddressesNeeded: "A ServiceEntry has a TCP port and no address, so it takes that port for every address."
        => "Set `addresses`, declare a protocol that names its host, or turn on DNS capture.",
    IST0135 Info DeprecatedAnnotation: "An annotation is deprecated."
        => "Remove it. `sidecar.istio.io/inject` is now a label.",
    IST0137 Warning ServicesShareTarget: "Different Service ports lead to one port of a workload, which can speak only one protocol."
        => "Use one port number for it in every Service.",
    IST0138 Warning SharedCertificate: "Two Gateways on the same proxies use one certificate, so browsers reuse a connection across their hosts."
        => "Serve the hosts from one server, or give each a certificate of its own.",
    IST0139 Error InvalidWebhook: "Injection webhooks overlap, or one calls a Service that is not there."
        => "Remove the webhook that is left over; `lateen tag list` shows which revision each serves.",
    IST0140 Warning SubsetsBypassed: "A gateway's route goes to a whole service, whose own routes to subsets apply only on sidecars."
        => "Name the subsets in the gateway's route too.",
    IST0144 Warning ReservedUser: "An application runs as user 1337, whose traffic is taken for the proxy's and is not captured."
        => "Run it as another user.",
    IST0145 Error GatewaysConflict: "Two Gateways on the same proxies have the same host on one port."
        => "Keep the host in one of them.",
    IST0146 Warning TemplateImageAuto: "A template has `image: auto`, and no webhook will replace it."
        => "Label the namespace or the template for injection.",
    IST0147 Error PodImageAuto: "A pod has `image: auto`, which was not replaced."
        => "Label its namespace for injection, and create it again.",
    IST0148 Info InjectedByDefault: "A namespace has no label for injection, and is injected by `enableNamespacesByDefault`."
        => "Nothing, or label it `istio-injection=disabled`.",
    IST0149 Error ClaimsUnchecked: "A route matches a token's claim at a gateway that checks no tokens."
        => "Add a RequestAuthentication that selects the gateway.",
    IST0150 Warning ExternalNamePort: "An `ExternalName` Service has a port that is plain TCP or not declared."
        => "Name the port for its protocol, such as `https` or `tls`.",
    IST0151 Warning RelativePatch: "An EnvoyFilter without a priority patches relative to a filter that may not be there yet."
        => "Set `priority`, or use `ADD` or `INSERT_FIRST`.",
    IST0152 Error MisusedReplace: "`REPLACE` is applied to something other than a filter or a virtual host."
        => "Use `MERGE`.",
    IST0153 Error MisusedAdd: "`ADD` is applied to a route or a route table, where it is ignored."
        => "Use `INSERT_FIRST` or `MERGE`.",
    IST0154 Error MisusedRemove: "`REMOVE` is applied to a route or a route table, where it is ignored."
        => "Remove the route from its VirtualService.",
    IST0155 Warning RelativePatchOnVersion: "As IST0151, and another patch of that filter holds for some proxy versions only."
        => "Set `priority`, so that an upgrade cannot change the order.",
    IST0157 Warning NoLogProvider: "A Telemetry turns on access logs without a provider, and the mesh has no default one."
        => "Name one under `providers`, or set `defaultProviders.accessLogging`.",
    IST0158 Warning OutdatedProxies: "Pods of a namespace run another proxy image than injection would give them."
        => "Restart their workloads.",
    IST0159 Error TelemetriesSharePod: "Several Telemetries select one pod, and only one is used."
        => "Join them, or make their selectors disjoint.",
    IST0160 Error TelemetriesShareNamespace: "Several Telemetries in a namespace have no selector, and only the oldest is used."
        => "Join them.",
    IST0161 Error InvalidCredential: "A Gateway's Secret holds no usable certificate and key."
        => "Create it with `kubectl create secret tls`.",
    IST0162 Warning PortNotExposed: "A Gateway listens on a port that no Service of its pods leads to."
        => "Add the port to the gateway's Service.",
    IST0163 Warning InvalidWebhookAddress: "A webhook of the control plane has no address, or one that is not a URL."
        => "Set `clientConfig.url` or `clientConfig.service`.",
    IST0164 Info WebhookAtIpAddress: "A webhook of the control plane is called at an IP address."
        => "Use a host name that its certificate has.",
    IST0165 Warning InternalGateway: "A VirtualService names a Gateway that Istio generates for Gateway API."
        => "Attach an HTTPRoute to the Gateway instead.",
    IST0166 Warning SelectorOnGateway: "A policy selects the pods of a Gateway API Gateway by their labels."
        => "Name the Gateway under `targetRefs`.",
    IST0167 Warning SidecarInAmbient: "A Sidecar applies to a namespace or pod that is in ambient mode."
        => "Remove it, or inject the workloads.",
    IST0171 Warning NegativeCondition: "A resource's stored status says that it is not accepted, programmed or resolved."
        => "Follow the condition's message.",
    IST0173 Error EmptySubset: "A subset has none of its service's endpoints, so calls to it get 503."
        => "Correct its labels, or deploy that version.",
    IST0174 Warning UnknownRuleHost: "A DestinationRule is for a host that no service has."
        => "Correct `host`, or add a ServiceEntry.",
    IST0175 Warning KeysFromAnywhere: "Istio's own control plane fetches key sets from any address."
        => "Set `BLOCKED_CIDRS_IN_JWKS_URIS` on its Deployment. lateen's [refuses some by itself](certificates.md).",
    IST0176 Warning OldCrd: "A CRD of Gateway API is older than Istio 1.31 takes."
        => "Upgrade the CRDs.",
    IST0177 Warning EntriesDisagreeOnProtocol: "ServiceEntries give one port of a host different protocols."
        => "Use one protocol, or narrow their `exportTo`.",
    LAT0001 Error UnknownField: "A resource has a field that its kind does not."
        => "Correct its spelling or its indentation.",
    LAT0002 Error InvalidOther: "A resource of Kubernetes or Gateway API is not valid."
        => "Correct the field. `lateen validate` shows it in its line.",
    LAT0003 Warning DoubtfulOther: "Such a resource, or the mesh's settings, is valid but probably not what was meant."
        => "Change the field as the message says.",
    LAT0004 Warning Unresolved: "A backend, parent, delegate, provider or target is not there, or may not be used."
        => "Correct the name, create what it names, or add a ReferenceGrant.",
    LAT0005 Warning Shadowed: "An older resource takes precedence over all or part of this one."
        => "Join the two, or see [merging](compatibility.md).",
    LAT0006 Warning NoEffect: "A field or a kind is accepted, and does nothing."
        => "Remove it. [Compatibility](compatibility.md) lists them.",
    LAT0007 Warning Ignored: "A part of a resource is dropped, though it is valid by itself."
        => "Remove the cause that the message names.",
    LAT0008 Warning Unsafe: "A policy protects less than it seems to."
        => "Do as the message says, which is usually to set mutual TLS to `STRICT`.",
    LAT0009 Warning FilterOnNativeProxy: "An EnvoyFilter selects a workload that runs the native proxy."
        => "Label the workload `lateen.mesh/proxy: envoy`, or narrow the selector.",
    LAT0010 Info Unverified: "A Service or namespace is not in the files, which may not be the place for it."
        => "Add its manifest to the files, or analyze them over a cluster.",
    LAT0011 Warning LostInAmbient: "A policy or route that a sidecar would apply does not apply in ambient mode."
        => "Give the service a waypoint, and point policies at it with `targetRefs`.",
}

/// Istio's other codes, and why each is not ours to report.
pub const NEVER_REPORTED: &[(&[&str], &str)] = &[
    (&["IST0001"], "It is a failure of istioctl itself."),
    (&["IST0136"], "It marks Istio's alpha annotations, and `istioctl analyze` does not run that check either."),
    (&["IST0141", "IST0142", "IST0143"], "They need a look at the user's rights, the API server or a running process."),
    (&["IST0156", "IST0168", "IST0169", "IST0172"], "They are about upgrading Istio, from `istioctl x precheck`."),
    (&["IST0170"], "It compares several clusters, and lateen reads one."),
];
