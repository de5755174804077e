//! TrafficExtension, and WasmPlugin, which came before it and has a module's fields at its top.

use super::{FilterPhase, MatchLabels, TargetRef};
use crate::{JsonMap, Text};

records! {
    pub struct TrafficExtension {
        pub selector: Option<MatchLabels>,
        pub target_refs: Vec<TargetRef>,
        pub phase: FilterPhase,
        pub priority: Option<i32>,
        pub matches as "match": Vec<TrafficMatch>,
        pub wasm: Option<WasmModule>,
        pub lua: Option<LuaScript>,
    }

    pub struct LuaScript {
        pub inline_code: Text => required,
    }

    pub struct WasmModule {
        pub url: Text => required,
        pub sha256: Text,
        pub image_pull_policy: PullPolicy,
        pub image_pull_secret: Option<Text>,
        pub verification_key: Text,
        pub plugin_config: Option<JsonMap>,
        pub plugin_name: Option<Text>,
        pub fail_strategy: FailStrategy,
        pub vm_config: Option<VmConfig>,
        pub layer as "type": PluginLayer,
    }

    pub struct WasmPlugin {
        pub selector: Option<MatchLabels>,
        pub target_ref: Option<TargetRef>,
        pub target_refs: Vec<TargetRef>,
        pub phase: PluginPhase,
        pub priority: Option<i32>,
        pub matches as "match": Vec<TrafficMatch>,
        pub url: Text => required,
        pub sha256: Text,
        pub image_pull_policy: PullPolicy,
        pub image_pull_secret: Option<Text>,
        pub verification_key: Text,
        pub plugin_config: Option<JsonMap>,
        pub plugin_name: Option<Text>,
        pub fail_strategy: FailStrategy,
        pub vm_config: Option<VmConfig>,
        pub layer as "type": PluginLayer,
    }

    pub struct TrafficMatch {
        pub mode: TrafficSide,
        pub ports: Vec<TrafficPort>,
    }

    pub struct TrafficPort {
        pub number: u16 => required,
    }

    pub struct VmConfig {
        pub env: Vec<VmVariable>,
    }

    pub struct VmVariable {
        pub name: Text => required,
        pub value_from: VariableSource,
        pub value: Option<Text>,
    }
}

enums! {
    pub enum PluginPhase { Unspecified = "UNSPECIFIED_PHASE", Authn = "AUTHN", Authz = "AUTHZ", Stats = "STATS" }
    pub enum PluginLayer { Unspecified = "UNSPECIFIED_PLUGIN_TYPE", Http = "HTTP", Network = "NETWORK" }
    pub enum PullPolicy { Unspecified = "UNSPECIFIED_POLICY", IfNotPresent = "IfNotPresent", Always = "Always" }
    pub enum FailStrategy { Close = "FAIL_CLOSE", Open = "FAIL_OPEN", Reload = "FAIL_RELOAD" }
    pub enum VariableSource { Inline = "INLINE", Host = "HOST" }
    pub enum TrafficSide {
        Undefined = "UNDEFINED",
        Client = "CLIENT",
        Server = "SERVER",
        ClientAndServer = "CLIENT_AND_SERVER",
    }
}

impl WasmPlugin {
    pub fn module(&self) -> WasmModule {
        let plugin = self.clone();
        WasmModule {
            url: plugin.url,
            sha256: plugin.sha256,
            image_pull_policy: plugin.image_pull_policy,
            image_pull_secret: plugin.image_pull_secret,
            verification_key: plugin.verification_key,
            plugin_config: plugin.plugin_config,
            plugin_name: plugin.plugin_name,
            fail_strategy: plugin.fail_strategy,
            vm_config: plugin.vm_config,
            layer: plugin.layer,
        }
    }
}
