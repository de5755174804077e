//! Loading authorities and checking Secrets, with keys in every form that OpenSSL writes.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;
use std::time::Duration;

use lateen_identity::{Authority, CsrError, Error, RequestedKey, SpiffeId, check_crl, check_key_pair, check_roots};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

const PKCS1: &str = "genrsa -traditional 2048";
const SEC1: &str = "ecparam -name prime256v1 -genkey";
const PKCS8: &str = "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384";

struct Folder(tempfile::TempDir);

impl Folder {
    /// `ca-cert.pem` is an intermediate under `root-cert.pem`, with a key made by the given OpenSSL command.
    fn new(make_key: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.shell(&format!(
            "openssl {SEC1} > root-key.pem; openssl req -x509 -key root-key.pem -subj /O=root > root-cert.pem
             openssl {make_key} > ca-key.pem"
        ));
        folder.certify("-subj /DC=example/DC=corp/CN=signer");
        folder
    }

    fn certify(&self, flags: &str) {
        self.shell(&format!(
            "openssl req -x509 -key ca-key.pem -CA root-cert.pem -CAkey root-key.pem {flags} > ca-cert.pem
             cat ca-cert.pem root-cert.pem > cert-chain.pem"
        ));
    }

    fn shell(&self, script: &str) {
        self.shell_output(script);
    }

