//! An idle timeout. Its timer is moved only when it rings, which keeps the timers' lock off the path of traffic.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::time::{Instant, Sleep, sleep};

pub(crate) struct Alarm {
    last_activity: Instant,
    /// With the limit that it was set for.
    timer: Option<(Duration, Pin<Box<Sleep>>)>,
}

impl Default for Alarm {
    fn default() -> Self {
        Self { last_activity: Instant::now(), timer: None }
    }
}

impl Alarm {
    pub(crate) fn put_off(&mut self) {
        self.last_activity = Instant::now();
    }

    /// Ready once `limit` has passed since it was last put off.
    pub(crate) fn poll_after(&mut self, limit: Option<Duration>, cx: &mut Context) -> Poll<()> {
        let Some(limit) = limit else { return Poll::Pending };
        loop {
            if let Some((_, timer)) = self.timer.as_mut().filter(|(set_for, _)| *set_for == limit) {
                ready!(timer.as_mut().poll(cx));
            }
            let left = limit.saturating_sub(self.last_activity.elapsed());
            if left.is_zero() {
                return Poll::Ready(());
            }
            self.timer = Some((limit, Box::pin(sleep(left))));
        }
    }
}
