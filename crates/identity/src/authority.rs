//! The mesh's certificate authority.

use std::path::Path;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rcgen::{
    CertificateParams, DistinguishedName, ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData,
    SanType,
};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::ClientCertVerifier;

use crate::chain::{self, Certificate};
use crate::material::ROOT_LIFETIME;
use crate::signer::Signer;
use crate::{Error, LoadError, Material, RequestedKey, SpiffeId, check, pem, tls};

/// Certificates start this much earlier, for peers whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub struct Authority {
    signer: Signer,
    certificate: Certificate,
    /// The signing certificate, then any that lead from it to a root.
    chain: Vec<CertificateDer<'static>>,
    /// The chain without roots, in PEM.
    intermediates: Vec<String>,
    expires: SystemTime,
    pub(crate) roots: Arc<RootCertStore>,
    pub(crate) verifier: Arc<dyn ClientCertVerifier>,
    bundle: Vec<Certificate>,
    roots_pem: String,
}

/// A certificate with its chain and its key.
pub struct Issued {
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivateKeyDer<'static>,
}

/// What is wrong, and in which file.
type Fault = (&'static str, Error);

impl Authority {
    /// Reads `ca-cert.pem`, `ca-key.pem`, `root-cert.pem` and `cert-chain.pem`, as in Istio's `cacerts` Secret.
    pub fn load(folder: &Path) -> Result<Self, LoadError> {
        Self::from_material(&Material::read(folder)?, folder)
    }

    /// Errors name a file in `folder`, which is not read.
    pub fn from_material(material: &Material, folder: &Path) -> Result<Self, LoadError> {
        Self::new(material).map_err(|(name, cause)| LoadError::Unusable { path: folder.join(name), cause })
    }

    /// A new root that lives only in memory.
    pub fn self_signed(trust_domain: &str) -> Result<Self, Error> {
        Self::new(&Material::generate(trust_domain)?).map_err(|(_, cause)| cause)
    }

    fn new(material: &Material) -> Result<Self, Fault> {
        let [in_certificate, in_key, in_roots, in_chain] =
            [Material::CERTIFICATE, Material::KEY, Material::ROOTS, Material::CHAIN]
                .map(|name| move |cause: Error| (name, cause));
        let mut above = pem::certificates(material.certificate.as_bytes()).map_err(in_certificate)?;
        let own = above.remove(0);
        chain::check_dates(&own).map_err(in_certificate)?;
        let key = signing_key(&own, &material.key).map_err(in_key)?;
        let signer = Signer::new(&own, key).map_err(in_certificate)?;
        let certificate = Certificate::new(&own).map_err(in_certificate)?;
        let mut trusted = pem::certificates(material.roots.as_bytes()).map_err(in_roots)?;
        let roots = chain::root_store(&trusted).map_err(in_roots)?;
        // A root that signs directly needs no chain, and Istio allows the file to be empty then.
        match pem::certificates(material.chain.as_bytes()) {
            Err(Error::Missing(_)) => {}
            found => above.extend(found.map_err(in_chain)?),
        }
        let chain = chain::above(own, above);
        let intermediates = chain.iter().filter(|der| !trusted.contains(der)).map(|der| {
            chain::check_dates(der)?;
            Certificate::new(der)
        });
        let intermediates = intermediates.collect::<Result<Vec<_>, _>>().map_err(in_chain)?;

        let anchor = signing_root(&signer, &chain, &trusted).map_err(in_certificate)?;
        trusted[..=anchor].rotate_right(1);
        chain::check_dates(&trusted[0]).map_err(in_roots)?;
        let mut bundle = Vec::new();
        for root in &trusted {
            let root = Certificate::new(root).map_err(in_roots)?;
            if !bundle.contains(&root) {
                bundle.push(root);
            }
        }
        let path = intermediates.iter().chain(&bundle[..1]);
        Ok(Self {
            signer,
            expires: path.map(|each| each.expires).fold(certificate.expires, SystemTime::min),
            certificate,
            chain,
            intermediates: intermediates.into_iter().map(|each| each.pem).collect(),
            verifier: tls::client_verifier(roots.clone()).map_err(in_roots)?,
            roots,
            roots_pem: bundle.iter().map(|root| root.pem.as_str()).collect(),
            bundle,
        })
    }

    /// The roots that members of the mesh trust.
    pub fn roots_pem(&self) -> &[u8] {
        self.roots_pem.as_bytes()
    }

    /// The same roots one by one, starting with the one that this authority's certificates lead to.
    pub fn trust_bundle(&self) -> &[Certificate] {
        &self.bundle
    }

    /// The certificate that signs.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// When the first certificate between here and the root expires. Nothing that is issued lasts longer.
    pub fn expires(&self) -> SystemTime {
        self.expires
    }

    /// The identity that a client's chain proves at this moment. The client must have shown that it has the key.
    pub fn identify(&self, chain: &[CertificateDer<'_>]) -> Option<SpiffeId> {
        let (leaf, intermediates) = chain.split_first()?;
        self.verifier.verify_client_cert(leaf, intermediates, UnixTime::now()).ok()?;
        SpiffeId::from_certificate(leaf)
    }

    /// A certificate for a workload, with a new key.
    pub fn issue(&self, id: &SpiffeId, lifetime: Duration) -> Result<Issued, Error> {
        self.issue_to(uri_name(id)?, SystemTime::now(), lifetime)
    }

    /// A certificate for a workload's own key, in PEM: the leaf, any intermediates, then all roots as one element.
    pub fn certify(&self, id: &SpiffeId, key: &RequestedKey, lifetime: Duration) -> Result<Vec<String>, Error> {
        let leaf = self.sign(uri_name(id)?, key, SystemTime::now(), lifetime)?;
        let above = self.intermediates.iter().chain([&self.roots_pem]).cloned();
        Ok(std::iter::once(pem::encode_certificate(&leaf)).chain(above).collect())
    }

    pub(crate) fn issue_to(&self, names: Vec<SanType>, now: SystemTime, lifetime: Duration) -> Result<Issued, Error> {
        let key = new_key()?;
        let leaf = self.sign(names, &key, now, lifetime)?;
        Ok(Issued { chain: std::iter::once(leaf).chain(self.chain.iter().cloned()).collect(), key: key.into() })
    }

    fn sign(
        &self,
        names: Vec<SanType>,
        key: &impl PublicKeyData,
        now: SystemTime,
        lifetime: Duration,
    ) -> Result<CertificateDer<'static>, Error> {
        let left = self.expires.duration_since(now).map_err(|_| Error::Issue("the authority has expired".into()))?;
        sign_leaf(&self.signer, names, key, params(now, lifetime.min(left))?)
    }
}

fn uri_name(id: &SpiffeId) -> Result<Vec<SanType>, Error> {
    Ok(vec![SanType::URI(id.to_string().try_into()?)])
}

fn sign_leaf(
    signer: &Signer,
    names: Vec<SanType>,
    key: &impl PublicKeyData,
    mut params: CertificateParams,
) -> Result<CertificateDer<'static>, Error> {
    params.subject_alt_names = names;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    if key.algorithm() == &rcgen::PKCS_RSA_SHA256 {
        params.key_usages.push(KeyUsagePurpose::KeyEncipherment);
    }
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    signer.sign(params, key)
}

