//! A rotation's state on disk, and what the CA's folder holds at each stage.

use std::path::Path;
use std::{fmt, fs, io};

use lateen_identity::{Authority, Material};
use serde::{Deserialize, Serialize};

use super::RotationError;
use crate::{Error, folder};

pub(super) const FILE: &str = "rotation.json";
const FORMAT: u32 = 1;

/// Proxies at neighbouring stages can talk to each other, so it is safe to move by one in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    OldOnly,
    OldSigns,
    NewSigns,
    NewOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Forward,
    Back,
}

/// A stage, and the side from which it was entered. Every proxy is at that stage or the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub stage: Stage,
    pub direction: Direction,
}

impl Step {
    /// The neighbouring stage in a direction, if there is one.
    pub(super) fn toward(self, direction: Direction) -> Option<Self> {
        let stages = [Stage::OldOnly, Stage::OldSigns, Stage::NewSigns, Stage::NewOnly];
        let offset = if direction == Direction::Forward { 1 } else { -1 };
        Some(Self { stage: *stages.get((self.stage as usize).checked_add_signed(offset)?)?, direction })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.direction, self.stage) {
            (Direction::Forward, Stage::OldOnly | Stage::OldSigns) => "Step 1 of 3: trust the new root",
            (Direction::Forward, Stage::NewSigns) => "Step 2 of 3: reissue under the new root",
            (Direction::Forward, Stage::NewOnly) => "Step 3 of 3: drop the old root",
            (Direction::Back, Stage::NewOnly | Stage::NewSigns) => "Undoing step 3: trust the old root again",
            (Direction::Back, Stage::OldSigns) => "Undoing step 2: reissue under the old root",
            (Direction::Back, Stage::OldOnly) => "Undoing step 1: drop the new root",
        })
    }
}

/// It is saved before the files that it describes, which can always be written again from it.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    format: u32,
    pub(super) step: Step,
    /// Every proxy has been through the last step.
    pub(super) finished: bool,
    pub(super) old: Material,
    pub(super) new: Material,
    both_roots: String,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Plan {
    /// Drops only the root that signed before. Any other that was trusted stays so.
    pub(super) fn new(folder: &Path, old: Material, new: Material) -> Result<Self, Error> {
        let [before, after] = [&old, &new].map(|material| Authority::from_material(material, folder));
        let (before, after) = (before?, after?);
        let mut roots = after.trust_bundle().to_vec();
        roots.extend(before.trust_bundle().iter().filter(|root| !after.trust_bundle().contains(root)).cloned());
        let stays = |root: &&_| *root == &after.trust_bundle()[0] || *root != &before.trust_bundle()[0];
        Ok(Self {
            format: FORMAT,
            step: Step { stage: Stage::OldSigns, direction: Direction::Forward },
            finished: false,
            old,
            new: Material { roots: roots.iter().filter(stays).map(|root| root.pem.as_str()).collect(), ..new },
            both_roots: roots.iter().map(|root| root.pem.as_str()).collect(),
        })
    }

    pub(super) fn read(folder: &Path) -> Result<Option<Self>, RotationError> {
        let path = folder.join(FILE);
        let unusable = |reason| RotationError::State { path: path.clone(), reason };
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|error| unusable(error.to_string()))?,
        };
        // The parser's own message could quote a key.
        let damaged = |error: serde_json::Error| unusable(format!("it is damaged at line {}", error.line()));
        match serde_json::from_slice::<Versioned>(&text).map_err(damaged)?.format {
            FORMAT => serde_json::from_slice(&text).map(Some).map_err(damaged),
            other => Err(unusable(format!("it has format {other}, and this version of lateen reads {FORMAT}"))),
        }
    }

    pub(super) fn save(&self, folder: &Path) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(self).map_err(io::Error::from).map_err(folder::unwritable(folder))?;
        folder::write(folder, FILE, &text)
    }

    /// What the folder holds at the current stage.
    pub(super) fn material(&self) -> Material {
        let trusting_both = |signer: &Material| Material { roots: self.both_roots.clone(), ..signer.clone() };
        match self.step.stage {
            Stage::OldOnly => self.old.clone(),
            Stage::OldSigns => trusting_both(&self.old),
            Stage::NewSigns => trusting_both(&self.new),
            Stage::NewOnly => self.new.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generated() -> Material {
        Material::generate("mesh").unwrap()
    }

    fn apply(path: &Path, to: &Material, at_most: usize) {
        for (name, text) in folder::changes(&Material::read(path).unwrap(), to).into_iter().take(at_most) {
            folder::write(path, name, &text).unwrap();
            Authority::load(path).unwrap();
        }
    }

    #[test]
    fn a_step_cut_short_anywhere_loads_and_can_be_finished_or_undone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        let mut plan = Plan::new(path, folder::read_or_create(path, "mesh").unwrap(), generated()).unwrap();
        let stages = [Stage::OldOnly, Stage::OldSigns, Stage::NewSigns, Stage::NewOnly].map(|stage| {
            plan.step.stage = stage;
            plan.material()
        });
        for pair in stages.windows(2) {
            for written in 0..=folder::changes(&pair[0], &pair[1]).len() {
                for (half, whole) in [(1, 1), (0, 1), (0, 0), (1, 0)] {
                    apply(path, &pair[half], written);
                    apply(path, &pair[whole], usize::MAX);
                    assert_eq!(Material::read(path).unwrap(), pair[whole]);
                }
            }
            apply(path, &pair[1], usize::MAX);
        }
    }

    #[test]
    fn only_the_root_that_signed_is_dropped() {
        let (old, new, partner) = (generated(), generated(), generated());
        let old = Material { roots: format!("{}{}", partner.roots, old.roots), ..old };
        let plan = Plan::new(Path::new(""), old, new.clone()).unwrap();
        assert_eq!(plan.new.roots, format!("{}{}", new.roots, partner.roots));
    }

    #[test]
    fn a_state_of_another_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        folder::write(folder.path(), FILE, r#"{"format": 2}"#).unwrap();
        assert!(Plan::read(folder.path()).err().unwrap().to_string().contains("rotation.json: it has format 2"));
    }
}
