//! Limits on input. Each is far above real use.

pub const MAX_FILE_BYTES: usize = 128 << 20;

/// How deeply lists and maps may nest, counting what aliases bring in.
pub const MAX_DEPTH: usize = 100;

/// How much YAML aliases may add to a file, counting each value as its text plus 16 bytes.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;

pub const MAX_REGEX_BYTES: usize = 1024;

/// The most RE2 instructions in a regex. Istio's bootstrap gives Envoy the same limit.
pub const MAX_REGEX_PROGRAM_SIZE: usize = 32_768;

pub const MAX_DIRECT_RESPONSE_BYTES: usize = 1 << 20;