/// Finds the root under which a trial certificate verifies. An unrelated signer shows here, not in every handshake.
fn signing_root(
    signer: &Signer,
    chain: &[CertificateDer<'static>],
    roots: &[CertificateDer<'static>],
) -> Result<usize, Error> {
    let names = vec![SanType::DnsName("trial".try_into()?)];
    let trial = sign_leaf(signer, names, &new_key()?, params(SystemTime::now(), CLOCK_SKEW)?)?;
    let verify = |roots| {
        let outcome =
            tls::client_verifier(chain::root_store(roots)?)?.verify_client_cert(&trial, chain, UnixTime::now());
        outcome.map_err(|error| Error::Untrusted(error.to_string()))
    };
    verify(roots)?;
    // A root that was renewed with the same key may be listed beside its expired self.
    let leading = (0..roots.len()).filter(|index| verify(slice::from_ref(&roots[*index])).is_ok());
    Ok(leading.min_by_key(|index| chain::check_dates(&roots[*index]).is_err()).unwrap_or_default())
}

/// Envoy by default offers no larger curve than P-256, and refuses a peer whose key is on one.
pub(crate) fn new_key() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

pub(crate) fn params(now: SystemTime, lifetime: Duration) -> Result<CertificateParams, Error> {
    // By default the serial number follows from the key, which a workload may have certified many times.
    let mut serial = [0; 16];
    aws_lc_rs::rand::fill(&mut serial).map_err(|_| Error::Issue("there are no random numbers".into()))?;
    let mut params = CertificateParams::default();
    params.serial_number = Some(serial.to_vec().into());
    params.distinguished_name = DistinguishedName::new();
    params.not_before = (now - CLOCK_SKEW).into();
    params.not_after = (now + lifetime.min(ROOT_LIFETIME)).into();
    Ok(params)
}

/// The certificate's key, among all in the text. With two there, a new signer takes over by a change to one file.
fn signing_key(certificate: &CertificateDer<'_>, keys_pem: &str) -> Result<KeyPair, Error> {
    let keys: Vec<PrivateKeyDer> = pem::sections(keys_pem.as_bytes(), pem::PRIVATE_KEY)?;
    let key = keys.iter().find(|key| check::check_key(certificate, key).is_ok()).unwrap_or(&keys[0]);
    check::check_key(certificate, key)?;
    KeyPair::try_from(key).map_err(|_| Error::UnsupportedKey)
}
