//! A gateway's listeners. Of servers that cannot share a port or a server name, the oldest has it.

use std::{collections::BTreeMap, sync::Arc};

use lateen_model::{
    Address, Application, Binding, Chain, Direction, Handler, Host, HttpServer, Routes, ServerTls, Text,
};
use smol_str::{ToSmolStr, format_smolstr};

use super::{
    Carries, Server,
    hosts::{Neighbour, attached, bound, site, table},
    servers_of_proxy,
};
use crate::{
    Cx, Page, Slot, Surface, access,
    pages::paginate,
    proxy::{FamiliesOf, Options, OptionsOf},
    routing::{stream_forward, stream_rules},
    sidecar::{Wanted, imports},
    slots,
    surface::{Draft, RESERVED_PORTS, RouteTable, ip_addresses},
};

pub fn gateway_surface(cx: &Cx, (): &()) -> Arc<Surface> {
    let (options, wildcards) = (cx.ask(OptionsOf), ip_addresses(cx.ask(FamiliesOf).wildcards()));
    let servers = servers_of_proxy(cx);
    let mut places = BTreeMap::<(u16, Option<&Address>), Vec<&Server>>::new();
    for (server, port) in &servers {
        let bind = server.bind.as_ref().filter(|bind| !bind.ip().is_some_and(|ip| ip.is_unspecified()));
        if !RESERVED_PORTS.contains(port) && (*port == 0 || options.can_listen_on(*port)) {
            places.entry((*port, bind)).or_default().push(server);
        }
    }

    let (mut listeners, mut tables) = (Vec::new(), BTreeMap::new());
    for ((port, bind), servers) in places {
        let addresses = bind.map_or(wildcards.clone(), |bind| vec![bind.clone()]);
        let mut place = Place {
            draft: Draft::new(&addresses, port, Binding::Socket, Direction::Outbound, &options),
            suffix: bind.map(|bind| format_smolstr!(".{bind}")).unwrap_or_default(),
            options: &options,
            tables: &mut tables,
        };
        place.fill(cx, servers);
        if !place.draft.is_empty() {
            let mut listener = place.draft.listener;
            // Here every client speaks first, and a handshake that is slow must not be taken for something else.
            listener.sniff_timeout = None;
            listener.proxy_protocol = options.gateway_proxy_protocol;
            access::guard(cx, &mut listener.chains);
            listeners.push(listener);
        }
    }
    Arc::new(Surface::new(cx, listeners.into_iter(), tables.into_values()))
}

/// One address and port.
struct Place<'a> {
    draft: Draft,
    /// Keeps apart the tables of one port on different addresses.
    suffix: Text,
    options: &'a Options,
    tables: &'a mut BTreeMap<Text, RouteTable>,
}

/// Servers that end TLS for the same names in the same way, and so are one to a client.
struct Terminating<'s> {
    servers: Vec<&'s Server>,
    tls: Option<Arc<ServerTls>>,
}

impl Terminating<'_> {
    fn client_auth(&self) -> Option<&lateen_model::ClientAuth> {
        self.tls.as_ref()?.client_auth.as_ref()
    }
}

