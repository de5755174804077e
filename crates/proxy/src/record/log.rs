//! Access logs. A thread writes them, so a slow disk or a full pipe drops entries and never delays traffic.

use std::{
    fs::OpenOptions,
    io::{self, Write},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use lateen_model::{AccessLog, LogFormat};
use serde_json::Value;

use super::{Format, Record};
use crate::lock;

const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
const MAX_UNWRITTEN_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Logs(Mutex<Vec<Weak<Log>>>);

impl Logs {
    /// Listeners with the same settings share a log.
    pub(crate) fn open(&self, settings: &Arc<AccessLog>) -> Arc<Log> {
        let mut logs = lock(&self.0);
        logs.retain(|log| log.strong_count() > 0);
        logs.iter().filter_map(Weak::upgrade).find(|log| log.settings == *settings).unwrap_or_else(|| {
            let log = Log::start(settings.clone());
            logs.push(Arc::downgrade(&log));
            log
        })
    }

    pub(crate) fn flush(&self) {
        lock(&self.0).iter().filter_map(Weak::upgrade).for_each(|log| log.queue.flush());
    }
}

pub(crate) struct Log {
    settings: Arc<AccessLog>,
    layout: Layout,
    queue: Arc<Queue>,
}

enum Layout {
    Format(Format),
    Object(Vec<(String, Self)>),
    List(Vec<Self>),
    Constant(Value),
}

impl Layout {
    fn new(json: Value) -> Self {
        match json {
            Value::String(text) => Self::Format(Format::parse(&text)),
            Value::Object(fields) => Self::Object(fields.into_iter().map(|(name, it)| (name, Self::new(it))).collect()),
            Value::Array(items) => Self::List(items.into_iter().map(Self::new).collect()),
            constant => Self::Constant(constant),
        }
    }

    fn to_json(&self, record: &Record) -> Value {
        match self {
            Self::Format(format) => format.to_json(record),
            Self::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field.to_json(record))).collect(),
            Self::List(items) => items.iter().map(|item| item.to_json(record)).collect(),
            Self::Constant(constant) => constant.clone(),
        }
    }
}

impl Log {
    fn start(settings: Arc<AccessLog>) -> Arc<Self> {
        let layout = Layout::new(match &settings.format {
            LogFormat::Text(text) => text.as_str().into(),
            LogFormat::Json(text) => serde_json::from_str(text).unwrap_or_default(),
        });
        let queue = Arc::new(Queue { path: settings.path.to_string(), ..Queue::default() });
        let written = queue.clone();
        let writer = std::thread::Builder::new().name("access-log".into()).spawn(move || {
            while Arc::strong_count(&written) > 1 {
                std::thread::sleep(FLUSH_INTERVAL);
                written.flush();
            }
            written.flush();
        });
        if let Err(error) = writer {
            tracing::error!(%error, "cannot start the access log");
        }
        Arc::new(Self { settings, layout, queue })
    }

    pub(super) fn write(&self, record: &Record) {
        if record.entry.is_unmatched() && !self.settings.unmatched_connections {
            return;
        }
        let line = match &self.layout {
            Layout::Format(format) => format.render(record, "-"),
            layout => format!("{}\n", layout.to_json(record)),
        };
        let mut unwritten = lock(&self.queue.unwritten);
        if unwritten.text.len() < MAX_UNWRITTEN_BYTES { unwritten.text += &line } else { unwritten.dropped += 1 }
    }
}

#[derive(Default)]
struct Queue {
    path: String,
    unwritten: Mutex<Unwritten>,
    /// Also keeps two flushes in order.
    is_failing: Mutex<bool>,
}

#[derive(Default)]
struct Unwritten {
    text: String,
    dropped: usize,
}

impl Queue {
    /// The file is opened each time, so that it can be rotated.
    fn flush(&self) {
        let mut is_failing = lock(&self.is_failing);
        let Unwritten { text, dropped } = std::mem::take(&mut *lock(&self.unwritten));
        if dropped > 0 {
            tracing::warn!("dropped {dropped} entries of the access log, which cannot be written fast enough");
        }
        let outcome = match self.path.as_str() {
            _ if text.is_empty() => return,
            "/dev/stdout" => io::stdout().write_all(text.as_bytes()),
            "/dev/stderr" => io::stderr().write_all(text.as_bytes()),
            path => {
                OpenOptions::new().append(true).create(true).open(path).and_then(|mut it| it.write_all(text.as_bytes()))
            }
        };
        if let (Err(error), false) = (&outcome, *is_failing) {
            tracing::warn!(%error, "cannot write the access log {}", self.path);
        }
        *is_failing = outcome.is_err();
    }
}
