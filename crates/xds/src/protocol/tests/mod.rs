//! A session and a client joined without a network, on a clock that the test moves.

mod order;
mod property;
mod subscriptions;

use bytes::{Buf, Bytes};
use tokio::time::Instant;

use super::{Published, Request, Session};
use crate::client::{Mirror, Update};
use crate::resource::put_text;
use crate::{Chunk, Node, Page, Resource, ResourceType, Table, Variant, View};

const VARIANTS: [Variant; 2] = [Variant::Delta, Variant::StateOfTheWorld];

fn resource(kind: ResourceType, name: &str, content: u8, needs: &[(ResourceType, &str)]) -> Resource {
    let (mut head, mut body) = (Vec::new(), Vec::new());
    put_text(&mut head, 1, name);
    put_text(&mut body, 2, &content.to_string());
    Resource::new(kind, name, vec![Chunk::new(head, []), Chunk::new("", []), Chunk::new(body, needs.iter().copied())])
}

/// Puts two resources on each page.
fn view(resources: &[Resource]) -> View {
    ResourceType::ALL.into_iter().fold(View::default(), |view, kind| {
        let own: Vec<_> = resources.iter().filter(|resource| resource.kind() == kind).cloned().collect();
        view.with(kind, Table::new(own.chunks(2).map(|page| Page::new(page.to_vec())).collect()))
    })
}

struct Link {
    session: Session,
    client: Mirror,
    published: Published,
    unanswered: Vec<Update>,
    now: Instant,
}

impl Link {
    fn new(variant: Variant) -> Self {
        let (session, client) = (Session::new(variant), Mirror::new(variant, Node::default()));
        Self { session, client, published: Published::default(), unanswered: Vec::new(), now: Instant::now() }
    }

    fn publish(&mut self, resources: &[Resource]) {
        self.published.view = Some(view(resources));
        self.session.publish(self.published.clone());
    }

    fn request(&mut self, request: impl Into<Bytes>) {
        self.session.receive(&Request::parse(self.session.variant, &request.into()).unwrap()).unwrap();
    }

    fn subscribe(&mut self, kind: ResourceType, names: &[&str]) {
        if let Some(request) = self.client.subscribe(kind, names.iter().map(|name| name.to_string()).collect()) {
            self.request(request);
        }
    }

    /// Returns the requests with which the client resumes.
    fn disconnect(&mut self) -> Vec<Bytes> {
        self.session = Session::new(self.session.variant);
        self.session.publish(self.published.clone());
        self.unanswered.clear();
        self.client.resume()
    }

    fn reconnect(&mut self) {
        for request in self.disconnect() {
            self.request(request);
        }
    }

    fn next(&mut self) -> Option<Update> {
        let mut response = self.session.poll(self.now)?;
        let update = self.client.apply(response.copy_to_bytes(response.remaining())).unwrap();
        self.unanswered.push(update.clone());
        Some(update)
    }

    /// Every response that is due, as in `cds +a -b; rds +80`.
    fn receive(&mut self) -> String {
        let describe = |update: Update| {
            let sent = update.sent.iter().map(|name| format!(" +{name}"));
            let names: String = sent.chain(update.removed.iter().map(|name| format!(" -{name}"))).collect();
            format!("{}{names}", update.kind.short_name())
        };
        std::iter::from_fn(|| self.next()).map(describe).collect::<Vec<_>>().join("; ")
    }

    fn reply(&mut self, rejection: Option<&str>) {
        for update in std::mem::take(&mut self.unanswered) {
            let request = self.client.reply(&update, rejection);
            self.request(request);
        }
    }

    /// Acknowledges everything, and returns what that brings.
    fn acknowledge(&mut self) -> String {
        self.reply(None);
        self.receive()
    }

    /// Exchanges messages until there are none. No time passes.
    fn settle(&mut self) {
        while !self.acknowledge().is_empty() {}
    }

    /// Moves the clock to the session's deadline, and returns the seconds that took and what it brings.
    fn wait(&mut self) -> (u64, String) {
        let start = std::mem::replace(&mut self.now, self.session.deadline().unwrap());
        ((self.now - start).as_secs(), self.receive())
    }

    fn by_variant<'a>(&self, delta: &'a str, state_of_the_world: &'a str) -> &'a str {
        if self.session.variant == Variant::Delta { delta } else { state_of_the_world }
    }
}
