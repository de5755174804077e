//! Which of a listener's chains takes a connection.

use std::net::SocketAddr;

use crate::{Application, Chain, ChainMatch, Inspection, Listener, Text, Transport};

#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    pub destination: SocketAddr,
    pub opening: &'a Opening,
}

/// What a connection's first bytes look like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Opening {
    /// Also for a connection that has not been inspected.
    #[default]
    Other,
    Http10,
    /// HTTP/1.1 or HTTP/2.
    Http,
    Tls {
        /// In lower case.
        server_name: Option<Text>,
        announced: Option<Announced>,
    },
}

/// What a mesh handshake says it carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Announced {
    Http,
    Tcp,
}

impl Opening {
    pub fn server_name(&self) -> Option<&str> {
        match self {
            Self::Tls { server_name, .. } => server_name.as_deref(),
            _ => None,
        }
    }

    fn is(&self, application: Application) -> bool {
        match (self, application) {
            (Self::Http, Application::Http | Application::Http10) | (Self::Http10, Application::Http10) => true,
            (Self::Tls { announced: Some(announced), .. }, _) => match application {
                Application::MeshHttp => *announced == Announced::Http,
                Application::MeshTcp => *announced == Announced::Tcp,
                other => other == Application::Mesh,
            },
            _ => false,
        }
    }
}

/// How closely one field of a match fits: `None` if it does not, and 0 if it asks for nothing.
type Fit = Option<usize>;

fn fit(holds: Option<bool>) -> Fit {
    holds.map_or(Some(0), |holds| holds.then_some(1))
}

impl ChainMatch {
    fn fits(&self, destination: SocketAddr, opening: &Opening) -> [Fit; 5] {
        let blocks = self.addresses.iter().filter(|block| block.contains(&destination.ip()));
        let names = self.server_names.iter().filter_map(|pattern| {
            let name = opening.server_name()?;
            match pattern.as_str().strip_prefix('*') {
                Some(ending) => (name.len() > ending.len() && name.ends_with(ending)).then_some(ending.len()),
                None => (pattern.as_str() == name).then_some(usize::MAX),
            }
        });
        let transport = if matches!(opening, Opening::Tls { .. }) { Transport::Tls } else { Transport::Plain };
        [
            fit(self.port.map(|port| port == destination.port())),
            if self.addresses.is_empty() { Some(0) } else { blocks.map(|it| usize::from(it.prefix_len()) + 1).max() },
            if self.server_names.is_empty() { Some(0) } else { names.max() },
            fit(self.transport.map(|wanted| wanted == transport)),
            fit(self.application.map(|wanted| opening.is(wanted))),
        ]
    }
}

impl Listener {
    /// The chains, with the fallback last.
    pub fn all_chains(&self) -> impl Iterator<Item = &Chain> {
        self.chains.iter().chain(&self.fallback)
    }

    /// What must be read from a connection to `port`.
    pub fn inspection_of(&self, port: u16) -> Inspection {
        self.inspection(self.chains.iter().any(|chain| chain.matches.port == Some(port)).then_some(port))
    }

    /// A position in [`all_chains`](Self::all_chains). A chain that fits one field best is not passed over for
    /// failing a later one: the connection then goes to the fallback.
    pub fn choose(&self, Arrival { destination, opening }: Arrival) -> Option<usize> {
        let inspection = self.inspection_of(destination.port());
        let is_seen = if matches!(opening, Opening::Tls { .. }) { inspection.tls } else { inspection.http };
        let opening = if is_seen { opening } else { &Opening::Other };
        let ranked = self.chains.iter().map(|chain| chain.matches.fits(destination, opening)).zip(0..self.chains.len());
        let best = ranked.max_by_key(|(fits, position)| (*fits, std::cmp::Reverse(*position)));
        let taken = best.filter(|(fits, _)| fits.iter().all(Option::is_some)).map(|(_, position)| position);
        taken.or(self.fallback.as_ref().map(|_| self.chains.len()))
    }
}
