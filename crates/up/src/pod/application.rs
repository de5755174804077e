//! Starting a pod's application.

use std::process::Command;

use anyhow::Result;
use tokio::runtime::Handle;

use super::Instance;
use super::process::{Started, spawn};
use crate::PARTS;
use crate::plan::{Application, Name, Variable};
use crate::system::Sandbox;

/// They would send a pod's requests for its neighbours to the host's web proxy.
const WEB_PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];

/// Makes the user's environment that of a process in the pod.
pub(crate) fn describe_to(command: &mut Command, Name { namespace, name }: &Name) {
    for variable in WEB_PROXY_VARIABLES {
        command.env_remove(variable).env_remove(variable.to_uppercase());
    }
    command.env("HOSTNAME", name.as_str()).env("POD_NAME", name.as_str()).env("POD_NAMESPACE", namespace.as_str());
}

pub(super) fn start(pod: &Instance, application: &Application, sandbox: &Sandbox) -> Result<Started> {
    let mut command;
    if let Some(script) = &application.command {
        command = Command::new("/bin/sh");
        command.args(["-c", "--", script]);
    } else {
        command = Command::new(&pod.machine.tools.lateen);
        command.args([PARTS, "demo"]).args(application.ports.iter().map(u16::to_string));
    }
    describe_to(&mut command, &pod.name);
    command.current_dir(&pod.machine.folder).envs(application.ports.first().map(|port| ("PORT", port.to_string())));
    for (name, value) in &application.environment {
        match value {
            Variable::Text(text) => command.env(name.as_str(), text.as_str()),
            Variable::PodAddress => command.env(name.as_str(), pod.address.to_string()),
        };
    }
    let runtime = Handle::current();
    sandbox.within(|| {
        pod.machine.privileges.withhold()?;
        spawn(command, &runtime)
    })
}
