//! The router's rules. They do kube-proxy's work, for traffic that no sidecar takes.

use lateen_api::kube::Transport;

use super::Member;
use super::relay::OUTBOUND_PORT;
use crate::plan::{POD_RANGE, Plan, ROUTER, SERVICE_RANGE, selects, target_port};

/// A cloud's metadata service, with the host's credentials, is among these.
const LINK_LOCAL: &str = "169.254.0.0/16";

/// For `nft`. It replaces the previous rules in one step.
pub(super) fn ruleset(plan: &Plan, members: &[Member<'_>]) -> String {
    let services = service_rules(plan, members).join("\n");
    // A pod would not take a packet from its own address, which is what it gets when its Service chooses it.
    let hairpins = members
        .iter()
        .map(|Member { address, .. }| format!("ip saddr {address} ip daddr {address} snat to {ROUTER}\n"));
    let hairpins: String = hairpins.collect();
    format!(
        "flush ruleset
table ip router {{
chain destinations {{
{services}
ip daddr {{ {POD_RANGE}, {SERVICE_RANGE}, {LINK_LOCAL}, 127.0.0.0/8 }} return
meta l4proto tcp dnat to {ROUTER}:{OUTBOUND_PORT}
}}
chain prerouting {{ type nat hook prerouting priority -100; jump destinations; }}
chain output {{ type nat hook output priority -100; jump destinations; }}
chain forward {{ type filter hook forward priority 0; oifname \"lo\" reject; }}
chain postrouting {{ type nat hook postrouting priority 100;
{hairpins}}}
}}
"
    )
}

fn service_rules(plan: &Plan, members: &[Member<'_>]) -> Vec<String> {
    let mut rules = Vec::new();
    for service in plan.services.values() {
        let Some(address) = service.spec.cluster_ips.first() else { continue };
        let ready: Vec<_> = members.iter().filter(|it| it.is_ready && selects(service, &it.pod.meta)).collect();
        for port in &service.spec.ports {
            let protocol = match port.protocol {
                Transport::Tcp => "tcp",
                Transport::Udp => "udp",
                Transport::Sctp => continue,
            };
            let target = |member: &&Member<'_>| Some((member.address, target_port(port, &member.pod.spec)?));
            let targets: Vec<_> = ready.iter().filter_map(target).collect();
            // Each rule takes its share of what the earlier ones have left.
            for ((pod, target), left) in targets.iter().zip((1..=targets.len()).rev()) {
                let matching = format!("ip daddr {address} {protocol} dport {}", port.port);
                rules.push(format!("{matching} numgen random mod {left} == 0 dnat to {pod}:{target}"));
            }
        }
    }
    rules
}
