//! Loading authorities and checking Secrets, with keys in every form that OpenSSL writes.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;
use std::time::Duration;

use lateen_identity::{Authority, Error, SpiffeId, check_crl, check_key_pair, check_roots};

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
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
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
