use std::collections::VecDeque;

use bytes::Buf;

use crate::names::Name;
use crate::resource::{Resource, ResourceType, Variant, Version, put_text};

/// An encoded response of either variant. It points to its resources' shared chunks and copies none.
pub(crate) struct Response {
    pub(crate) kind: ResourceType,
    variant: Variant,
    /// Every field but the resources.
    head: Vec<u8>,
    resources: Vec<Resource>,
    remaining: usize,
    at: Position,
}

#[derive(Default)]
struct Position {
    /// Zero is the head; the resources follow.
    item: usize,
    /// Zero is a resource's envelope; its chunks follow.
    part: usize,
    offset: usize,
}

impl Response {
    /// Cuts after about `limit` bytes. The first part has the removals. Only the last has a version, and only its
    /// acknowledgement counts.
    pub(super) fn in_parts(
        kind: ResourceType,
        variant: Variant,
        (version, nonce): (Version, u64),
        mut resources: Vec<Resource>,
        mut removed: &[Name],
        limit: usize,
    ) -> VecDeque<Self> {
        let (mut parts, mut size) = (VecDeque::new(), 0usize);
        let mut cuts = vec![0];
        for (index, resource) in resources.iter().enumerate() {
            if size >= limit {
                cuts.push(index);
                size = 0;
            }
            size += resource.wire_size(variant);
        }
        for (number, cut) in cuts.windows(2).enumerate() {
            let (part, nonce) = (resources[cut[0]..cut[1]].to_vec(), format!("{nonce}.{number}"));
            parts.push_back(Self::new(kind, variant, ("", &nonce), part, std::mem::take(&mut removed)));
        }
        resources.drain(..cuts[cuts.len() - 1]);
        parts.push_back(Self::new(kind, variant, (&version.to_string(), &nonce.to_string()), resources, removed));
        parts
    }

    fn new(
        kind: ResourceType,
        variant: Variant,
        (version, nonce): (&str, &str),
        resources: Vec<Resource>,
        removed: &[Name],
    ) -> Self {
        // Both variants give these fields the same numbers.
        let mut head = Vec::with_capacity(128);
        put_text(&mut head, 1, version);
        put_text(&mut head, 4, kind.type_url());
        put_text(&mut head, 5, nonce);
        if variant == Variant::Delta {
            removed.iter().for_each(|name| put_text(&mut head, 6, name.as_str()));
        }
        let remaining = head.len() + resources.iter().map(|resource| resource.wire_size(variant)).sum::<usize>();
        Self { kind, variant, head, resources, remaining, at: Position::default() }
    }

    /// The current part, or `None` past the last one of the current item.
    fn part(&self) -> Option<&[u8]> {
        let Some(index) = self.at.item.checked_sub(1) else {
            return (self.at.part == 0).then_some(&self.head);
        };
        let resource = self.resources.get(index)?;
        match self.at.part.checked_sub(1) {
            None => Some(resource.envelope(self.variant)),
            Some(index) => resource.chunks().get(index).map(|chunk| &chunk.bytes()[..]),
        }
    }
}

impl Buf for Response {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        self.part().map_or(&[], |part| &part[self.at.offset..])
    }

    fn advance(&mut self, count: usize) {
        self.remaining -= count;
        self.at.offset += count;
        while self.at.item <= self.resources.len() {
            match self.part().map(<[u8]>::len) {
                Some(size) if self.at.offset < size => return,
                Some(size) => self.at = Position { part: self.at.part + 1, offset: self.at.offset - size, ..self.at },
                None => self.at = Position { item: self.at.item + 1, part: 0, ..self.at },
            }
        }
    }
}
