use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use crate::Authority;

/// The authority in force. Clones see each other's replacements.
#[derive(Clone)]
pub struct LiveAuthority(Arc<RwLock<Arc<Authority>>>);

impl LiveAuthority {
    pub fn new(authority: Arc<Authority>) -> Self {
        Self(Arc::new(RwLock::new(authority)))
    }

    pub fn current(&self) -> Arc<Authority> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn replace(&self, authority: Arc<Authority>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = authority;
    }
}

impl fmt::Debug for LiveAuthority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LiveAuthority").field(&self.current().certificate().fingerprint).finish()
    }
}
