//! Why the proxy, and not an upstream, decided an outcome.

use std::{fmt, io};

use lateen_model::Origin;

macro_rules! reasons {
    ($($name:ident = $status:literal $flag:literal $long:literal $detail:literal $body:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Reason { $($name,)* }

        impl Reason {
            pub(crate) fn status(self) -> u16 {
                match self { $(Self::$name => $status,)* }
            }

            /// Envoy's short and long response flags, which may be empty.
            fn flags(self) -> [&'static str; 2] {
                match self { $(Self::$name => [$flag, $long],)* }
            }

            pub(crate) fn detail(self) -> &'static str {
                match self { $(Self::$name => $detail,)* }
            }

            /// Clients and dashboards match on Envoy's texts, so those are kept. A caller is not told the resource.
            pub(crate) fn body(self) -> &'static str {
                match self { $(Self::$name => $body,)* }
            }
        }
    };
}

reasons! {
    NoChain = 404 "NR" "NoRouteFound" "filter_chain_not_found" "",
    Closed = 502 "UH" "NoHealthyUpstream" "destination_not_allowed" "",
    Revoked = 403 "" "" "no_longer_admitted" "",
    Idle = 408 "SI" "StreamIdleTimeout" "idle_timeout" "",
    TooOld = 408 "DT" "DurationTimeout" "max_duration_reached" "",
    BadRequest = 400 "DPE" "DownstreamProtocolError" "bad_request" "Bad Request",
    OldProtocol = 426 "" "" "low_version" "Upgrade Required",
    UnknownCoding = 501 "DPE" "DownstreamProtocolError" "unknown_transfer_encoding" "Not Implemented",
    UnknownUpgrade = 403 "" "" "upgrade_failed" "",
    HeadTooLarge = 431 "DPE" "DownstreamProtocolError" "too_many_headers" "Request Header Fields Too Large",
    TooLarge = 413 "" "" "request_payload_too_large" "Payload Too Large",
    CallerLeft = 499 "DC" "DownstreamConnectionTermination" "downstream_remote_disconnect" "",
    Denied = 403 "" "" "rbac_access_denied" "RBAC: access denied",
    NotAllowed = 403 "" "" "rbac_access_not_allowed" "RBAC: access denied",
    BadToken = 401 "" "" "jwt_authn_access_denied" "",
    AuthorizerRefused = 403 "UAEX" "UnauthorizedExternalService" "ext_authz_denied" "",
    AuthorizerFailed = 403 "UAEX" "UnauthorizedExternalService" "ext_authz_error" "",
    NotLoaded = 503 "NR" "NoRouteFound" "configuration_not_loaded" "the destination's configuration is not available",
    NoRoute = 404 "NR" "NoRouteFound" "route_not_found" "",
    BadRoute = 500 "" "" "unusable_route" "",
    Direct = 200 "" "" "direct_response" "",
    Preflight = 200 "" "" "cors_response" "",
    Delayed = 200 "DI" "DelayInjected" "fault_filter_delay" "",
    Aborted = 500 "FI" "FaultInjected" "fault_filter_abort" "fault filter abort",
    NoUpstream = 503 "NC" "NoClusterFound" "cluster_not_found" "",
    NoEndpoint = 503 "UH" "NoHealthyUpstream" "no_healthy_upstream" "no healthy upstream",
    NoAddress = 503 "DF" "DnsResolutionFailed" "dns_resolution_failure" "DNS resolution failure",
    Overflow = 503 "UO" "UpstreamOverflow" "upstream_overflow"
        "upstream connect error or disconnect/reset before headers. reset reason: overflow",
    ConnectFailed = 503 "UF" "UpstreamConnectionFailure" "upstream_connect_failure"
        "upstream connect error or disconnect/reset before headers. reset reason: remote connection failure",
    Unsent = 503 "UC" "UpstreamConnectionTermination" "upstream_reset_before_request"
        "upstream connect error or disconnect/reset before headers. reset reason: connection termination",
    Refused = 503 "UR" "UpstreamRemoteReset" "upstream_refused_stream"
        "upstream connect error or disconnect/reset before headers. reset reason: remote refused stream reset",
    Reset = 503 "UC" "UpstreamConnectionTermination" "upstream_reset"
        "upstream connect error or disconnect/reset before headers. reset reason: connection termination",
    BadResponse = 502 "UPE" "UpstreamProtocolError" "upstream_protocol_error"
        "upstream connect error or disconnect/reset before headers. reset reason: protocol error",
    Timeout = 504 "UT" "UpstreamRequestTimeout" "response_timeout" "upstream request timeout",
    TryTimeout = 504 "UT" "UpstreamRequestTimeout" "upstream_per_try_timeout" "upstream request timeout",
    RetriesExhausted = 503 "URX" "UpstreamRetryLimitExceeded" "retries_exhausted" "",
}

