//! A request of the proxy's own: to a mirror, an authorizer or a collector.

use std::sync::Arc;

use ::http::{HeaderMap, Response};
use bytes::{Bytes, BytesMut};

use super::Head;
use crate::{
    record::{Reason, Trouble},
    upstream::{Outcome, Sending, Upstream, Wish},
};

pub(crate) struct Call<'a> {
    pub(crate) wish: Wish<'a>,
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) head: &'a Head,
    pub(crate) body: Bytes,
}

impl Call<'_> {
    /// Gives the response, of whose body only the first `limit` bytes are kept, and its trailers.
    pub(crate) async fn make(self, limit: usize) -> Result<(Response<Bytes>, HeaderMap), Trouble> {
        let wish = self.wish;
        let mut lease = self.upstream.pick(&wish).await?;
        let sending = Sending { head: self.head, attempt_count: None, body: || Some(self.body.clone().into()) };
        let sent = lease.send(&wish, sending).await;
        lease.note(sent.as_ref().map_or(Outcome::Failed, |sent| Outcome::Answered(sent.response.status().as_u16())));
        let (parts, mut body) = sent?.response.into_parts();
        let (mut kept, mut trailers) = (BytesMut::new(), HeaderMap::new());
        while let Some(frame) = body.next().await {
            match frame.map_err(|error| Trouble::from(Reason::Reset).because(error))?.into_data() {
                Ok(chunk) => kept.extend_from_slice(&chunk[..chunk.len().min(limit - kept.len())]),
                Err(other) => trailers = other.into_trailers().unwrap_or_default(),
            }
        }
        Ok((Response::from_parts(parts, kept.freeze()), trailers))
    }
}
