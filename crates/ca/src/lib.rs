//! The control plane's half of identity: the certificate service, who may call it, the keys of token issuers, and
//! root rotation. `docs/certificates.md` describes what an operator sees.

mod args;
mod callers;
mod folder;
mod http;
mod impersonation;
mod issuing;
pub mod jwks;
mod metrics;
mod oidc;
mod rate;
mod reload;
pub mod rotation;
mod status;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};

use lateen_identity::{Authority, LoadError};
use lateen_xds::{Server, Table};
use prometheus_client::registry::Registry;
use rustls::ServerConfig;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use args::{Args, parse_duration};
pub use callers::{ServiceAccount, TokenReviewer};
pub use impersonation::Nodes;
pub use reload::Stored;

use callers::Callers;
use issuing::Issuing;
use metrics::Metrics;
use oidc::Oidc;
use reload::InForce;
use status::Status;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Certificate(#[from] lateen_identity::Error),
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("cannot use the token issuer's keys: {0}")]
    IssuerKeys(#[from] jwks::FetchError),
}

/// What the platform that the CA runs on gives it.
#[derive(Default)]
pub struct Platform {
    /// It also accepts the tokens that one of these does.
    pub reviewers: Vec<Box<dyn TokenReviewer>>,
    /// Its files, unless it is given a folder.
    pub stored: Option<watch::Receiver<Stored>>,
    /// Without it, nobody may ask for another identity.
    pub nodes: Option<Arc<dyn Nodes>>,
}

/// A running certificate authority. Its background work ends when the last clone is dropped.
#[derive(Clone)]
pub struct Ca {
    in_force: Arc<InForce>,
    callers: Arc<Callers>,
    issuing: Arc<Issuing>,
    _background: Arc<JoinSet<()>>,
}

impl Ca {
    /// Loads or creates the authority. Call it within a runtime.
    pub fn start(args: &Args, trust_domain: &str, registry: &mut Registry) -> Result<Self, Error> {
        Self::start_with(args, trust_domain, registry, Platform::default())
    }

    pub fn start_with(
        args: &Args,
        trust_domain: &str,
        registry: &mut Registry,
        Platform { mut reviewers, stored, nodes }: Platform,
    ) -> Result<Self, Error> {
        let mut background = JoinSet::new();
        if let Some(oidc) = Oidc::start(args, &mut background)? {
            reviewers.insert(0, Box::new(oidc));
        }
        let in_force = match (&args.ca_dir, stored) {
            (Some(folder), _) => {
                let material = folder::read_or_create(folder, trust_domain)?;
                let in_force = InForce::new(Authority::from_material(&material, folder)?);
                background.spawn(reload::follow(in_force.clone(), folder.clone(), material));
                in_force
            }
            (None, Some(mut stored)) => {
                let in_force = InForce::new(stored.borrow_and_update().authority()?);
                background.spawn(reload::follow_stored(in_force.clone(), stored));
                in_force
            }
            (None, None) => InForce::new(Authority::self_signed(trust_domain)?),
        };
        let authority = in_force.authority.clone();
        let metrics = Metrics::register(registry, authority.clone());
        let issuing = Arc::new(Issuing::new(args, authority.clone(), metrics.clone(), nodes));
        let callers = Arc::new(Callers {
            args: args.clone(),
            authority,
            trust_domain: RwLock::new(trust_domain.into()),
            reviewers,
            metrics,
        });
        Ok(Self { in_force, callers, issuing, _background: Arc::new(background) })
    }

    /// Makes the server's TLS ports issue certificates, and accept tokens as well as certificates.
    pub fn attach(&self, server: Server) -> Server {
        server.with_authenticator(self.callers.clone()).with_method(self.issuing.clone())
    }

    /// For the TLS port. Its certificate and the roots that it trusts follow the authority.
    pub fn server_config(&self, dns_names: &[&str]) -> Result<Arc<ServerConfig>, Error> {
        Ok(self.in_force.authority.server_config(dns_names)?)
    }

    /// For the webhooks, which the API server calls.
    pub fn webhook_config(&self, dns_names: &[&str]) -> Result<Arc<ServerConfig>, Error> {
        Ok(self.in_force.authority.open_server_config(dns_names)?)
    }

    /// The table of [`lateen_xds::ResourceType::TrustBundle`], for every proxy's view.
    pub fn trust_bundle(&self) -> watch::Receiver<Table> {
        self.in_force.bundle.subscribe()
    }

    /// The roots that members of the mesh trust now.
    pub fn roots_pem(&self) -> Vec<u8> {
        self.in_force.authority.current().roots_pem().into()
    }

    pub fn is_node_account(&self, identity: &lateen_identity::SpiffeId) -> bool {
        self.callers.args.is_node_account(identity)
    }

    /// Changes the trust domain of the identities that tokens prove.
    pub fn set_trust_domain(&self, trust_domain: &str) {
        self.callers.set_trust_domain(trust_domain);
    }

    /// The JSON for `GET /ca/status`. Only with `details` does it name proxies and files.
    pub fn status_json(&self, server: &Server, details: bool) -> String {
        let status = Status::new(&self.in_force, &server.open_streams(), details);
        // It has only strings, numbers and lists, which always serialise.
        serde_json::to_string_pretty(&status).unwrap_or_default()
    }
}
