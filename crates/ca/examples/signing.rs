//! Measures certificates a second on one core, from a signing request's PEM to the encoded response.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use lateen_identity::{Authority, RequestedKey, SpiffeId};
use lateen_proto::istio::IstioCertificateResponse;
use prost::Message;

const RUN: Duration = Duration::from_secs(3);

fn main() -> Result<(), Box<dyn Error>> {
    let authority = Authority::self_signed("cluster.local")?;
    let id: SpiffeId = "spiffe://cluster.local/ns/shop/sa/web".parse()?;
    let presented = authority.issue(&id, Duration::from_secs(3600))?.chain;
    for (name, algorithm) in [("P-256", &rcgen::PKCS_ECDSA_P256_SHA256), ("RSA 2048", &rcgen::PKCS_RSA_SHA256)] {
        let csr =
            rcgen::CertificateParams::default().serialize_request(&rcgen::KeyPair::generate_for(algorithm)?)?.pem()?;
        for (authenticate, note) in [(false, ""), (true, ", also checking the caller's certificate")] {
            let (start, mut issued) = (Instant::now(), 0_u32);
            while start.elapsed() < RUN {
                if authenticate {
                    black_box(authority.identify(&presented)).ok_or("the caller's certificate was refused")?;
                }
                let key = RequestedKey::from_csr(black_box(&csr))?;
                let cert_chain = authority.certify(&id, &key, Duration::from_secs(3600))?;
                black_box(IstioCertificateResponse { cert_chain }.encode_to_vec());
                issued += 1;
            }
            let rate = f64::from(issued) / start.elapsed().as_secs_f64();
            println!("{rate:7.0} certificates a second: P-256 root, {name} requests{note}");
        }
    }
    Ok(())
}
