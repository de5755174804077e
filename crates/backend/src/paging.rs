//! Resources to tables.

use lateen_xds::{Page, Resource, Table};

pub(crate) fn page(resources: Vec<Resource>) -> Table {
    if resources.is_empty() { Table::default() } else { Table::new(vec![Page::new(resources)]) }
}

/// A table that is joined with nothing stays the same allocation.
pub(crate) fn join(tables: impl IntoIterator<Item = Table>) -> Table {
    let mut tables: Vec<_> = tables.into_iter().filter(|table| !table.pages().is_empty()).collect();
    match tables.len() {
        0 | 1 => tables.pop().unwrap_or_default(),
        _ => Table::new(tables.iter().flat_map(|table| table.pages().iter().cloned()).collect()),
    }
}
