use std::fmt;
use std::sync::Arc;

use super::{Resource, ResourceType, Version};

/// Resources that tend to be seen by the same proxies. Pages with the same resources are equal, in any order.
#[derive(Clone, Default)]
pub struct Page(Arc<Hashed<Resource>>);

/// All resources of one type that a proxy may have. Names must be unique in it.
///
/// Tables with the same resources are equal, however they are paged.
#[derive(Clone, Default)]
pub struct Table(Arc<Hashed<Page>>);

struct Hashed<T> {
    items: Box<[T]>,
    hash: u128,
}

impl<T> Hashed<T> {
    fn new(items: Vec<T>, hash: impl Fn(&T) -> u128) -> Arc<Self> {
        Arc::new(Self { hash: items.iter().map(hash).fold(0, u128::wrapping_add), items: items.into() })
    }
}

impl<T> Default for Hashed<T> {
    fn default() -> Self {
        Self { items: Box::default(), hash: 0 }
    }
}

impl Page {
    pub fn new(resources: Vec<Resource>) -> Self {
        Self(Hashed::new(resources, Resource::hash))
    }

    pub fn resources(&self) -> &[Resource] {
        &self.0.items
    }
}

impl Table {
    pub fn new(pages: Vec<Page>) -> Self {
        Self(Hashed::new(pages, |page| page.0.hash))
    }

    pub fn pages(&self) -> &[Page] {
        &self.0.items
    }

    pub fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.pages().iter().flat_map(Page::resources)
    }

    /// Searches the whole table.
    pub fn get(&self, name: &str) -> Option<&Resource> {
        self.iter().find(|resource| resource.name() == name)
    }

    pub fn len(&self) -> usize {
        self.pages().iter().map(|page| page.resources().len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn version(&self) -> Version {
        Version::of(self.0.hash)
    }

    /// The resources on pages that `other` lacks. Shared pages are not read.
    pub(crate) fn unshared<'a>(&'a self, other: &Table) -> Vec<&'a Resource> {
        if self == other {
            return Vec::new();
        }
        let (ours, theirs) = (self.pages(), other.pages());
        let moved = |pages: &[Page], index: usize, page: &Page| pages.get(index) != Some(page);
        let displaced = theirs.iter().enumerate().filter(|(index, page)| moved(ours, *index, page));
        let mut elsewhere: Vec<_> = displaced.map(|(_, page)| page.0.hash).collect();
        elsewhere.sort_unstable();
        ours.iter()
            .enumerate()
            .filter(|(index, page)| moved(theirs, *index, page) && elsewhere.binary_search(&page.0.hash).is_err())
            .flat_map(|(_, page)| page.resources())
            .collect()
    }
}

impl PartialEq for Page {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.hash == other.0.hash
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash
    }
}

impl Eq for Page {}
impl Eq for Table {}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.resources().fmt(f)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Everything that one proxy may have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View([Table; ResourceType::ALL.len()]);

impl View {
    #[must_use]
    pub fn with(mut self, kind: ResourceType, table: Table) -> Self {
        self.0[kind as usize] = table;
        self
    }

    pub fn table(&self, kind: ResourceType) -> &Table {
        &self.0[kind as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (ResourceType, &Table)> {
        ResourceType::ALL.into_iter().zip(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(names: &[&str]) -> Page {
        Page::new(names.iter().map(|name| Resource::new(ResourceType::Cluster, name, Vec::new())).collect())
    }

    #[test]
    fn shared_pages_are_skipped_even_when_they_move() {
        let old = Table::new(vec![page(&["a"]), page(&["b"]), page(&["c"])]);
        let new = Table::new(vec![page(&["a"]), page(&["d", "e"]), page(&["b"])]);
        let names = |resources: Vec<&Resource>| resources.iter().map(|r| r.name()).collect::<String>();
        assert_eq!(names(new.unshared(&old)), "de");
        assert_eq!(names(old.unshared(&new)), "c");
    }

    #[test]
    fn paging_does_not_affect_equality() {
        assert_eq!(Table::new(vec![page(&["a", "b"])]), Table::new(vec![page(&["b"]), page(&[]), page(&["a"])]));
    }
}
