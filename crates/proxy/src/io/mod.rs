//! Streams of bytes, whatever carries them.

mod alarm;
mod carried;
mod pipe;
mod place;
mod relay;
mod scratch;
pub(crate) mod system;

pub(crate) use alarm::Alarm;
pub(crate) use carried::{Carried, into_io_error, poll_window};
pub(crate) use pipe::Pipe;
pub(crate) use place::Place;
pub(crate) use relay::Relay;
