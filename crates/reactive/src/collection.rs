//! Keyed inputs.

use rustc_hash::FxHashMap;

use crate::{Context, Key, Value};

/// Names a set of inputs. The type itself is only a marker.
pub trait Collection: 'static {
    type Key: Key + Ord;
    type Value: Value;
}

pub(crate) struct Stored<C: Collection>(pub(crate) FxHashMap<C::Key, C::Value>);

impl<C: Collection> Default for Stored<C> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

/// The derivation that stands for one input, present or absent. A write invalidates it.
pub(crate) fn stored<S: 'static, C: Collection>(cx: &Context<'_, S>, key: &C::Key) -> Option<C::Value> {
    cx.graph.with_table(|stored: &mut Stored<C>| stored.0.get(key).cloned())
}
