//! Injection through its public interface. Every case also checks the patch, and that a second injection changes nothing.
#![cfg(test)]

mod application;
mod bad_input;
mod case;
mod customizing;
mod decision;
mod settings;
mod templates;
