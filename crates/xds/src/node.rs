use lateen_proto::envoy::{config::core::v3 as wire, r#type::v3::SemanticVersion};
pub use wire::Locality;
use wire::node::UserAgentVersionType::UserAgentBuildVersion;

/// What a proxy says about itself. Nothing here is proven.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub id: String,
    pub cluster: String,
    pub metadata: prost_types::Struct,
    pub locality: Locality,
    pub user_agent: String,
    /// The major and minor version of its build, or zeros.
    pub version: (u32, u32),
    /// The names of the extensions that it has and may use.
    pub extensions: Vec<String>,
}

impl From<wire::Node> for Node {
    fn from(node: wire::Node) -> Self {
        let version = match node.user_agent_version_type {
            Some(UserAgentBuildVersion(build)) => build.version.unwrap_or_default(),
            _ => Default::default(),
        };
        Self {
            version: (version.major_number, version.minor_number),
            id: node.id,
            cluster: node.cluster,
            metadata: node.metadata.unwrap_or_default(),
            locality: node.locality.unwrap_or_default(),
            user_agent: node.user_agent_name,
            extensions: node.extensions.into_iter().filter(|each| !each.disabled).map(|each| each.name).collect(),
        }
    }
}

impl From<Node> for wire::Node {
    fn from(node: Node) -> Self {
        let (major_number, minor_number) = node.version;
        let version = Some(SemanticVersion { major_number, minor_number, patch: 0 });
        Self {
            user_agent_version_type: Some(UserAgentBuildVersion(wire::BuildVersion { version, metadata: None })),
            id: node.id,
            cluster: node.cluster,
            metadata: Some(node.metadata),
            locality: Some(node.locality),
            user_agent_name: node.user_agent,
            extensions: node
                .extensions
                .into_iter()
                .map(|name| wire::Extension { name, ..Default::default() })
                .collect(),
            ..Default::default()
        }
    }
}
