//! The chained CNI plugin. It passes on the result of the plugin before it, once the pod is protected or needs no protection.

mod call;
mod fallback;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::membership::Scope;
use crate::message::{Reply, Request};
use call::{Call, Code, Command, Failure, Variables};

/// The name of the binary on the node, and so the plugin's `type`.
pub(crate) const NAME: &str = "lateen-cni";
/// Earlier versions of the specification have no chains.
pub(crate) const VERSIONS: [&str; 5] = ["0.3.0", "0.3.1", "0.4.0", "1.0.0", NEWEST];
const NEWEST: &str = "1.1.0";
const MAX_INPUT: u64 = 4 << 20;

/// The plugin's entry in the network's file.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    pub(crate) agent_socket: PathBuf,
    pub(crate) kubeconfig: PathBuf,
    /// A file with a name on each line.
    pub(crate) ambient_namespaces: PathBuf,
    #[serde(flatten)]
    pub(crate) scope: Scope,
}

/// Whether this process was started under the plugin's name.
pub fn is_plugin() -> bool {
    std::env::args_os().next().is_some_and(|program| Path::new(&program).ends_with(NAME))
}

pub fn run_plugin() -> ExitCode {
    let variables = |name: &str| std::env::var(name).ok();
    let mut input = Vec::new();
    // A person who runs it by hand gives no command, and no input either.
    if variables("CNI_COMMAND").is_some() {
        let _ = io::stdin().take(MAX_INPUT).read_to_end(&mut input);
    }
    let (output, status) = match answer(&variables, &input) {
        Ok(result) => (result, ExitCode::SUCCESS),
        Err(error) => (Some(error), ExitCode::FAILURE),
    };
    output.map_or(Ok(()), |output| writeln!(io::stdout(), "{output}")).map_or(ExitCode::FAILURE, |()| status)
}

/// What to print: a result if the command has one, or the specification's error object.
fn answer(variables: Variables<'_>, input: &[u8]) -> Result<Option<Value>, Value> {
    let config = serde_json::from_slice::<Value>(input);
    let given = config.as_ref().ok().and_then(|config| config["cniVersion"].as_str());
    let version = given.filter(|version| VERSIONS.contains(version)).unwrap_or(NEWEST).to_owned();
    let outcome = Command::read(variables).and_then(|command| {
        if command == Command::Version {
            return Ok(Some(json!({"cniVersion": version, "supportedVersions": VERSIONS})));
        }
        let config = config.map_err(|error| Failure(Code::Decoding, format!("the input is not JSON: {error}")))?;
        let call = Call::read(command, config, variables)?;
        let outcome = act(&call, variables);
        if let Err(Failure(Code::Variables | Code::Config, reason)) = &outcome {
            log(&call.settings, reason.clone());
        }
        outcome
    });
    outcome.map_err(|Failure(code, reason)| json!({"cniVersion": version, "code": code as u8, "msg": reason}))
}

fn act(call: &Call, variables: Variables<'_>) -> Result<Option<Value>, Failure> {
    let Call { command, settings, .. } = call;
    // The agent forgets pods by itself. And a bad status would keep every pod from starting, not just the mesh's.
    if matches!(command, Command::Collect | Command::Status) {
        return Ok(None);
    }
    let sandbox = call.sandbox(variables)?.filter(|sandbox| !settings.scope.excludes(&sandbox.namespace));
    let result = if *command == Command::Add { Some(call.previous_result()?) } else { None };
    let Some(sandbox) = sandbox else { return Ok(result) };
    let network = variables("CNI_NETNS").and_then(|path| File::open(path).ok());
    let ask = |request: Request| request.ask(&settings.agent_socket, network.as_ref().map(File::as_fd));
    let doubt = match command {
        Command::Add => match ask(Request::Add(sandbox.clone())) {
            Ok(Reply::Done) => return Ok(result),
            Ok(Reply::Refused(reason)) => return Err(Failure(Code::TryLater, reason)),
            Ok(Reply::Unknown(reason)) => reason,
            Err(error) => format!("{error:#}"),
        },
        Command::Check => {
            let Ok(Reply::Refused(reason)) = ask(Request::Check(sandbox)) else { return Ok(None) };
            return Err(Failure(Code::TryLater, reason));
        }
        _ => {
            // A pod must be able to end without the agent.
            drop(ask(Request::Delete(sandbox)));
            return Ok(None);
        }
    };
    if fallback::is_in_mesh(&sandbox, settings) {
        return Err(Failure(Code::TryLater, format!("{sandbox} belongs to the mesh, and must wait: {doubt}")));
    }
    Ok(result)
}

/// Standard output is the runtime's, and nobody reads standard error.
fn log(settings: &Settings, line: String) {
    drop(Request::Log(line).ask(&settings.agent_socket, None));
}
