//! `lateen capture`, with the flags and environment of `istio-iptables`.

use std::fs;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::FalseyValueParser;
use lateen_handoff::capture::NOT_CAPTURED;
use lateen_node::ResolvConf;
use lateen_node::capture::{self, Dns, Interface, List, Mode, Namespace, Options, PortRange, Range, Selection};

#[derive(clap::Args)]
#[command(rename_all_env = "SCREAMING_SNAKE_CASE")]
pub(crate) struct Args {
    /// The proxy's port for outbound connections
    #[arg(short = 'p', long, default_value_t = 15001)]
    envoy_port: u16,
    /// The proxy's port for inbound connections
    #[arg(short = 'z', long, env, default_value_t = 15006)]
    inbound_capture_port: u16,
    /// The proxy's HBONE port, which is never redirected
    #[arg(short = 'e', long, env, default_value_t = 15008)]
    inbound_tunnel_port: u16,
    /// The users that the proxy runs as [default: ENVOY_USER's id, or 1337]
    #[arg(short = 'u', long, env, default_value = "")]
    proxy_uid: List<String>,
    /// The groups that the proxy runs as [default: the users' ids]
    #[arg(short = 'g', long, env, default_value = "")]
    proxy_gid: List<String>,
    /// Sockets with this mark are the proxy's too
    #[arg(long, env)]
    proxy_mark: Option<u32>,
    #[arg(long, env, default_value = "istio-proxy", hide = true)]
    envoy_user: String,
    /// REDIRECT or TPROXY
    #[arg(short = 'm', long, env, default_value = "REDIRECT")]
    istio_inbound_interception_mode: Mode,
    /// The inbound ports to capture, or `*`
    #[arg(short = 'b', long, env, default_value = "")]
    istio_inbound_ports: Selection<PortRange>,
    /// Exceptions to `-b '*'`
    #[arg(short = 'd', long, env, default_value = "")]
    istio_local_exclude_ports: List<PortRange>,
    /// The destination ranges to capture, or `*`
    #[arg(short = 'i', long, env, default_value = "")]
    istio_service_cidr: Selection<Range>,
    /// Destination ranges not to capture
    #[arg(short = 'x', long, env, default_value = "")]
    istio_service_exclude_cidr: List<Range>,
    /// Destination ports to capture even outside the ranges
    #[arg(short = 'q', long, env, default_value = "")]
    istio_outbound_ports: List<PortRange>,
    /// Destination ports not to capture
    #[arg(short = 'o', long, env, default_value = "")]
    istio_local_outbound_ports_exclude: List<PortRange>,
    /// The groups whose outbound connections are captured, or `*`
    #[arg(long, env, default_value = "*")]
    istio_outbound_owner_groups: Selection<String>,
    /// Exceptions, when all groups are captured
    #[arg(long, env, default_value = "")]
    istio_outbound_owner_groups_exclude: List<String>,
    /// Interfaces on which nothing is captured
    #[arg(short = 'c', long, env, default_value = "")]
    istio_exclude_interfaces: List<Interface>,
    /// Interfaces whose incoming traffic counts as outbound
    #[arg(short = 'k', long, env, default_value = "")]
    kube_virt_interfaces: List<Interface>,
    /// The IPv4 range that stays within the pod
    #[arg(long, env, default_value = "127.0.0.1/32")]
    istio_outbound_ipv4_loopback_cidr: ipnet::Ipv4Net,
    /// The packet mark for TPROXY
    #[arg(short = 't', long, env, default_value_t = 1337)]
    istio_inbound_tproxy_mark: u32,
    /// The routing table for TPROXY
    #[arg(short = 'r', long, env, default_value_t = 133)]
    istio_inbound_tproxy_route_table: u32,
    /// Send queries for the pod's name servers to the agent [also ISTIO_META_DNS_CAPTURE]
    #[arg(long, env, value_parser = FalseyValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    redirect_dns: bool,
    /// With --redirect-dns, take queries for any name server
    #[arg(long, env, value_parser = FalseyValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    capture_all_dns: bool,
    /// The agent's DNS port
    #[arg(long, default_value_t = 15053)]
    dns_port: u16,
    /// Where the pod's name servers are listed
    #[arg(long, default_value = "/etc/resolv.conf")]
    resolv_conf: PathBuf,
    /// Drop packets that connection tracking finds invalid [also INVALID_DROP]
    #[arg(long, env, value_parser = FalseyValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    drop_invalid: bool,
    /// Capture IPv6 even if the pod has an IPv4 address [also ISTIO_DUAL_STACK]
    #[arg(long, env, value_parser = FalseyValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    dual_stack: bool,
    /// Act on the network namespace at this path
    #[arg(long, env)]
    network_namespace: Option<PathBuf>,
    /// Remove the rules
    #[arg(long, env, visible_alias = "remove", value_parser = FalseyValueParser::new())]
    cleanup_only: bool,
    /// Print the rules, and change nothing
    #[arg(short = 'n', long, env, value_parser = FalseyValueParser::new())]
    dry_run: bool,
    /// Change nothing, and exit with 126 unless the CNI plugin has installed the rules; run it as the proxy's user
    #[arg(long, requires = "instance_ip")]
    run_validation: bool,
    /// The pod's address, for --run-validation
    #[arg(long, env)]
    instance_ip: Option<IpAddr>,
    #[arg(long, requires = "run_validation", hide = true)]
    skip_rule_apply: bool,
    /// Istio's switches for what always holds here, and for its logs.
    #[arg(long, aliases = ["force-apply", "native-nftables", "log_output_level", "log_as_json"], hide = true)]
    #[arg(num_args = 0..=1, require_equals = true)]
    reconcile: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    if let Some(pod) = args.instance_ip.filter(|_| args.run_validation) {
        return validate(pod, args.inbound_capture_port);
    }
    let namespace = Namespace(args.network_namespace.clone());
    let (dry_run, remove) = (args.dry_run, args.cleanup_only);
    let options = options(args, &namespace)?;
    match (dry_run, remove) {
        (true, true) => io::stdout().write_all(capture::removal().as_bytes())?,
        (true, false) => io::stdout().write_all(capture::ruleset(&options).as_bytes())?,
        (false, true) => namespace.remove(&options)?,
        (false, false) => namespace.install(&options)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The rules send what the proxy's user addresses to its own pod to the inbound port, and seeing that needs no privilege.
fn validate(pod: IpAddr, inbound_port: u16) -> Result<ExitCode> {
    const IDLE_PORT: u16 = 15002;
    let loopback = if pod.is_ipv4() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() };
    let _listener = TcpListener::bind((loopback, inbound_port)).context("cannot listen on the inbound port")?;
    if TcpStream::connect_timeout(&(pod, IDLE_PORT).into(), Duration::from_secs(5)).is_ok() {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("error: this pod's traffic is not captured: it started while its node had no CNI plugin of lateen");
    Ok(NOT_CAPTURED.into())
}

fn options(args: Args, namespace: &Namespace) -> Result<Options> {
    let users = |names: &[String]| account_ids(names, "/etc/passwd");
    let groups = |names: &[String]| account_ids(names, "/etc/group");
    let proxy_users = match &args.proxy_uid.0[..] {
        [] => users(&[args.envoy_user]).unwrap_or(Options::default().proxy_users),
        names => users(names)?,
    };
    let dns = if !args.redirect_dns && !is_set("ISTIO_META_DNS_CAPTURE") {
        None
    } else if args.capture_all_dns {
        Some(Selection::All)
    } else {
        let text = fs::read_to_string(&args.resolv_conf);
        let text = text.with_context(|| format!("cannot read {}", args.resolv_conf.display()))?;
        Some(Selection::Only(ResolvConf::parse(&text).servers))
    };
    Ok(Options {
        mode: args.istio_inbound_interception_mode,
        ipv6: namespace.uses_ipv6(args.dual_stack || is_set("ISTIO_DUAL_STACK"))?,
        outbound_port: args.envoy_port,
        inbound_port: args.inbound_capture_port,
        tunnel_port: args.inbound_tunnel_port,
        proxy_groups: if args.proxy_gid.0.is_empty() { proxy_users.clone() } else { groups(&args.proxy_gid.0)? },
        proxy_users,
        proxy_mark: args.proxy_mark,
        inbound_ports: args.istio_inbound_ports,
        excluded_inbound_ports: args.istio_local_exclude_ports.0,
        outbound_ranges: args.istio_service_cidr,
        excluded_outbound_ranges: args.istio_service_exclude_cidr.0,
        outbound_ports: args.istio_outbound_ports.0,
        excluded_outbound_ports: args.istio_local_outbound_ports_exclude.0,
        owner_groups: match &args.istio_outbound_owner_groups {
            Selection::All => Selection::All,
            Selection::Only(names) => Selection::Only(groups(names)?),
        },
        excluded_owner_groups: groups(&args.istio_outbound_owner_groups_exclude.0)?,
        excluded_interfaces: args.istio_exclude_interfaces.0,
        virtual_interfaces: args.kube_virt_interfaces.0,
        loopback: args.istio_outbound_ipv4_loopback_cidr,
        dns: dns.map(|servers| Dns { servers, agent_port: args.dns_port }),
        drop_invalid: args.drop_invalid || is_set("INVALID_DROP"),
        tproxy_mark: args.istio_inbound_tproxy_mark,
        tproxy_table: args.istio_inbound_tproxy_route_table,
    })
}

fn account_ids(names: &[String], database: &str) -> Result<Vec<u32>> {
    // An image may have no such file, and numbers need none.
    let database = fs::read_to_string(database).unwrap_or_default();
    Ok(names.iter().map(|name| capture::account_id(name, &database)).collect::<Result<_, _>>()?)
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| lateen_node::parse_switch(&value) == Some(true))
}
