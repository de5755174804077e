//! What injection tells a pod's proxy through arguments and environment variables, in Istio's formats. The injector
//! writes these types and the agent reads them, so that what one accepts cannot stop the other. No I/O.

pub mod capture;
pub mod probes;
pub mod proxy_config;
pub mod scrape;

/// A boolean in an environment variable or an annotation, in any spelling that Istio takes.
pub fn parse_switch(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidOption {
    text: String,
    expected: &'static str,
}

impl InvalidOption {
    pub fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.into(), expected }
    }
}
