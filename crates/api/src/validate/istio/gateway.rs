use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_set, names, numbers, tls};
use crate::istio::*;

pub(crate) fn gateway(c: &mut Checker, at: &FieldPath, gateway: &Gateway) {
    c.require_content(!gateway.servers.is_empty(), at, "a Gateway needs at least one server");
    c.each(at, "servers", &gateway.servers, server);
    c.unique(at, "servers", &gateway.servers, "port name", |server| Some(&server.port.name).filter(|n| !n.is_empty()));
}

fn server(c: &mut Checker, at: &FieldPath, server: &Server) {
    c.require(!server.hosts.is_empty(), at, "hosts", "a server needs at least one host");
    c.strings(at, "hosts", &server.hosts, |entry| {
        let (namespace, host) = entry.split_once('/').unwrap_or(("*", entry));
        namespace_part(namespace)?;
        if names::is_ip(host) { Ok(()) } else { host_part(host) }
    });
    let port = at.field("port");
    c.require(!server.port.name.is_empty(), &port, "name", "`name` is required");
    c.field(&port, "protocol", names::protocol(&server.port.protocol));
    c.forbid(&port, "in a Gateway", &[("targetPort", server.port.target_port != 0)]);
    bind(c, at, &server.bind, server.port.number);
    c.optional(at, "tls", &server.tls, server_tls);

    match (Protocol::parse(&server.port.protocol), &server.tls) {
        (Some(protocol), None) => c.require(!protocol.is_tls(), at, "tls", "an HTTPS or TLS server needs `tls`"),
        (Some(protocol), Some(tls)) if protocol.is_tls() => {
            c.warn_if(tls.https_redirect, &at.field("tls"), "httpsRedirect", "this is only for plain HTTP servers");
        }
        (Some(protocol), Some(tls)) => {
            let has_files =
                [&tls.ca_certificates, &tls.private_key, &tls.server_certificate].iter().any(|p| !p.is_empty());
            let only_redirects = protocol.is_http() && passes_through(tls) && !has_files;
            c.require(only_redirects, at, "tls", "to use TLS, the port's protocol must be HTTPS or TLS");
        }
        (None, _) => {}
    }
}

pub(super) fn namespace_part(namespace: &str) -> Verdict {
    if matches!(namespace, "*" | ".") { Ok(()) } else { names::label(namespace) }
}

pub(super) fn host_part(host: &str) -> Verdict {
    names::wildcard_host(host)?;
    names::whole_wildcard(host)?;
    ensure(host == "*" || host.contains('.'), || {
        Flaw::not(host, "a full host name").help(format!("write it like `{host}.NAMESPACE.svc.cluster.local`"))
    })
}

/// A listener is on an IP address and a port, or on a Unix socket and port 0.
pub(super) fn bind(c: &mut Checker, at: &FieldPath, bind: &str, port: u16) {
    if let Some(path) = bind.strip_prefix(names::UNIX_PREFIX) {
        c.field(at, "bind", names::socket_path(path));
        c.require(port == 0, &at.field("port"), "number", "the port of a Unix socket must be 0");
    } else {
        c.field(at, "bind", if_set(bind, names::listening_ip));
        c.field(&at.field("port"), "number", numbers::port(port));
    }
}

fn passes_through(tls: &ServerTls) -> bool {
    matches!(tls.mode, ServerTlsMode::Passthrough | ServerTlsMode::AutoPassthrough)
}

pub(super) fn server_tls(c: &mut Checker, at: &FieldPath, settings: &ServerTls) {
    tls::cipher_suites(c, at, &settings.cipher_suites);
    c.strings(at, "subjectAltNames", &settings.subject_alt_names, tls::subject_alt_name);
    c.strings(at, "verifyCertificateHash", &settings.verify_certificate_hash, tls::certificate_hash);
    c.strings(at, "verifyCertificateSpki", &settings.verify_certificate_spki, tls::spki_pin);
    let (min, max) = (settings.min_protocol_version, settings.max_protocol_version);
    c.require(max == TlsVersion::Auto || min <= max, at, "maxProtocolVersion", "it is below `minProtocolVersion`");
    let lacks_suites = matches!(min, TlsVersion::V1_0 | TlsVersion::V1_1) && settings.cipher_suites.is_empty();
    c.warn_if(lacks_suites, at, "minProtocolVersion", "versions before 1.2 work only with `cipherSuites` of their own");
    for (name, text) in [
        ("serverCertificate", &settings.server_certificate),
        ("privateKey", &settings.private_key),
        ("caCertificates", &settings.ca_certificates),
        ("caCrl", &settings.ca_crl),
        ("credentialName", &settings.credential_name),
        ("caCertCredentialName", &settings.ca_cert_credential_name),
    ] {
        c.field(at, name, http::line(text));
    }
    c.at_most(at, "credentialNames", &settings.credential_names, 2);
    c.strings(at, "credentialNames", &settings.credential_names, |n| numbers::length(n, 1..=1024).and(http::line(n)));
    c.unique(at, "credentialNames", &settings.credential_names, "name", Some);
    c.at_most(at, "tlsCertificates", &settings.tls_certificates, 2);
    certificates(c, at, settings);
}

fn certificates(c: &mut Checker, at: &FieldPath, tls: &ServerTls) {
    let sources = [
        ("credentialName", !tls.credential_name.is_empty()),
        ("credentialNames", !tls.credential_names.is_empty()),
        ("tlsCertificates", !tls.tls_certificates.is_empty()),
        ("serverCertificate", !tls.server_certificate.is_empty() && !tls.private_key.is_empty()),
    ];
    if tls.mode == ServerTlsMode::IstioMutual {
        let files = [
            ("serverCertificate", !tls.server_certificate.is_empty()),
            ("privateKey", !tls.private_key.is_empty()),
            ("caCertificates", !tls.ca_certificates.is_empty()),
        ];
        return c.forbid(
            at,
            "with `ISTIO_MUTUAL`, which uses the mesh's certificates",
            &[&sources[..3], &files].concat(),
        );
    }
    c.exclusive(at, &sources);
    if passes_through(tls) {
        for (name, is_set) in sources {
            c.warn_if(is_set && !c.has_undecoded_field(at), at, name, "this is ignored: `mode` passes TLS through");
        }
    } else if tls.credential_name.is_empty() && tls.credential_names.is_empty() {
        let message = "ending TLS needs `credentialName`, or `serverCertificate` and `privateKey`";
        c.require_content(sources.iter().any(|(_, is_set)| *is_set), at, message);
        c.each(at, "tlsCertificates", &tls.tls_certificates, |c, at, files| {
            for (name, path) in [("serverCertificate", &files.server_certificate), ("privateKey", &files.private_key)] {
                c.field(at, name, numbers::length(path, 1..=4096).and(http::line(path)));
            }
        });
        if tls.mode == ServerTlsMode::Simple {
            c.forbid(at, "with `SIMPLE`, which checks no client", &[("caCrl", !tls.ca_crl.is_empty())]);
        } else {
            c.require(!tls.ca_certificates.is_empty(), at, "caCertificates", "mutual TLS needs `caCertificates`");
        }
    }
}
