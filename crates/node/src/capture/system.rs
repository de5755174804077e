//! Applying the rules, and the addresses and routes that go with them, through `nft` and `ip`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::ambient::{self, Ambient, RETURN_ROUTE, RETURN_RULE};
use super::rules::removal_of;
use super::{Mode, Options, removal, ruleset};

/// The address from which a sidecar reaches its application. Unlike 127.0.0.6, it is not local by itself.
const PASSTHROUGH_V6: &str = "::6/128";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run `{command}`: {cause}")]
    Unavailable { command: String, cause: io::Error },
    #[error("`{command}` failed: {output}")]
    Failed { command: String, output: String },
}

/// A network namespace: the caller's, or the one at a path.
#[derive(Clone, Debug, Default)]
pub struct Namespace(pub Option<PathBuf>);

impl Namespace {
    /// Whether IPv6 is to be captured: if the pod has such an address, and either has no other or is dual stack.
    pub fn uses_ipv6(&self, dual_stack: bool) -> Result<bool, Error> {
        let has = |family| self.lists(&format!("{family} address show scope global"));
        Ok(has("-6")? && (dual_stack || !has("-4")?))
    }

    /// Installs the rules, in place of any earlier ones. What they rely on comes first.
    pub fn install(&self, options: &Options) -> Result<(), Error> {
        if options.ipv6 {
            self.ip(&format!("-6 address replace {PASSTHROUGH_V6} dev lo"))?;
        }
        if options.mode == Mode::Tproxy {
            self.add_route(&tproxy_rule(options), &tproxy_route(options), options.ipv6)?;
        }
        self.run("nft", "-f -", &ruleset(options)).map(drop)
    }

    /// Removes what [`Self::install`] added with this mark and routing table, if anything.
    pub fn remove(&self, options: &Options) -> Result<(), Error> {
        self.run("nft", "-f -", &removal())?;
        self.remove_route(&tproxy_rule(options), &tproxy_route(options))?;
        if self.lists(&format!("-6 address show dev lo to {PASSTHROUGH_V6}"))? {
            self.ip(&format!("-6 address delete {PASSTHROUGH_V6} dev lo"))?;
        }
        Ok(())
    }

    /// Sends a pod's traffic to the sockets that the node's proxy has in it, in place of any earlier such rules.
    pub fn enrol(&self, ambient: &Ambient) -> Result<(), Error> {
        self.add_route(RETURN_RULE, RETURN_ROUTE, self.uses_ipv6(true)?)?;
        self.run("nft", "-f -", &ambient.ruleset()).map(drop)
    }

    /// Removes what [`Self::enrol`] added, if anything.
    pub fn release(&self) -> Result<(), Error> {
        self.run("nft", "-f -", &removal_of(ambient::POD_TABLE))?;
        self.remove_route(RETURN_RULE, RETURN_ROUTE)
    }

    /// In a node's namespace: lets its kubelet's probes past the proxy of exactly these pods.
    pub fn admit_probes(&self, pods: &BTreeSet<IpAddr>) -> Result<(), Error> {
        let rules = if pods.is_empty() { removal_of(ambient::NODE_TABLE) } else { ambient::node_ruleset(pods) };
        self.run("nft", "-f -", &rules).map(drop)
    }

    fn add_route(&self, rule: &str, route: &str, ipv6: bool) -> Result<(), Error> {
        for family in if ipv6 { &["-4", "-6"][..] } else { &["-4"] } {
            self.ip(&format!("{family} route replace {route}"))?;
            if !self.lists(&format!("{family} rule list {rule}"))? {
                self.ip(&format!("{family} rule add {rule}"))?;
            }
        }
        Ok(())
    }

    fn remove_route(&self, rule: &str, route: &str) -> Result<(), Error> {
        for family in ["-4", "-6"] {
            // A kernel without the family cannot list its rules, and has none.
            if self.lists(&format!("{family} rule list {rule}")).unwrap_or(false) {
                self.ip(&format!("{family} rule delete {rule}"))?;
                self.ip(&format!("{family} route delete {route}"))?;
            }
        }
        Ok(())
    }

    fn lists(&self, arguments: &str) -> Result<bool, Error> {
        Ok(!self.ip(arguments)?.trim_ascii().is_empty())
    }

    fn ip(&self, arguments: &str) -> Result<Vec<u8>, Error> {
        self.run("ip", arguments, "")
    }

    fn run(&self, program: &str, arguments: &str, input: &str) -> Result<Vec<u8>, Error> {
        let mut process = Command::new(if self.0.is_some() { "nsenter" } else { program });
        if let Some(path) = &self.0 {
            let mut namespace = OsString::from("--net=");
            namespace.push(path);
            process.arg(namespace).arg(program);
        }
        process.args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = process.spawn().and_then(|mut child| {
            // If it stops reading, its own message says why.
            let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
            child.wait_with_output()
        });
        let command = format!("{program} {arguments}");
        match output {
            Ok(output) if output.status.success() => Ok(output.stdout),
            Ok(output) => Err(Error::Failed { command, output: String::from_utf8_lossy(&output.stderr).trim().into() }),
            Err(cause) => Err(Error::Unavailable { command, cause }),
        }
    }
}

fn tproxy_rule(options: &Options) -> String {
    format!("fwmark {} lookup {}", options.tproxy_mark, options.tproxy_table)
}

fn tproxy_route(options: &Options) -> String {
    format!("local default dev lo table {}", options.tproxy_table)
}
