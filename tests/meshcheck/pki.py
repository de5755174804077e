"""Certificates and tokens: the mesh's authority, a public one for everything else, and a token issuer."""

import base64
import datetime
import hmac
import json
import time
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from world import HOSTS, OUTSIDE_NAMES, Json

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
Extensions = Sequence[x509.ExtensionType]

PEM = serialization.Encoding.PEM
ISSUER = "https://login.example.org"


def key_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Authority:
    def __init__(self, organization: str) -> None:
        self.key = rsa.generate_private_key(65537, 2048)
        self.name = x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, organization)])
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.pem = self.sign(self.name, self.key, [x509.BasicConstraints(True, None), usage])

    def sign(self, subject: x509.Name, key: PrivateKey, critical: Extensions, other: Extensions = ()) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            self.name, subject, key.public_key(), x509.random_serial_number(),
            now - datetime.timedelta(hours=1), now + datetime.timedelta(days=400),
        )  # fmt: skip
        for extension in [*critical, *other, x509.SubjectKeyIdentifier.from_public_key(key.public_key())]:
            builder = builder.add_extension(extension, extension in critical)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, names: Sequence[str]) -> tuple[bytes, bytes]:
        key = ec.generate_private_key(ec.SECP256R1())
        sans = [x509.UniformResourceIdentifier(n) if "://" in n else x509.DNSName(n) for n in names]
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        return self.sign(x509.Name([]), key, [x509.SubjectAlternativeName(sans)], [usage]), key_pem(key)


class Pki:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        self.mesh, self.public = Authority("cluster.local"), Authority("public")
        root = self.mesh.pem
        ca = {"ca-cert.pem": root, "ca-key.pem": key_pem(self.mesh.key), "root-cert.pem": root, "cert-chain.pem": root}
        self.write("ca", ca)
        for host in (host for host in HOSTS.values() if host.role):
            chain, key = self.mesh.issue([f"spiffe://cluster.local/ns/{host.namespace}/sa/{host.account}"])
            self.write(host.name, {"cert-chain.pem": chain, "key.pem": key, "root-cert.pem": root})
        server = self.public.issue([*OUTSIDE_NAMES, "*.example.com", "api.shop.svc.cluster.local"])
        client = self.public.issue(["client.example.org"])
        self.write("public", {"ca.pem": self.public.pem, "server.pem": b"".join(server), "client.pem": b"".join(client)})
        self.signer = rsa.generate_private_key(65537, 2048)
        modulus = base64url(self.signer.public_key().public_numbers().n.to_bytes(256, "big"))
        self.jwks = json.dumps({"keys": [{"kty": "RSA", "kid": "k1", "alg": "RS256", "e": "AQAB", "n": modulus}]})
        self.secrets: dict[tuple[str, ...], tuple[bytes, bytes]] = {}

    def write(self, name: str, files: dict[str, bytes]) -> None:
        (self.folder / name).mkdir(parents=True)
        for file, data in files.items():
            (self.folder / name / file).write_bytes(data)

    def secret_files(self, spec: Json) -> dict[str, bytes]:
        """A Secret's short form: {names: [...], ca: true}. The same names give the same certificate."""
        names = tuple(spec["names"])
        chain, key = self.secrets.setdefault(names, self.public.issue(names))
        return {"tls.crt": chain, "tls.key": key} | ({"ca.crt": self.public.pem} if spec.get("ca") else {})

    def token(self, claims: Json) -> str:
        """A signed JWT. `exp` counts from now; `forged: true` signs with another key, `secret` with HS256."""
        claims = {"iss": ISSUER, "sub": "user", "exp": 600, **claims}
        claims["exp"] += int(time.time())
        key = self.public.key if claims.pop("forged", False) else self.signer
        secret = claims.pop("secret", None)
        header = {"alg": "HS256"} if secret else {"alg": "RS256", "kid": "k1"}
        signed = ".".join(base64url(json.dumps(part).encode()) for part in [header, claims])
        if secret:
            return f"{signed}.{base64url(hmac.digest(secret.encode(), signed.encode(), 'sha256'))}"
        return f"{signed}.{base64url(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
