//! How two proxies tell each other which workload they stand for.
//!
//! Only labels depend on what a peer says of itself. Policy goes by its certificate.

mod baggage;
mod document;
mod preamble;

use std::sync::{Arc, OnceLock};

use ::http::{HeaderMap, HeaderName, HeaderValue};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use bytes::Bytes;
use lateen_model::{Text, telemetry::Workload};
use prost::Message;

use crate::Options;

const METADATA: HeaderName = HeaderName::from_static("x-envoy-peer-metadata");
const METADATA_ID: HeaderName = HeaderName::from_static("x-envoy-peer-metadata-id");
const BAGGAGE: HeaderName = HeaderName::from_static("baggage");
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A longer description is ignored.
const MAX_DESCRIPTION_BYTES: usize = 16 << 10;
/// The longest of Kubernetes's names.
const MAX_FIELD_BYTES: usize = 253;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Peer {
    pub(crate) workload: Workload,
    pub(crate) pod: Text,
}

fn field(text: &str) -> Text {
    super::shortened(text, MAX_FIELD_BYTES).into()
}

pub(crate) fn baggage_header(own: &Peer) -> Option<(HeaderName, HeaderValue)> {
    Some((BAGGAGE, baggage::write(own).try_into().ok()?))
}

/// This proxy's description, in each of its forms.
#[derive(Default)]
pub(crate) struct Introduction {
    metadata: [Option<(HeaderName, HeaderValue)>; 2],
    baggage: [Option<(HeaderName, HeaderValue)>; 1],
    preamble: Bytes,
}

impl Introduction {
    pub(super) fn new(options: &Options, workload: &Workload) -> Self {
        let own = Peer { workload: workload.clone(), pod: options.pod_name.clone() };
        let document = document::write(&own);
        let header = |name, value: String| Some((name, value.try_into().ok()?));
        Self {
            metadata: [
                header(METADATA, BASE64.encode(document.encode_to_vec())),
                header(METADATA_ID, options.node_id.to_string()),
            ],
            baggage: [baggage_header(&own)],
            preamble: preamble::write(document, &options.node_id),
        }
    }

    pub(crate) fn add_to(&self, headers: &mut HeaderMap, spelling: Spelling) {
        let own = match spelling {
            Spelling::Metadata => &self.metadata[..],
            Spelling::Baggage => &self.baggage,
        };
        for (name, value) in own.iter().flatten() {
            headers.insert(name, value.clone());
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Spelling {
    /// On a request and its response.
    Metadata,
    /// On a CONNECT stream and its response.
    Baggage,
}

/// Takes a proxy's description out of a message, so that it goes no further.
pub(crate) fn take_headers(headers: &mut HeaderMap) -> Option<HeaderValue> {
    // Comparing the few names that are there is quicker than hashing two that seldom are.
    headers.keys().find(|name| name.as_str().starts_with(METADATA.as_str()))?;
    headers.remove(METADATA_ID);
    headers.remove(METADATA)
}

/// What the other end of a connection first said of itself, so that it is parsed once.
#[derive(Default)]
pub(crate) struct Acquaintance(OnceLock<Box<(HeaderValue, Arc<Peer>)>>);

impl Acquaintance {
    pub(crate) fn known(&self) -> Option<&Arc<Peer>> {
        self.0.get().map(|first| &first.1)
    }

    pub(crate) fn read_metadata(&self, said: &HeaderValue) -> Option<Arc<Peer>> {
        self.read(said, |text| Some(document::read(&Message::decode(&*BASE64.decode(text).ok()?).ok()?)))
    }

    pub(crate) fn read_baggage(&self, headers: &HeaderMap) -> Option<Arc<Peer>> {
        self.read(headers.get(BAGGAGE)?, |text| Some(baggage::read(text)))
    }

    fn read(&self, said: &HeaderValue, parse: impl FnOnce(&str) -> Option<Peer>) -> Option<Arc<Peer>> {
        if let Some(first) = self.0.get().filter(|first| first.0 == said) {
            return Some(first.1.clone());
        }
        let peer = Arc::new(parse(said.to_str().ok().filter(|text| text.len() <= MAX_DESCRIPTION_BYTES)?)?);
        // A copy, since the original is part of a larger buffer.
        let said = HeaderValue::from_bytes(said.as_bytes()).ok()?;
        self.0.get_or_init(|| Box::new((said, peer.clone())));
        Some(peer)
    }
}
