//! A log's file. A thread writes it, so a slow disk or a full pipe drops entries and never delays traffic.

use std::{
    fs::OpenOptions,
    io::{self, Write},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use crate::{lock, telemetry::Losses};

const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
const MAX_UNWRITTEN_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Files(Mutex<Vec<Weak<Queue>>>);

impl Files {
    /// Logs with the same path share a queue, so that their lines do not mix.
    pub(super) fn open(&self, path: &str, losses: &Losses) -> File {
        let mut queues = lock(&self.0);
        queues.retain(|queue| queue.strong_count() > 0);
        File(queues.iter().filter_map(Weak::upgrade).find(|queue| queue.path == path).unwrap_or_else(|| {
            let queue = Arc::new(Queue { path: path.into(), losses: losses.clone(), ..Queue::default() });
            queues.push(Arc::downgrade(&queue));
            keep_writing(queue.clone());
            queue
        }))
    }

    pub(crate) fn flush(&self) {
        let queues: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        queues.iter().for_each(|queue| queue.flush());
    }
}

/// Until no log has the file.
fn keep_writing(queue: Arc<Queue>) {
    let writer = std::thread::Builder::new().name("access-log".into()).spawn(move || {
        let mut held = Some(queue);
        while let Some(written) = held {
            std::thread::sleep(FLUSH_INTERVAL);
            written.flush();
            held = Arc::try_unwrap(written).inspect(Queue::flush).err();
        }
    });
    if let Err(error) = writer {
        tracing::error!(%error, "cannot start the access log");
    }
}

pub(super) struct File(Arc<Queue>);

impl File {
    pub(super) fn append(&self, entry: &str) {
        let mut unwritten = lock(&self.0.unwritten);
        if unwritten.text.len() < MAX_UNWRITTEN_BYTES {
            unwritten.text += entry;
            unwritten.entries += 1;
        } else {
            self.0.losses.add(1);
        }
    }
}

#[derive(Default)]
struct Queue {
    path: String,
    losses: Losses,
    unwritten: Mutex<Unwritten>,
    /// Also keeps two flushes in order.
    is_failing: Mutex<bool>,
}

#[derive(Default)]
struct Unwritten {
    text: String,
    entries: usize,
}

impl Queue {
    /// The file is opened each time, so that it can be rotated.
    fn flush(&self) {
        let mut is_failing = lock(&self.is_failing);
        let Unwritten { text, entries } = std::mem::take(&mut *lock(&self.unwritten));
        if text.len() >= MAX_UNWRITTEN_BYTES {
            tracing::warn!("the access log {} cannot be written fast enough, and loses entries", self.path);
        }
        let outcome = match self.path.as_str() {
            _ if text.is_empty() => return,
            "/dev/stdout" => io::stdout().write_all(text.as_bytes()),
            "/dev/stderr" => io::stderr().write_all(text.as_bytes()),
            path => {
                OpenOptions::new().append(true).create(true).open(path).and_then(|mut it| it.write_all(text.as_bytes()))
            }
        };
        if let Err(error) = &outcome {
            self.losses.add(entries);
            if !*is_failing {
                tracing::warn!(%error, "cannot write the access log {}", self.path);
            }
        }
        *is_failing = outcome.is_err();
    }
}
