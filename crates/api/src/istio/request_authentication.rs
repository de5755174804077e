use std::time::Duration;

use super::{MatchLabels, TargetRef};
use crate::Text;

records! {
    pub struct RequestAuthentication {
        pub selector: Option<MatchLabels>,
        pub target_ref: Option<TargetRef>,
        pub target_refs: Vec<TargetRef>,
        pub jwt_rules: Vec<JwtRule>,
    }

    pub struct JwtRule {
        pub issuer: Text,
        pub audiences: Vec<Text>,
        pub jwks_uri: Text,
        pub jwks: Text,
        pub from_headers: Vec<JwtHeader>,
        pub from_params: Vec<Text>,
        pub from_cookies: Vec<Text>,
        pub output_payload_to_header: Text,
        pub forward_original_token: bool,
        pub output_claim_to_headers: Vec<ClaimToHeader>,
        pub timeout: Option<Duration>,
        pub space_delimited_claims: Vec<Text>,
    }

    pub struct JwtHeader {
        pub name: Text => required,
        pub prefix: Text,
    }

    pub struct ClaimToHeader {
        pub header: Text => required,
        pub claim: Text => required,
    }
}
