//! A sidecar's capture, from its pod's `istio-validation`. Whoever wrote the pod chose those arguments, so only the ones
//! that describe rules are read.

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Container;
use lateen_node::capture::{Dns, List, Options, Selection};
use lateen_node::parse_switch;

use super::networks::Network;

const DNS_PORT: u16 = 15053;

pub(super) fn capture(container: &Container, network: &Network) -> Result<()> {
    let (mut options, dual_stack) = read(container).with_context(|| format!("cannot use `{}`", container.name))?;
    options.ipv6 = network.rules().uses_ipv6(dual_stack)?;
    Ok(network.rules().install(&options)?)
}

/// Also whether the pod is dual stack.
fn read(container: &Container) -> Result<(Options, bool)> {
    let (mut options, mut groups) = (Options::default(), None);
    let mut words = container.args.iter().flatten();
    while let Some(word) = words.next() {
        // The command, and the switches of validation and logging.
        if !word.starts_with('-') || word.starts_with("--") {
            continue;
        }
        let (flag, value) = word.split_once('=').unwrap_or_else(|| (word, words.next().map_or("", String::as_str)));
        set(&mut options, &mut groups, flag, value).with_context(|| format!("the argument {flag:?} is wrong"))?;
    }
    options.proxy_groups = groups.unwrap_or_else(|| options.proxy_users.clone());

    let variable = |name: &str| container.env.iter().flatten().rfind(|it| it.name == name)?.value.as_deref();
    let is_on = |name| variable(name).and_then(parse_switch) == Some(true);
    if let Some(groups) = variable("ISTIO_OUTBOUND_OWNER_GROUPS") {
        options.owner_groups = groups.parse().context("ISTIO_OUTBOUND_OWNER_GROUPS needs numbers")?;
    }
    if let Some(groups) = variable("ISTIO_OUTBOUND_OWNER_GROUPS_EXCLUDE") {
        List(options.excluded_owner_groups) =
            groups.parse().context("ISTIO_OUTBOUND_OWNER_GROUPS_EXCLUDE needs numbers")?;
    }
    if let Some(range) = variable("ISTIO_OUTBOUND_IPV4_LOOPBACK_CIDR") {
        options.loopback = range.parse().context("ISTIO_OUTBOUND_IPV4_LOOPBACK_CIDR needs a range")?;
    }
    // The pod's resolv.conf is not written yet.
    options.dns = is_on("ISTIO_META_DNS_CAPTURE").then_some(Dns { servers: Selection::All, agent_port: DNS_PORT });
    options.drop_invalid = is_on("INVALID_DROP");
    Ok((options, is_on("ISTIO_DUAL_STACK")))
}

fn set(options: &mut Options, groups: &mut Option<Vec<u32>>, flag: &str, value: &str) -> Result<()> {
    match flag {
        "-p" => options.outbound_port = value.parse()?,
        "-z" => options.inbound_port = value.parse()?,
        "-u" => List(options.proxy_users) = value.parse()?,
        "-g" => *groups = Some(value.parse::<List<_>>()?.0),
        "-m" => options.mode = value.parse()?,
        "-i" => options.outbound_ranges = value.parse()?,
        "-x" => List(options.excluded_outbound_ranges) = value.parse()?,
        "-b" => options.inbound_ports = value.parse()?,
        "-d" => List(options.excluded_inbound_ports) = value.parse()?,
        "-q" => List(options.outbound_ports) = value.parse()?,
        "-o" => List(options.excluded_outbound_ports) = value.parse()?,
        "-k" => List(options.virtual_interfaces) = value.parse()?,
        "-c" => List(options.excluded_interfaces) = value.parse()?,
        _ => bail!("there is no such flag"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(arguments: &str) -> Result<String> {
        let container =
            Container { args: Some(arguments.split(' ').map(Into::into).collect()), ..Container::default() };
        Ok(lateen_node::capture::ruleset(&read(&container)?.0))
    }

    #[test]
    fn both_injectors_arguments_are_read_and_no_others() {
        let ours = rules("capture -u=7 -g=7 -i=* -b=* -d=15020,80 --run-validation").unwrap();
        assert!(ours.contains("meta skgid { 7 }") && ours.contains("tcp dport { 15020, 80 } return"), "{ours}");
        let istios = "istio-iptables -u 7 -i * -x  -b * -d 15020,80 --log_output_level=default:info --run-validation";
        assert_eq!(rules(istios).unwrap(), ours);
        for arguments in ["-n", "-u=root", "-p", "-c=a;b", "-m=NONE"] {
            assert!(rules(arguments).is_err(), "{arguments}");
        }
    }
}
