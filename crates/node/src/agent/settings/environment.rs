//! Reading environment variables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};

/// A variable that is empty counts as unset.
#[derive(Clone, Debug, Default)]
pub struct Environment(BTreeMap<String, String>);

impl<Name: Into<String>, Value: Into<String>> FromIterator<(Name, Value)> for Environment {
    /// The last value of a name counts.
    fn from_iter<T: IntoIterator<Item = (Name, Value)>>(variables: T) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Environment {
    pub fn of_process() -> Self {
        let variables = std::env::vars_os();
        variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    pub(super) fn set_default(&mut self, name: &str, value: &str) {
        self.0.entry(name.into()).or_insert_with(|| value.into());
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The variables that start so, each by the rest of its name.
    pub(crate) fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }

    pub(super) fn text(&self, name: &str, default: &str) -> String {
        self.get(name).unwrap_or(default).into()
    }

    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub(super) fn switch(&self, name: &str) -> Result<bool> {
        Ok(self.read(name, "true or false", crate::parse_switch)?.unwrap_or(false))
    }

    pub(super) fn number<T: FromStr>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.read(name, "a number in range", |text| text.parse().ok())?.unwrap_or(default))
    }

    pub(super) fn ratio(&self, name: &str, default: f64) -> Result<f64> {
        let parse = |text: &str| text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
        Ok(self.read(name, "a number from 0 to 1", parse)?.unwrap_or(default))
    }

    pub(super) fn duration(&self, name: &str, default: Duration) -> Result<Duration> {
        let parse = |text: &str| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
        Ok(self.read(name, "a duration such as 1h30m", parse)?.unwrap_or(default))
    }

    pub(super) fn read<T>(&self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let read = |text| parse(text).with_context(|| format!("{name} is {text:?}, but must be {expected}"));
        self.get(name).map(read).transpose()
    }
}