impl Place<'_> {
    fn fill(&mut self, cx: &Cx, mut servers: Vec<&Server>) {
        let Some(&first) = servers.first() else { return };
        let is_http = |server: &Server| matches!(server.carries, Carries::Http { .. });
        servers.retain(|server| {
            server.is_tls() == first.is_tls() && (first.is_tls() || is_http(server) == is_http(first))
        });
        if first.is_tls() {
            self.fill_tls(cx, &servers);
        } else if is_http(first) {
            let name = format_smolstr!("http.{}{}", self.draft.listener.port, self.suffix);
            let handler = self.http(cx, name, &servers, &servers, &[]);
            self.draft.add(Chain { origin: Some(first.origin.clone()), ..Chain::new("", handler) });
        } else if let Some(chain) = servers.iter().find_map(|server| self.tcp_chain(cx, server)) {
            self.draft.add(chain);
        }
    }

    fn fill_tls(&mut self, cx: &Cx, servers: &[&Server]) {
        let mut groups: Vec<Terminating> = Vec::new();
        for server in servers {
            let tls = server.termination.as_ref().and_then(|termination| termination.for_proxy(cx));
            let is_twin = |group: &&mut Terminating| {
                let other = group.servers[0];
                tls.is_some() && (&group.tls, other.carries, other.names()) == (&tls, server.carries, server.names())
            };
            match groups.iter_mut().find(is_twin) {
                Some(group) => group.servers.push(server),
                None => groups.push(Terminating { servers: vec![server], tls }),
            }
        }
        for group in &groups {
            let server = group.servers[0];
            let chain = match (server.carries, &group.tls) {
                (Carries::Passthrough, _) => {
                    self.add_passthrough(cx, server);
                    continue;
                }
                (Carries::Relay, _) => {
                    self.add_relays(cx, server);
                    continue;
                }
                (_, None) => Some(Chain::new("", Handler::close())),
                (Carries::Tcp, _) => group.servers.iter().find_map(|server| self.tcp_chain(cx, server)),
                (Carries::Http { .. }, _) => {
                    let mut name = format_smolstr!("https.{}.{}{}", server.port, server.table_name, self.suffix);
                    while self.tables.contains_key(&name) {
                        name = format_smolstr!("{name}+");
                    }
                    Some(Chain::new("", self.http(cx, name, &group.servers, servers, &neighbours(group, &groups))))
                }
            };
            let mut chain = chain.unwrap_or(Chain::new("", Handler::close()));
            chain.matches.server_names = server.names();
            self.draft.add(Chain { tls: group.tls.clone(), origin: Some(server.origin.clone()), ..chain });
        }
    }

    fn http(
        &mut self,
        cx: &Cx,
        name: Text,
        servers: &[&Server],
        on_port: &[&Server],
        neighbours: &[Neighbour],
    ) -> Handler {
        self.tables.insert(name.clone(), table(cx, name.clone(), servers, on_port, neighbours, self.options));
        let grpc_web = servers.iter().any(|server| matches!(server.carries, Carries::Http { grpc_web: true, .. }));
        Handler::Http(HttpServer { grpc_web, ..HttpServer::new(Routes::Table(name), self.options.gateway.clone()) })
    }

    /// The chains of a server's TCP or TLS rules, in order.
    fn stream_chains(&self, cx: &Cx, server: &Server, tls: bool) -> Vec<Chain> {
        let site = site(server);
        let mut chains = Vec::new();
        for (set, _) in attached(cx, server).into_iter().filter(|(set, _)| set.has_streams) {
            let (rules, bound) = (cx.get(stream_rules, &set.age.id()), bound(cx, &set));
            for rule in if tls { &rules.tls } else { &rules.tcp }.iter().filter(|rule| rule.when.holds_at(&site)) {
                let mut chain =
                    Chain::new("", stream_forward(cx, &bound.targets, &rule.legs, &site, self.options.idle_timeout));
                chain.matches.server_names = server.admits(set.age.namespace(), &rule.server_names);
                chain.origin = Some(rule.origin.clone());
                chains.extend((!tls || !chain.matches.server_names.is_empty()).then_some(chain));
            }
        }
        chains
    }

    fn tcp_chain(&self, cx: &Cx, server: &Server) -> Option<Chain> {
        self.stream_chains(cx, server, false).into_iter().next()
    }

    fn add_passthrough(&mut self, cx: &Cx, server: &Server) {
        self.stream_chains(cx, server, true).into_iter().for_each(|chain| self.draft.add(chain));
    }

    /// Only the mesh's own handshakes are relayed, and only to the services that the server names.
    fn add_relays(&mut self, cx: &Cx, server: &Server) {
        for slot in relayed(cx, server) {
            let mut chain = Chain::new("", Handler::tcp(slot.id()));
            chain.matches.server_names = vec![Host::new(&slot.id().to_smolstr())];
            chain.matches.application = Some(Application::Mesh);
            self.draft.add(chain);
        }
    }
}

fn neighbours(own: &Terminating, all: &[Terminating]) -> Vec<Neighbour> {
    let others = all.iter().filter(|other| !std::ptr::eq(*other, own) && other.servers[0].carries != Carries::Relay);
    let neighbours = others.flat_map(|other| {
        let unknown = other.tls.is_none() && other.servers[0].termination.is_some();
        let guarded = unknown || other.client_auth().is_some_and(|auth| Some(auth) != own.client_auth());
        other.servers[0].names().into_iter().map(move |name| Neighbour { name, guarded })
    });
    neighbours.collect()
}

fn relayed(cx: &Cx, server: &Server) -> Vec<Slot> {
    let imports = cx.get(imports, &Wanted::everything());
    let exposed = imports.services.values().filter(|service| {
        let host = &service.key.host;
        !service.external
            && !host.is_wildcard()
            && server.admits(&service.key.namespace, std::slice::from_ref(host)).contains(host)
    });
    exposed.flat_map(|service| cx.get(slots, &service.key).to_vec()).map(|slot| Slot { relay: true, ..slot }).collect()
}

/// The upstreams that the proxy's `AUTO_PASSTHROUGH` servers lead to.
pub fn relay_slots(cx: &Cx, (): &()) -> Arc<[Page<Slot>]> {
    let servers = servers_of_proxy(cx);
    let relays = servers.iter().filter(|(server, _)| server.carries == Carries::Relay);
    let slots: std::collections::BTreeSet<_> = relays.flat_map(|(server, _)| relayed(cx, server)).collect();
    paginate(cx, slots.into_iter().map(|slot| (slot.service.namespace.clone(), slot)), Slot::clone).into()
}