impl Reason {
    pub(crate) fn by(self, origins: impl IntoIterator<Item = Origin>) -> Trouble {
        Trouble(Box::new(Details { reason: self, origins: origins.into_iter().collect(), cause: None }))
    }
}

/// Envoy's response flags for what happened beside the outcome, and for what decided it.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Flags(pub(super) [Option<Reason>; 2]);

impl Flags {
    /// In the order of their bits.
    const ALL: &str = "LH UH UT LR UR UF UC UO NR DI FI RL UAEX RLSE DC URX SI IH DPE UMSDR RFCF NFCF DT UPE NC OM DF";

    fn names(self, form: usize) -> impl Iterator<Item = &'static str> {
        self.0.into_iter().flatten().map(move |reason| reason.flags()[form]).filter(|name| !name.is_empty())
    }

    fn list(self, form: usize) -> String {
        self.names(form).map(String::from).reduce(|list, next| format!("{list},{next}")).unwrap_or_else(|| "-".into())
    }

    pub(crate) fn short(self) -> String {
        self.list(0)
    }

    pub(super) fn long(self) -> String {
        self.list(1)
    }

    pub(super) fn bits(self) -> u32 {
        let positions = self.names(0).filter_map(|name| Self::ALL.split(' ').position(|known| known == name));
        positions.fold(0, |bits, position| bits | 1 << position)
    }
}

#[derive(Debug)]
pub(crate) struct Trouble(Box<Details>);

#[derive(Debug)]
struct Details {
    reason: Reason,
    origins: Vec<Origin>,
    cause: Option<String>,
}

impl Trouble {
    pub(crate) fn reason(&self) -> Reason {
        self.0.reason
    }

    pub(crate) fn origins(&self) -> &[Origin] {
        &self.0.origins
    }

    pub(crate) fn cause(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }

    pub(crate) fn because(mut self, cause: impl fmt::Display) -> Self {
        self.0.cause = Some(cause.to_string());
        self
    }

    /// Names the resource, unless a closer one is already named.
    pub(crate) fn or_by(mut self, origin: Option<&Origin>) -> Self {
        if self.0.origins.is_empty() {
            self.0.origins.extend(origin.cloned());
        }
        self
    }
}

impl From<Reason> for Trouble {
    fn from(reason: Reason) -> Self {
        reason.by(None)
    }
}

impl From<Trouble> for io::Error {
    fn from(trouble: Trouble) -> Self {
        Self::other(trouble.to_string())
    }
}

/// `reason{Kind:namespace/name:field,...}{cause}`, as one word, since logs are split at spaces.
impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |it: &Origin| format!("{}:{}/{}:{}", it.kind(), it.namespace(), it.name(), it.field());
        let origins = self.0.origins.iter().map(place).reduce(|list, next| format!("{list},{next}"));
        f.write_str(self.0.reason.detail())?;
        origins.iter().chain(&self.0.cause).try_for_each(|it| write!(f, "{{{}}}", it.replace(char::is_whitespace, "_")))
    }
}
