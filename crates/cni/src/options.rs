//! The agent's flags.

use std::path::PathBuf;

use crate::membership::Scope;
use crate::plugin::Settings;

/// The agent's container has each folder at the node's own path.
#[derive(clap::Args, Clone, Debug)]
pub struct Options {
    /// The node's name
    #[arg(long, env = "NODE_NAME", value_name = "NAME")]
    pub(crate) node: String,
    /// The namespace of the agent's DaemonSet
    #[arg(long, env = "POD_NAMESPACE", default_value = "istio-system", value_name = "NAME")]
    pub(crate) own_namespace: String,
    /// Enrol the pods that `istio.io/dataplane-mode=ambient` selects
    #[arg(long)]
    pub(crate) ambient: bool,
    /// Send ambient pods' DNS queries to the node's proxy
    #[arg(long)]
    pub(crate) dns_capture: bool,
    /// Leave this namespace's pods alone; may be repeated
    #[arg(long, value_name = "NAME")]
    exclude_namespace: Vec<String>,
    /// What to do about a sidecar's pod that started without the plugin
    #[arg(long, value_enum, default_value = "in-place")]
    pub(crate) repair: Repair,
    /// The label for `--repair label`
    #[arg(long, default_value = "cni.istio.io/uninitialized=true", value_name = "KEY=VALUE", value_parser = label)]
    pub(crate) repair_label: (String, String),
    /// Where the runtime finds CNI plugins
    #[arg(long, default_value = "/opt/cni/bin", value_name = "DIR")]
    pub(crate) bin_dir: PathBuf,
    /// Where the runtime finds its network's file
    #[arg(long, default_value = "/etc/cni/net.d", value_name = "DIR")]
    pub(crate) conf_dir: PathBuf,
    /// The network's file in it [default: the first by name]
    #[arg(long, value_name = "NAME")]
    pub(crate) conf_file: Option<String>,
    /// Where to listen for the plugin
    #[arg(long, default_value = "/var/run/lateen-cni/agent.sock", value_name = "PATH")]
    pub(crate) plugin_socket: PathBuf,
    /// Where to listen for the node's proxy
    #[arg(long, default_value = "/var/run/ztunnel/ztunnel.sock", value_name = "PATH")]
    pub(crate) proxy_socket: PathBuf,
    /// The node's /proc
    #[arg(long, default_value = "/host/proc", value_name = "DIR")]
    pub(crate) proc_dir: PathBuf,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repair {
    /// Install its rules
    InPlace,
    /// Label it
    Label,
    /// Delete it
    Delete,
    /// Nothing
    Off,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

impl Options {
    pub(crate) fn plugin_settings(&self) -> Settings {
        Settings {
            agent_socket: self.plugin_socket.clone(),
            // These outlast a reboot, after which pods may start before the agent does.
            kubeconfig: self.conf_dir.join("lateen-cni.kubeconfig"),
            ambient_namespaces: self.conf_dir.join("lateen-cni.namespaces"),
            scope: Scope { ambient: self.ambient, exclude_namespaces: self.exclude_namespace.clone() },
        }
    }
}
