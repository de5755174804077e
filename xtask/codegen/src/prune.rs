//! Cuts a descriptor set down to the types that some roots reach.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use prost_types::{DescriptorProto, FileDescriptorProto, FileDescriptorSet};

/// A top-level message or enum. Nested types stay or go with the one around them.
struct Definition<'a> {
    file: &'a str,
    refers_to: Vec<&'a str>,
}

pub fn prune(set: &FileDescriptorSet, roots: &[&str]) -> Result<FileDescriptorSet> {
    let definitions = definitions(set);
    let mut reached = BTreeSet::new();
    let mut imports = BTreeMap::<&str, BTreeSet<&str>>::new();
    let mut queue: Vec<_> = roots.iter().map(|root| enclosing(&definitions, root)).collect::<Result<_>>()?;
    while let Some((name, definition)) = queue.pop() {
        if !reached.insert(name) {
            continue;
        }
        let imported = imports.entry(definition.file).or_default();
        for target in &definition.refers_to {
            let found = enclosing(&definitions, target)?;
            imported.insert(found.1.file);
            queue.push(found);
        }
    }
    let trim = |file: &FileDescriptorProto| {
        let imported = imports.get(file.name())?.iter().filter(|name| **name != file.name());
        let kept = |name: &str| reached.contains(format!("{}.{name}", file.package()).as_str());
        Some(FileDescriptorProto {
            name: file.name.clone(),
            package: file.package.clone(),
            syntax: file.syntax.clone(),
            dependency: imported.map(|name| name.to_string()).collect(),
            message_type: file.message_type.iter().filter(|message| kept(message.name())).cloned().collect(),
            enum_type: file.enum_type.iter().filter(|choice| kept(choice.name())).cloned().collect(),
            ..Default::default()
        })
    };
    Ok(FileDescriptorSet { file: set.file.iter().filter_map(trim).collect() })
}

fn definitions(set: &FileDescriptorSet) -> BTreeMap<String, Definition<'_>> {
    let mut found = BTreeMap::new();
    for file in &set.file {
        let messages = file.message_type.iter().map(|message| (message.name(), references(message)));
        let enums = file.enum_type.iter().map(|choice| (choice.name(), Vec::new()));
        for (name, refers_to) in messages.chain(enums) {
            found.insert(format!("{}.{name}", file.package()), Definition { file: file.name(), refers_to });
        }
    }
    found
}

fn references(message: &DescriptorProto) -> Vec<&str> {
    let own = message.field.iter().filter_map(|field| field.type_name.as_deref()?.strip_prefix('.'));
    own.chain(message.nested_type.iter().flat_map(references)).collect()
}

fn enclosing<'a>(
    definitions: &'a BTreeMap<String, Definition<'a>>,
    name: &str,
) -> Result<(&'a str, &'a Definition<'a>)> {
    std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0))
        .find_map(|name| definitions.get_key_value(name))
        .map(|(name, definition)| (name.as_str(), definition))
        .with_context(|| format!("no proto file defines {name}"))
}