    fn shell_output(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn check(&self) -> Result<(), Error> {
        check_key_pair(&self.read("cert-chain.pem"), &self.read("ca-key.pem"))
    }

    fn load_error(&self) -> String {
        let error = Authority::load(self.0.path()).err().unwrap().to_string();
        error.replace(&format!("{}/", self.0.path().display()), "")
    }
}

#[test]
fn an_intermediate_issues_with_a_key_in_any_form() {
    let id: SpiffeId = "spiffe://mesh/ns/shop/sa/web".parse().unwrap();
    for folder in [PKCS1, SEC1, PKCS8].map(Folder::new) {
        assert_eq!(folder.check(), Ok(()));
        let issued = Authority::load(folder.0.path()).unwrap().issue(&id, Duration::from_secs(60)).unwrap();
        assert_eq!((issued.chain.len(), SpiffeId::from_certificate(&issued.chain[0])), (3, Some(id.clone())));
    }
}

#[test]
fn errors_name_the_file_at_fault() {
    let folder = Folder::new(SEC1);
    folder.certify("-subj /O=leaf -addext basicConstraints=CA:FALSE");
    assert!(folder.load_error().starts_with("cannot use ca-cert.pem: the certificate is not a CA's"));
    folder.certify("-subj /O=mesh");
    folder.shell("openssl req -x509 -key ca-key.pem -subj /O=other > root-cert.pem");
    assert!(folder.load_error().starts_with("cannot use ca-cert.pem: the certificate does not lead to a root"));
    folder.shell("cp root-key.pem ca-key.pem");
    assert_eq!(folder.load_error(), "cannot use ca-key.pem: the private key does not belong to the certificate");
    folder.shell("rm root-cert.pem");
    assert!(folder.load_error().starts_with("cannot read root-cert.pem"));
}

#[test]
fn keys_that_envoy_refuses_are_refused() {
    for make_key in ["genrsa 1024", "genpkey -algorithm ed25519", "ecparam -name secp224r1 -genkey"] {
        assert_eq!(Folder::new(make_key).check(), Err(Error::UnsupportedKey), "{make_key}");
    }
}

#[test]
fn roots_and_revocation_lists_must_parse() {
    let folder = Folder::new(SEC1);
    folder.shell(
        r"printf '[ca]\ndefault_ca=a\n[a]\ndatabase=index\ndefault_md=sha256\n' > config; touch index
          openssl ca -gencrl -config config -cert ca-cert.pem -keyfile ca-key.pem -crldays 1 > crl.pem",
    );
    let (roots, crl) = (folder.read("root-cert.pem"), folder.read("crl.pem"));
    let junk = |label| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n").into_bytes();
    assert_eq!((check_roots(&roots), check_crl(&crl)), (Ok(()), Ok(())));
    assert_eq!(check_roots(&crl), Err(Error::Missing("certificate")));
    assert_eq!(check_roots(&roots[..200]), Err(Error::Pem));
    assert_eq!(
        check_roots(&[roots, junk("CERTIFICATE")].concat()),
        Err(Error::Malformed { what: "certificate", number: 2 })
    );
    assert_eq!(check_crl(&junk("X509 CRL")), Err(Error::Malformed { what: "revocation list", number: 1 }));
}

#[test]
fn issued_keys_are_on_the_curve_that_envoy_offers() {
    let id = "spiffe://mesh/ns/shop/sa/web".parse().unwrap();
    let issued = Authority::self_signed("mesh").unwrap().issue(&id, Duration::from_secs(60)).unwrap();
    assert_eq!(rcgen::KeyPair::try_from(&issued.key).unwrap().algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
}

#[test]
fn an_expired_certificate_is_named() {
    let folder = Folder::new(SEC1);
    let expired = |key_file| {
        let key = folder.shell_output(&format!("openssl pkey -in {key_file}"));
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name = rcgen::DistinguishedName::new();
        params.distinguished_name.push(rcgen::DnType::OrganizationName, "root");
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        params.self_signed(&rcgen::KeyPair::from_pem(&key).unwrap()).unwrap().pem()
    };
    folder.shell(": > cert-chain.pem");
    for (file, key_file) in [("root-cert.pem", "root-key.pem"), ("ca-cert.pem", "ca-key.pem")] {
        fs::write(folder.0.path().join(file), expired(key_file)).unwrap();
        let error = folder.load_error();
        assert!(error.starts_with(&format!("cannot use {file}: a certificate in it expired on Jan")), "{error}");
    }
}

#[test]
fn a_request_needs_a_strong_key_and_its_signature() {
    let folder = Folder::new(PKCS1);
    folder.certify("-subj /O=mesh -days 2");
    let request =
        |make_key| folder.shell_output(&format!("openssl {make_key} > key; openssl req -new -key key -subj /O=a"));
    let (authority, id) = (Authority::load(folder.0.path()).unwrap(), "spiffe://mesh/ns/shop/sa/web".parse().unwrap());
    for make_key in [PKCS1, SEC1, PKCS8] {
        let key = RequestedKey::from_csr(&request(make_key)).unwrap();
        let chain = authority.certify(&id, &key, Duration::MAX).unwrap();
        assert_eq!(
            chain[1..],
            [folder.read("ca-cert.pem"), folder.read("root-cert.pem")].map(|pem| String::from_utf8(pem).unwrap())
        );
        assert_eq!(check_key_pair(chain[0].as_bytes(), &folder.read("key")), Ok(()));
        fs::write(folder.0.path().join("leaf"), &chain[0]).unwrap();
        folder.shell("openssl verify -purpose sslclient -CAfile root-cert.pem -untrusted ca-cert.pem leaf");
        let [leaf, signer] = ["leaf", "ca-cert.pem"]
            .map(|file| folder.shell_output(&format!("openssl x509 -noout -enddate -in {file}")));
        assert_eq!(leaf, signer);
    }
    for make_key in ["genrsa 2040", "genpkey -algorithm ed25519", "ecparam -name secp256k1 -genkey"] {
        assert_eq!(RequestedKey::from_csr(&request(make_key)).err(), Some(CsrError::UnsupportedKey), "{make_key}");
    }
    let altered = "openssl req -new -key ca-key.pem -subj /O=before -outform der | LC_ALL=C sed s/before/after_/ | openssl req -inform der";
    assert_eq!(RequestedKey::from_csr(&folder.shell_output(altered)).err(), Some(CsrError::BadSignature));
    assert_eq!(RequestedKey::from_csr("hello").err(), Some(CsrError::Malformed));
}

#[test]
fn only_one_whole_uri_on_a_client_certificate_is_an_identity() {
    let folder = Folder::new(SEC1);
    let authority = Authority::load(folder.0.path()).unwrap();
    let identify = |names: &str, usage: &str, ca: &str| {
        let leaf = folder.shell_output(&format!(
            "openssl req -x509 -key root-key.pem -subj /O=a -CA ca-cert.pem -CAkey ca-key.pem \
             -addext basicConstraints=CA:{ca} -addext extendedKeyUsage={usage} -addext subjectAltName={names}"
        ));
        let chain = [leaf.into_bytes(), folder.read("ca-cert.pem")].concat();
        authority.identify(&CertificateDer::pem_slice_iter(&chain).map(Result::unwrap).collect::<Vec<_>>()).is_some()
    };
    let id = "spiffe://mesh/ns/shop/sa/web";
    assert!(identify(&format!("URI:{id}"), "clientAuth", "FALSE"));
    assert!(!identify(&format!("URI:{id}"), "serverAuth", "FALSE"));
    assert!(!identify(&format!("URI:{id}"), "clientAuth", "TRUE"));
    assert!(!identify(&format!("DNS:{id}"), "clientAuth", "FALSE"));
    assert!(!identify(&format!("URI:{id},URI:{id}2"), "clientAuth", "FALSE"));
}
