//! Tells the CA which pods share a node.

use std::sync::mpsc::Sender;

use lateen_compile::Account;
use lateen_identity::SpiffeId;
use lateen_xds::{Code, Outcome, Proof, Status};
use tokio::sync::oneshot;

use crate::driver::{Driver, Message};

pub(crate) struct Nodes {
    pub(crate) messages: Sender<Message>,
    /// On Kubernetes a caller's token names its pod, and without that nothing says which node it is on.
    pub(crate) needs_pod: bool,
}

impl lateen_ca::Nodes for Nodes {
    fn shares_node<'a>(&'a self, caller: &'a Proof, wanted: &'a SpiffeId) -> Outcome<'a, bool> {
        Box::pin(async move {
            if self.needs_pod && caller.pod.is_none() {
                return Err(Status::new(Code::PermissionDenied, "asking for another identity takes a pod's token"));
            }
            let account = |id: &SpiffeId| Account { namespace: (*id.namespace).into(), name: (*id.account).into() };
            let (own, pod, wanted) = (account(&caller.identity), caller.pod.clone(), account(wanted));
            let (reply, answer) = oneshot::channel();
            let question = move |driver: &mut Driver| {
                let _ = reply.send(driver.read(|cx| lateen_compile::shares_node(cx, &own, pod.as_deref(), &wanted)));
            };
            drop(self.messages.send(Message::Question(Box::new(question))));
            answer.await.map_err(|_| Status::new(Code::Unavailable, "the compiler has stopped"))
        })
    }
}
