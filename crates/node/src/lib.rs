//! What runs beside a workload. It knows nothing of how a mesh's configuration is compiled.

pub mod agent;
pub mod capture;
mod resolv_conf;

pub use resolv_conf::ResolvConf;

/// A boolean in an environment variable, in any spelling that Istio takes.
pub fn parse_switch(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
