//! The plugin's entry in the file of the node's primary network.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::files;
use crate::plugin::{NAME, VERSIONS};

const LIST: &str = "conflist";

/// In the order in which a runtime considers them.
fn candidates(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let is_network = |path: &PathBuf| path.extension().is_some_and(|it| it == "conf" || it == LIST || it == "json");
    let mut paths: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(is_network).filter(|it| it.is_file()).collect();
    paths.sort();
    Ok(paths)
}

/// Puts the entry at the end of the chain. Returns the file, if it had to be written.
pub(super) fn chain(folder: &Path, name: Option<&str>, entry: &Value) -> Result<Option<PathBuf>> {
    let named = name.map(|name| folder.join(name));
    let is_meant = |path: &PathBuf| named.as_ref().is_none_or(|it| path == it || *path == it.with_extension(LIST));
    let path = candidates(folder)?.into_iter().find(is_meant);
    let path = path.with_context(|| format!("{} has no network's file yet", folder.display()))?;
    let edit = || {
        let mut network = Network::read(&path)?;
        let version = &network.list["cniVersion"];
        ensure!(VERSIONS.iter().any(|known| version == known), "its cniVersion, {version}, is not supported");
        let plugins = network.plugins()?;
        // Another program may insist on being last, so an entry that follows the first stays where it is.
        if plugins.iter().filter(|it| it["type"] == NAME).eq([entry]) && plugins.first() != Some(entry) {
            return Ok(None);
        }
        plugins.retain(|plugin| plugin["type"] != NAME);
        ensure!(!plugins.is_empty(), "it has no plugins");
        plugins.push(entry.clone());
        network.write().map(Some)
    };
    edit().with_context(|| format!("{} is left as it is", path.display()))
}

/// Takes the entry out of every file that has it.
pub(super) fn unchain(folder: &Path) -> Result<()> {
    for mut network in candidates(folder)?.iter().filter_map(|path| Network::read(path).ok()) {
        if network.plugins().is_ok_and(|plugins| plugins.extract_if(.., |it| it["type"] == NAME).count() > 0) {
            network.write()?;
        }
    }
    Ok(())
}

struct Network {
    path: PathBuf,
    text: Vec<u8>,
    list: Value,
}

impl Network {
    fn read(path: &Path) -> Result<Self> {
        let text = fs::read(path)?;
        let mut list: Value = serde_json::from_slice(&text).context("it is not JSON")?;
        if path.extension().is_some_and(|it| it != LIST) {
            ensure!(list["type"].is_string(), "it has no `type`");
            list = json!({"cniVersion": list["cniVersion"], "name": list["name"], "plugins": [list]});
        }
        Ok(Self { path: path.into(), text, list })
    }

    fn plugins(&mut self) -> Result<&mut Vec<Value>> {
        self.list.get_mut("plugins").and_then(Value::as_array_mut).context("it has no list `plugins`")
    }

    /// A single plugin's file cannot hold a chain, and so gives way to a list of the same name.
    fn write(self) -> Result<PathBuf> {
        let (target, mode) = (self.path.with_extension(LIST), fs::metadata(&self.path)?.permissions().mode());
        let text = format!("{:#}\n", self.list);
        ensure!(fs::read(&self.path)? == self.text, "another program is writing it");
        files::replace(&fs::canonicalize(&target).unwrap_or(target.clone()), mode, text.as_bytes())?;
        if target != self.path {
            fs::remove_file(&self.path)?;
        }
        Ok(target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRIMARY: &str = r#"{"cniVersion": "1.0.0", "name": "n", "own": 1, "plugins": [{"type": "ptp", "mtu": 9}]}"#;

    fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        folder
    }

    fn read(path: &Path) -> Value {
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    #[test]
    fn the_first_file_gets_one_entry_and_loses_it_again() {
        let folder = folder(&[("00-notes.txt", ""), ("10-a.conflist", PRIMARY), ("20-b.conflist", PRIMARY)]);
        let (first, entry) = (folder.path().join("10-a.conflist"), json!({"type": NAME, "ambient": true}));
        assert_eq!(chain(folder.path(), None, &json!({"type": NAME})).unwrap(), Some(first.clone()));
        assert_eq!(chain(folder.path(), None, &entry).unwrap(), Some(first.clone()));
        assert_eq!(chain(folder.path(), None, &entry).unwrap(), None);
        assert_eq!(read(&first)["plugins"], json!([{"type": "ptp", "mtu": 9}, entry]));
        unchain(folder.path()).unwrap();
        assert_eq!(read(&first), read(&folder.path().join("20-b.conflist")));
    }

    #[test]
    fn a_single_plugin_becomes_a_list() {
        let folder =
            folder(&[("0.conflist", PRIMARY), ("a.conf", r#"{"cniVersion": "0.3.1", "name": "n", "type": "ptp"}"#)]);
        let list = chain(folder.path(), Some("a.conf"), &json!({"type": NAME})).unwrap().unwrap();
        assert!(list.ends_with("a.conflist") && !folder.path().join("a.conf").exists());
        assert_eq!([&read(&list)["name"], &read(&list)["plugins"][0]["type"]], ["n", "ptp"]);
        assert_eq!(chain(folder.path(), Some("a.conf"), &json!({"type": NAME})).unwrap(), None);
    }

    #[test]
    fn a_file_that_cannot_be_used_is_left_alone() {
        let (old, marked) = (PRIMARY.replace("1.0.0", "0.2.0"), format!("\u{feff}{PRIMARY}"));
        let empty = r#"{"cniVersion": "1.0.0", "plugins": []}"#;
        for text in ["", "{", "[]", "7", r#"{"cniVersion": "1.0.0", "plugins": 1}"#, empty, &old, &marked] {
            for name in ["a.conf", "a.conflist"] {
                let folder = folder(&[(name, text)]);
                assert!(chain(folder.path(), None, &json!({"type": NAME})).unwrap_err().to_string().contains(name));
                unchain(folder.path()).unwrap();
                assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
            }
        }
    }
}
