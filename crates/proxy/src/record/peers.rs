//! Who is at the other end, as telemetry names them.

use lateen_model::{Direction, telemetry::Workload};

use super::Record;
use crate::tls::Handshake;

impl Record {
    pub(crate) fn direction(&self) -> Direction {
        self.entry.gate.listener.direction
    }

    /// What the upstream said of itself, or else what the control plane knows of it.
    pub(super) fn callee_workload(&self) -> Option<&Workload> {
        self.callee.as_ref().map(|peer| &peer.workload).or_else(|| self.member.as_ref()?.workload.as_deref())
    }

    /// The caller of inbound traffic, or the upstream of outbound.
    pub(crate) fn peer_workload(&self) -> Option<&Workload> {
        match self.direction() {
            Direction::Inbound => self.caller.as_ref().map(|peer| &peer.workload),
            Direction::Outbound => self.callee_workload(),
        }
    }

    pub(crate) fn peer_handshake(&self) -> Option<&Handshake> {
        match self.direction() {
            Direction::Inbound => self.session.secured.as_ref().map(|secured| &secured.handshake),
            Direction::Outbound => self.link.as_ref()?.handshake.as_ref(),
        }
    }
}
