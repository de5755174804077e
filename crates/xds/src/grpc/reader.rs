use bytes::{Buf, Bytes};

use super::{Code, PREFIX, Status};

/// Splits an HTTP/2 stream into gRPC messages. It holds no buffer between them.
pub struct Reader {
    stream: h2::RecvStream,
    limit: usize,
    /// The rest of the last DATA frame.
    unread: Bytes,
    /// The start of the next message, prefix included.
    partial: Vec<u8>,
}

impl Reader {
    pub fn new(stream: h2::RecvStream, limit: usize) -> Self {
        Self { stream, limit, unread: Bytes::new(), partial: Vec::new() }
    }

    /// The next message, or `None` at the end of the stream. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        loop {
            if self.fill(PREFIX) && self.fill(PREFIX + self.announced_size()?) {
                return Ok(Some(Bytes::from(std::mem::take(&mut self.partial)).slice(PREFIX..)));
            }
            match self.stream.data().await.transpose()? {
                Some(data) => {
                    self.stream.flow_control().release_capacity(data.len())?;
                    self.unread = data;
                }
                None if self.partial.is_empty() => return Ok(None),
                None => return Err(Status::new(Code::InvalidArgument, "the stream ended within a message")),
            }
        }
    }

    /// The status that follows the last message.
    pub async fn status(&mut self) -> Result<Status, Status> {
        let status = self.stream.trailers().await?.as_ref().and_then(Status::from_trailers);
        status.ok_or_else(|| Status::new(Code::Unknown, "the stream ended without a status"))
    }

    /// Memory grows with what arrives, not with what the prefix announces.
    fn fill(&mut self, size: usize) -> bool {
        let count = size.saturating_sub(self.partial.len()).min(self.unread.len());
        self.partial.extend_from_slice(&self.unread.split_to(count));
        self.partial.len() >= size
    }

    fn announced_size(&self) -> Result<usize, Status> {
        let mut prefix = &self.partial[..PREFIX];
        match (prefix.get_u8(), prefix.get_u32() as usize) {
            (0, size) if size <= self.limit => Ok(size),
            (0, size) => {
                let message = format!("a message of {size} bytes is over the limit of {}", self.limit);
                Err(Status::new(Code::ResourceExhausted, message))
            }
            _ => Err(Status::new(Code::Unimplemented, "compressed messages are not supported")),
        }
    }
}
