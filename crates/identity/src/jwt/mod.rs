//! JSON Web Tokens, and the key sets that verify them.

mod key;
mod key_set;
mod token;

pub use key::Secrets;
pub use key_set::{KeySet, KeySetError};
pub use token::{Claims, Token, TokenError};
