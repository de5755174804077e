//! An HTTP/1 connection from a caller: waiting for each request's head, and what happens between requests.
//!
//! hyper has the connection only for the length of a request, so an idle one holds none of its buffers.

use std::{future::poll_fn, mem::MaybeUninit, pin::pin, sync::Arc, task::Poll, time::Duration};

use super::{
    MAX_HEAD_BYTES, MAX_HEADERS,
    turn::{self, Framing, Next, Shape},
};
use crate::{
    connection::{Session, Standing},
    idle_limit,
    io::{Alarm, Pipe},
};

/// From a head's first byte to its last.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n";

/// Gives the connection back if it turns out to be HTTP/2.
pub(super) async fn serve(session: &Arc<Session>, mut pipe: Pipe) -> Option<Pipe> {
    // They last from one request to the next, since setting them up costs more than looking at them.
    let (mut denial, mut alarm) = (pin!(session.falls_to(Standing::Denied)), Alarm::default());
    let mut is_first = true;
    loop {
        let settings = session.review().0.http_server().settings.clone();
        let limit = idle_limit(settings.idle_timeout);
        alarm.put_off();
        let has_more = poll_fn(|cx| match pipe.poll_peek(cx) {
            Poll::Pending if denial.as_mut().poll(cx).is_ready() => Poll::Ready(false),
            Poll::Pending => alarm.poll_after(limit, cx).map(|()| false),
            has_more => has_more,
        });
        has_more.await.then_some(())?;
        let shape = next_head(&mut pipe).await?;
        if std::mem::take(&mut is_first) && pipe.peeked().starts_with(HTTP2_PREFACE) {
            return Some(pipe);
        }
        let next;
        (pipe, next) = Box::pin(turn::take(session, pipe, shape, settings.preserve_header_case)).await;
        match next {
            Next::Request => continue,
            Next::Upgraded(upgraded) => Box::pin(upgraded.relay(pipe)).await,
            Next::Close => Box::pin(pipe.close_gently()).await,
            Next::Abort => {}
        }
        return None;
    }
}

async fn next_head(pipe: &mut Pipe) -> Option<Shape> {
    if let Some(shape) = shape(pipe.peeked()) {
        return Some(shape);
    }
    let rest = async {
        loop {
            let seen = pipe.peeked().len();
            pipe.peek().await.ok().filter(|more| *more)?;
            // A head that trickles in is not parsed again for every byte.
            let may_be_whole = pipe.peeked()[seen..].contains(&b'\n') || pipe.peeked().len() > MAX_HEAD_BYTES;
            if let Some(shape) = may_be_whole.then(|| shape(pipe.peeked())).flatten() {
                return Some(shape);
            }
        }
    };
    Box::pin(tokio::time::timeout(HEAD_TIMEOUT, rest)).await.ok()?
}

/// `None` while more of the head is needed. One that is malformed or too large is left to hyper to refuse.
fn shape(bytes: &[u8]) -> Option<Shape> {
    let (mut request, mut space) = (httparse::Request::new(&mut []), [const { MaybeUninit::uninit() }; MAX_HEADERS]);
    let head_length = match request.parse_with_uninit_headers(bytes, &mut space) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if bytes.len() <= MAX_HEAD_BYTES => return None,
        Err(_) if HTTP2_PREFACE.starts_with(bytes) && bytes != HTTP2_PREFACE => return None,
        _ => return Some(Shape { head_length: bytes.len(), framing: Framing::Length(0) }),
    };
    let find = |name: &str| request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
    let framing = match (find("content-length"), find("transfer-encoding")) {
        (Some(_), Some(_)) => Framing::Ambiguous,
        (None, Some(_)) => Framing::Chunked,
        (length, None) => {
            Framing::Length(length.and_then(|it| str::from_utf8(it.value).ok()?.parse().ok()).unwrap_or(0))
        }
    };
    Some(Shape { head_length, framing })
}
