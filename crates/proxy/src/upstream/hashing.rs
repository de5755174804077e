//! Consistent hashing. The keys and the hash function are Envoy's, so that callers agree whichever proxy they have.

use lateen_model::Balancer;
use xxhash_rust::xxh64::xxh64;

const DEFAULT_RING_SIZE: u64 = 1024;
const MAX_RING_SIZE: f64 = 8_388_608.0;
const DEFAULT_MAGLEV_SIZE: u64 = 65_537;

/// Leads from a hash to a member's position.
pub(super) enum Table {
    Ring(Vec<(u64, u32)>),
    Maglev(Vec<u32>),
}

impl Table {
    /// Takes each member's key and share. There is at least one, and the shares add up to 1.
    pub(super) fn new(balancer: Balancer, members: Vec<(String, f64)>) -> Self {
        match balancer {
            Balancer::Maglev { table_size } => maglev(&members, table_size.unwrap_or(DEFAULT_MAGLEV_SIZE).max(2)),
            Balancer::RingHash { minimum_size: Some(size) } => ring(&members, size.max(1)),
            _ => ring(&members, DEFAULT_RING_SIZE),
        }
    }

    pub(super) fn find(&self, hash: u64) -> usize {
        match self {
            Self::Ring(ring) => ring[ring.partition_point(|(point, _)| *point < hash) % ring.len()].1 as usize,
            Self::Maglev(slots) => slots[(hash % slots.len() as u64) as usize] as usize,
        }
    }
}

fn ring(members: &[(String, f64)], minimum_size: u64) -> Table {
    let smallest = members.iter().map(|(_, share)| *share).fold(1.0, f64::min);
    let size = ((smallest * minimum_size as f64).ceil() / smallest).min(MAX_RING_SIZE);
    let (mut ring, mut due) = (Vec::new(), 0.0);
    for ((key, share), position) in members.iter().zip(0..) {
        due += size * share;
        let points = 0..(due.ceil() as usize).saturating_sub(ring.len());
        ring.extend(points.map(|point| (xxh64(format!("{key}_{point}").as_bytes(), 0), position)));
    }
    ring.sort_unstable();
    Table::Ring(ring)
}

/// Members take turns to claim the next free slot in an order of their own, and lighter ones skip turns.
fn maglev(members: &[(String, f64)], size: u64) -> Table {
    const FREE: u32 = u32::MAX;
    let largest = members.iter().map(|(_, share)| *share).fold(0.0, f64::max);
    let mut order: Vec<_> = members.iter().zip(0..).collect();
    order.sort_by_key(|((key, _), _)| key);
    let start = |key: &str| (xxh64(key.as_bytes(), 0) % size, xxh64(key.as_bytes(), 1) % (size - 1) + 1, 0.0);
    let mut claims: Vec<_> = order.iter().map(|((key, _), _)| start(key)).collect();
    let (mut slots, mut filled) = (vec![FREE; size as usize], 0);
    for round in 1.. {
        for (((_, share), position), (slot, step, spent)) in order.iter().zip(&mut claims) {
            if f64::from(round) * share < *spent {
                continue;
            }
            *spent += largest;
            // The size is prime, so the steps reach every slot. Should it not be, the search goes on one by one.
            let mut tries = 0..size;
            while slots[*slot as usize] != FREE {
                *slot = (*slot + tries.next().map_or(1, |_| *step)) % size;
            }
            slots[*slot as usize] = *position;
            filled += 1;
            if filled == size {
                return Table::Maglev(slots);
            }
        }
    }
    Table::Maglev(slots)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_weights_and_few_move_when_a_member_leaves() {
        let members = |weights: &[f64]| {
            let total: f64 = weights.iter().sum();
            weights.iter().zip(1..).map(|(weight, n)| (format!("10.0.0.{n}:80"), weight / total)).collect()
        };
        for balancer in [Balancer::RingHash { minimum_size: Some(4096) }, Balancer::Maglev { table_size: None }] {
            let choices = |weights| {
                let table = Table::new(balancer, members(weights));
                (0..10_000_u32).map(|key| table.find(xxh64(&key.to_le_bytes(), 0))).collect::<Vec<_>>()
            };
            let (before, after) = (choices(&[2.0, 1.0, 1.0, 1.0]), choices(&[2.0, 1.0, 1.0]));
            assert!((3700..4300).contains(&before.iter().filter(|it| **it == 0).count()), "{balancer:?}");
            let moved = before.iter().zip(&after).filter(|(old, new)| **old != 3 && old != new).count();
            assert!(moved < 1500, "{balancer:?} moved {moved}");
        }
    }
}
