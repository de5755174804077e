//! Which JSON Web Tokens a workload accepts.

use serde::{Deserialize, Serialize};

use crate::{Origin, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenRule {
    /// Empty, any issuer whose token these keys have signed.
    pub issuer: Text,
    pub audiences: Vec<Text>,
    /// A key set, as JSON. Without one no token of this issuer is valid.
    pub keys: Option<Text>,
    /// Each with the text before the token. With no place named, it is the bearer token or `access_token`.
    pub from_headers: Vec<(Text, Text)>,
    pub from_parameters: Vec<Text>,
    pub from_cookies: Vec<Text>,
    /// The application gets the token too.
    pub forward: bool,
    /// These headers are only ever set from a valid token; the caller's own are removed.
    pub payload_header: Option<Text>,
    pub claim_headers: Vec<(Text, Text)>,
    /// Claims whose text is a list of words.
    pub space_delimited: Vec<Text>,
    pub origin: Option<Origin>,
}
