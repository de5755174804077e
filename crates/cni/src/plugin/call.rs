//! What the runtime asks, from its variables and its input.

use serde::Deserialize;
use serde_json::Value;

use super::{Settings, VERSIONS};
use crate::message::Sandbox;

pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The specification's error codes.
#[derive(Clone, Copy)]
pub(super) enum Code {
    Version = 1,
    Variables = 4,
    Decoding = 6,
    Config = 7,
    TryLater = 11,
}

pub(super) struct Failure(pub(super) Code, pub(super) String);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Add,
    Delete,
    Check,
    Collect,
    Status,
    Version,
}

impl Command {
    pub(super) fn read(variables: Variables<'_>) -> Result<Self, Failure> {
        Ok(match required(variables, "CNI_COMMAND")?.as_str() {
            "ADD" => Self::Add,
            "DEL" => Self::Delete,
            "CHECK" => Self::Check,
            "GC" => Self::Collect,
            "STATUS" => Self::Status,
            "VERSION" => Self::Version,
            other => return Err(Failure(Code::Variables, format!("CNI_COMMAND is {other:?}, which is no command"))),
        })
    }

    /// The first version of the specification that has it.
    fn since(self) -> &'static str {
        match self {
            Self::Check => "0.4.0",
            Self::Collect | Self::Status => "1.1.0",
            Self::Add | Self::Delete | Self::Version => "",
        }
    }
}

pub(super) struct Call {
    pub(super) command: Command,
    pub(super) settings: Settings,
    config: Value,
}

impl Call {
    pub(super) fn read(command: Command, config: Value, variables: Variables<'_>) -> Result<Self, Failure> {
        let version = &config["cniVersion"];
        if !version.as_str().is_some_and(|version| VERSIONS.contains(&version) && version >= command.since()) {
            let command = variables("CNI_COMMAND").unwrap_or_default();
            return Err(Failure(Code::Version, format!("{command} is not supported with the cniVersion {version}")));
        }
        let settings = Settings::deserialize(&config);
        let settings =
            settings.map_err(|error| Failure(Code::Config, format!("the plugin's entry is wrong: {error}")))?;
        Ok(Self { command, settings, config })
    }

    /// None if the container is no pod.
    pub(super) fn sandbox(&self, variables: Variables<'_>) -> Result<Option<Sandbox>, Failure> {
        let id = required(variables, "CNI_CONTAINERID")?;
        if self.command != Command::Delete {
            required(variables, "CNI_NETNS")?;
        }
        let arguments = variables("CNI_ARGS").unwrap_or_default();
        let argument = |key: &str| {
            let mut pairs = arguments.split(';').filter_map(|pair| pair.split_once('='));
            pairs.find(|(name, value)| *name == key && !value.is_empty()).map(|(_, value)| value.to_owned())
        };
        let assigned = self.config["prevResult"]["ips"].as_array().into_iter().flatten();
        let addresses = assigned.filter_map(|it| it["address"].as_str()?.split('/').next()?.parse().ok()).collect();
        let pod = argument("K8S_POD_NAMESPACE").zip(argument("K8S_POD_NAME"));
        Ok(pod.map(|(namespace, name)| Sandbox { namespace, name, uid: argument("K8S_POD_UID"), id, addresses }))
    }

    pub(super) fn previous_result(&self) -> Result<Value, Failure> {
        let Some(mut result) = self.config["prevResult"].as_object().cloned() else {
            return Err(Failure(Code::Config, "there is no prevResult: this plugin must follow another".into()));
        };
        result.insert("cniVersion".into(), self.config["cniVersion"].clone());
        Ok(result.into())
    }
}

fn required(variables: Variables<'_>, name: &str) -> Result<String, Failure> {
    variables(name)
        .filter(|value| !value.is_empty())
        .ok_or_else(|| Failure(Code::Variables, format!("{name} is not set")))
}
