//! Istio's `CreateCertificate`.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lateen_identity::{LiveAuthority, RequestedKey, SpiffeId};
use lateen_proto::istio::{CREATE_CERTIFICATE, IstioCertificateRequest, IstioCertificateResponse};
use lateen_xds::{Code, Outcome, Proof, Status, UnaryMethod};
use prost::Message;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::Args;
use crate::impersonation::{Impersonation, Nodes};
use crate::metrics::Metrics;
use crate::rate::RateLimit;

/// A request for an 8192-bit RSA key has 3 KB.
const MAX_REQUEST_BYTES: usize = 32 * 1024;
/// Some seconds of signing.
const MAX_WAITING: usize = 4096;
const DEFAULT_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Issuing {
    notary: Arc<Notary>,
    impersonation: Impersonation,
    rate: RateLimit,
    waiting: Semaphore,
    /// Half of the cores, so that a rush for certificates leaves the others to xDS.
    signers: Arc<Semaphore>,
}

/// The part that runs off the runtime's threads.
struct Notary {
    authority: LiveAuthority,
    max_lifetime: Duration,
    metrics: Metrics,
}

impl Issuing {
    pub(crate) fn new(args: &Args, authority: LiveAuthority, metrics: Metrics, nodes: Option<Arc<dyn Nodes>>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            notary: Arc::new(Notary { authority, max_lifetime: args.max_cert_lifetime, metrics }),
            impersonation: Impersonation { args: args.clone(), nodes },
            rate: RateLimit::new(args.max_cert_rate),
            waiting: Semaphore::new(MAX_WAITING),
            signers: Arc::new(Semaphore::new(cores.div_ceil(2))),
        }
    }

    async fn issue(&self, caller: Proof, request: Bytes) -> Result<Bytes, Status> {
        let throttled = |reason: String| {
            self.notary.metrics.throttled.inc();
            Status::new(Code::ResourceExhausted, reason)
        };
        let _place = self.waiting.try_acquire().map_err(|_| throttled("too many requests are waiting".into()))?;
        let request = IstioCertificateRequest::decode(request)?;
        // All node proxies have one identity, so the limit is on whom they ask for.
        let caller = self.impersonation.subject(&caller, &request).await?;
        if !self.rate.admit(&caller, Instant::now()) {
            return Err(throttled(format!("{caller} asks for certificates too often")));
        }
        let turn = self.signers.clone().acquire_owned().await.map_err(internal)?;
        let notary = self.notary.clone();
        let signing = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            notary.certify(&caller, &request)
        });
        signing.await.map_err(internal)?
    }
}

impl UnaryMethod for Issuing {
    fn path(&self) -> &'static str {
        CREATE_CERTIFICATE
    }

    fn max_request_bytes(&self) -> usize {
        MAX_REQUEST_BYTES
    }

    fn call(&self, caller: Proof, request: Bytes) -> Outcome<'_, Bytes> {
        Box::pin(self.issue(caller, request))
    }
}

impl Notary {
    fn certify(&self, caller: &SpiffeId, request: &IstioCertificateRequest) -> Result<Bytes, Status> {
        let key = RequestedKey::from_csr(&request.csr).map_err(|error| {
            self.metrics.unreadable.inc();
            Status::new(Code::InvalidArgument, error.to_string())
        })?;
        let asked = u64::try_from(request.validity_duration).ok().filter(|seconds| *seconds > 0);
        let lifetime = asked.map_or(DEFAULT_LIFETIME, Duration::from_secs).min(self.max_lifetime);
        let cert_chain = self.authority.current().certify(caller, &key, lifetime).map_err(|error| {
            tracing::error!(%caller, %error, "cannot sign a certificate");
            self.metrics.failed.inc();
            internal(error)
        })?;
        tracing::debug!(%caller, ?lifetime, "issued a certificate");
        self.metrics.issued.inc();
        Ok(IstioCertificateResponse { cert_chain }.encode_to_vec().into())
    }
}

fn internal(error: impl ToString) -> Status {
    Status::new(Code::Internal, error.to_string())
}
