//! `proxy-config log` and `admin log`: from `--level` to the requests that a proxy or a control plane takes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use lateen_api::closest_matches;
use lateen_console::debug::{Level, Scope};
use serde_json::json;

use crate::text::{Format, suggestion, table};

const PROXY_LEVELS: [&str; 8] = ["trace", "debug", "info", "warning", "warn", "error", "critical", "off"];
/// How Envoy starts its answer.
const HEADING: &str = "active loggers:";
/// What a native proxy's level for all other modules is shown as.
const DEFAULT: &str = "default";

/// `[NAME:]LEVEL,...`, where a native proxy's names may have colons themselves.
fn wishes(text: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    let wishes = text.split(',').map(str::trim);
    wishes.map(|wish| wish.rsplit_once([':', '=']).map_or((None, wish), |(name, level)| (Some(name), level)))
}

/// A proxy's answer to `POST /logging`.
pub struct Loggers {
    is_native: bool,
    levels: BTreeMap<String, String>,
}

impl Loggers {
    pub fn read(answer: &str) -> Self {
        let named = |(name, level): (Option<&str>, &str)| (name.unwrap_or(DEFAULT).into(), level.trim().into());
        match answer.strip_prefix(HEADING) {
            Some(lines) => {
                let levels = lines.lines().filter(|line| line.contains(':')).flat_map(wishes).map(named);
                Self { is_native: false, levels: levels.collect() }
            }
            None => Self { is_native: true, levels: wishes(answer).map(named).collect() },
        }
    }

    /// What `--reset` asks for.
    pub fn default_level(&self) -> &'static str {
        if self.is_native { "info" } else { "warning" }
    }

    /// The targets to post to, in order. Nothing is to be changed unless all of `wanted` can be.
    pub fn requests(&self, wanted: &str) -> Result<Vec<String>> {
        let mut wishes: Vec<_> =
            wishes(wanted).map(|(name, level)| (name.filter(|it| *it != "level"), level)).collect();
        // A level for all must not undo one for a single logger.
        wishes.sort_by_key(|(name, _)| name.is_some());
        wishes.iter().try_for_each(|(name, level)| self.check(*name, level))?;
        let target =
            |name: &str, level: &str| Ok(format!("/logging?{}", serde_urlencoded::to_string([(name, level)])?));
        if !self.is_native {
            return wishes.iter().map(|(name, level)| target(name.unwrap_or("level"), level)).collect();
        }
        let mut levels = self.levels.clone();
        for (name, level) in wishes {
            levels.retain(|_, _| name.is_some());
            levels.insert(name.unwrap_or(DEFAULT).into(), level.into());
        }
        let directive =
            |(name, level): (String, String)| if name == DEFAULT { level } else { format!("{name}={level}") };
        Ok(vec![target("level", &levels.into_iter().map(directive).collect::<Vec<_>>().join(","))?])
    }

    fn check(&self, name: Option<&str>, level: &str) -> Result<()> {
        ensure!(PROXY_LEVELS.contains(&level), "`{level}` is not a level; use one of {}", PROXY_LEVELS.join(", "));
        match name {
            Some(name) if self.is_native && name != DEFAULT && !name.starts_with("lateen") => {
                bail!("a native proxy has no logger `{name}`; give a level alone, or a module such as `lateen_proxy`")
            }
            Some(name) if !self.is_native && !self.levels.contains_key(name) => {
                bail!("Envoy has no logger `{name}`{}", suggestion(closest_matches(name, self.levels.keys())))
            }
            _ => Ok(()),
        }
    }

    pub fn show(&self, pod: &str) -> String {
        let lines = self.levels.iter().map(|(name, level)| format!("  {name}: {level}\n"));
        crate::text::inert_lines(&format!("{pod}:\n{HEADING}\n{}", lines.collect::<String>()))
    }
}

/// The scopes that `wanted` changes, as they are to be. A level alone, or `all:LEVEL`, is for every scope.
pub fn changed_scopes(scopes: &[Scope], wanted: &str) -> Result<Vec<Scope>> {
    let mut changed = scopes.to_vec();
    let mut wishes: Vec<_> = wishes(wanted).map(|(name, level)| (name.filter(|it| *it != "all"), level)).collect();
    wishes.sort_by_key(|(name, _)| name.is_some());
    for (name, word) in wishes {
        let known = Level::ALL.map(Level::name).join(", ");
        let level = Level::ALL.into_iter().find(|level| level.name() == word.replace("warning", "warn"));
        let level = level.with_context(|| format!("`{word}` is not a level; use one of {known}"))?;
        if let Some(name) = name.filter(|name| scopes.iter().all(|scope| scope.name != *name)) {
            let near = suggestion(closest_matches(name, scopes.iter().map(|scope| &scope.name)));
            bail!("there is no scope `{name}`; `lateen admin log` lists them{near}");
        }
        changed.iter_mut().filter(|it| name.is_none_or(|name| it.name == name)).for_each(|it| it.output_level = level);
    }
    changed.retain(|scope| !scopes.contains(scope));
    Ok(changed)
}

pub fn show_scopes(scopes: &[Scope], format: Format) -> Result<String> {
    let cells = |it: &Scope| {
        [it.name.clone(), it.description.clone(), it.output_level.name().into(), it.stack_trace_level.name().into()]
    };
    if format == Format::Short {
        return Ok(table(["ACTIVE SCOPE", "DESCRIPTION", "LOG LEVEL", "STACK TRACE LEVEL"], scopes.iter().map(cells)));
    }
    let entries = scopes.iter().map(cells).map(|[name, description, level, stack]| {
        json!({"scope_name": name, "description": description, "log_level": level, "stack_trace_level": stack})
    });
    format.document(&entries.collect::<Vec<_>>())
}
