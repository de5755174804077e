//! A connection to a pod, in plaintext or in a tunnel.

use std::{io, net::SocketAddr, sync::Arc};

use ::http::{Method, Request, Response, StatusCode};
use bytes::Bytes;
use h2::{RecvStream, server::SendResponse};
use lateen_model::{ClientAuth, KeyPair, ServerTls, Text, TlsParameters, Verification};
use tokio::time::timeout;

use super::{
    mesh::Workload,
    outbound::CONNECT_TIME,
    pod::{OWN_PORTS, Pod},
    report::{Report, Side},
};
use crate::{
    connection::HANDSHAKE_TIMEOUT,
    http,
    io::{Carried, Pipe},
    telemetry::{Peer, baggage_header},
    tls::{self, PeerCertificate},
    wire::alpn,
};

pub(super) async fn serve_plaintext(pod: &Pod, caller: Pipe, source: SocketAddr, destination: SocketAddr) {
    let mut report = Box::new(Report::new(Side::Destination, source, destination));
    match Box::pin(open(pod, &mut report)).await {
        Ok((workload, application)) => relay(pod, &workload, report, caller, application).await,
        Err(error) => {
            report.fail(pod, &error);
            caller.reset();
        }
    }
}

pub(super) async fn serve_tunnel(pod: Arc<Pod>, pipe: Pipe, source: SocketAddr) {
    let secure = async {
        let (generation, identity) = pod.identity().await?;
        let client_auth = ClientAuth { required: true, accept_untrusted: false, verification: Verification::default() };
        let settings = ServerTls {
            key_pairs: vec![KeyPair::Mesh],
            client_auth: Some(client_auth),
            parameters: TlsParameters::default(),
        };
        let (pipe, handshake) =
            timeout(HANDSHAKE_TIMEOUT, tls::accept(&*identity, pipe, &settings, &[alpn::HTTP2])).await??;
        let peer = handshake
            .peer_principal()
            .map(Text::from)
            .ok_or_else(|| io::Error::other("its certificate has no identity"))?;
        io::Result::Ok((generation, pipe, peer, handshake.peer))
    };
    let (generation, pipe, peer, certificate) = match Box::pin(secure).await {
        Ok(secured) => secured,
        Err(error) => return tracing::debug!(%source, %error, "a tunnel was not admitted"),
    };
    // New roots may not have the caller's, so it has to shake hands again.
    let mut credentials = pod.credentials.clone();
    let outdated = async {
        tokio::select! {
            () = pod.closed() => {}
            Ok(_) = credentials.wait_for(|now| now.as_ref().is_some_and(|(now, _)| *now != generation)) => {}
        }
    };
    let is_expired = || certificate.as_ref().is_some_and(PeerCertificate::has_expired);
    let terms = http::Terms { is_trusted: true, idle_timeout: None };
    let serve = |request, respond| serve_stream(pod.clone(), source, peer.clone(), request, respond);
    http::serve_streams(pipe, terms, outdated, is_expired, serve).await;
}

/// Says whether the stream was answered.
async fn serve_stream(
    pod: Arc<Pod>,
    source: SocketAddr,
    peer: Text,
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) -> bool {
    let _open = pod.node.open.clone();
    let named = request.uri().authority().and_then(|it| it.as_str().parse::<SocketAddr>().ok());
    let mut response = Response::new(());
    let Some(destination) = named.filter(|_| request.method() == Method::CONNECT) else {
        *response.status_mut() = StatusCode::BAD_REQUEST;
        return respond.send_response(response, true).is_ok();
    };
    let mut report =
        Box::new(Report::new(Side::Destination, source, SocketAddr::new(destination.ip(), destination.port())));
    report.peer = Some(peer);
    let receive = request.into_body();
    match Box::pin(open(&pod, &mut report)).await {
        Ok((workload, application)) => {
            response.headers_mut().extend(baggage_header(&Peer {
                workload: workload.kind.described.clone(),
                pod: pod.name.name.clone(),
            }));
            let Ok(send) = respond.send_response(response, false) else { return false };
            relay(&pod, &workload, report, Carried { send, receive, _hold: None }.into(), application).await;
            true
        }
        Err(error) => {
            report.fail(&pod, &error);
            *response.status_mut() = match error.kind() {
                io::ErrorKind::PermissionDenied => StatusCode::UNAUTHORIZED,
                io::ErrorKind::InvalidInput => StatusCode::BAD_REQUEST,
                _ => StatusCode::SERVICE_UNAVAILABLE,
            };
            respond.send_response(response, true).is_ok()
        }
    }
}

async fn open(pod: &Pod, report: &mut Report) -> io::Result<(Arc<Workload>, Pipe)> {
    let (source, destination) = (report.source.ip(), report.destination);
    let workload = report.callee.insert(pod.workload().await?).clone();
    if !workload.addresses.contains(&destination.ip()) || OWN_PORTS.contains(&destination.port()) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "that is not an address and port of the application"));
    }
    {
        let mesh = pod.node.mesh();
        // An address may have passed to another pod, and a certificate says more.
        report.caller = mesh
            .workload_at(source)
            .filter(|it| report.peer.as_ref().is_none_or(|peer| *peer == it.identity()))
            .cloned();
        report.own_identity = report.peer.as_ref().map(|_| workload.identity());
        report.service = mesh.only_service_at(&workload, destination.port());
        mesh.check(&workload, report.peer.as_deref(), source, destination)?;
    }
    let foreign = Some(source).filter(|it| !workload.addresses.contains(it));
    let application = timeout(CONNECT_TIME, pod.namespace.connect(destination, foreign)).await??;
    Ok((workload, application))
}

/// Policies hold for as long as the connection lasts.
async fn relay(pod: &Pod, admitted: &Arc<Workload>, mut report: Box<Report>, caller: Pipe, application: Pipe) {
    let (peer, source, destination) = (report.peer.clone(), report.source.ip(), report.destination);
    let mut changes = pod.node.rules_changed.subscribe();
    let check = || {
        let mesh = pod.node.mesh();
        mesh.check(mesh.own(&pod.name).unwrap_or(admitted), peer.as_deref(), source, destination)
    };
    let revocation = async {
        loop {
            if let Err(denial) = check() {
                return denial;
            }
            // It cannot fail, since the node has the sender.
            let _ = changes.changed().await;
        }
    };
    report.relay(pod, caller, application, revocation).await;
}
