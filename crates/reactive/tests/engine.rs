//! A toy domain: items have a price and a shelf, and members pay half for items marked as offers.

use std::{collections::BTreeMap, rc::Rc};

use lateen_reactive::{Collection, Context, Engine, Question, Watch};
use proptest::{prelude::*, test_runner::RngSeed};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Customer {
    member: bool,
    favourite: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Item {
    price: u32,
    shelf: u8,
    offer: bool,
    gift: bool,
}

struct Items;
impl Collection for Items {
    type Key = u8;
    type Value = Item;
}

struct Customers;
impl Collection for Customers {
    type Key = u8;
    type Value = Customer;
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct IsMember;
impl Question<Customer> for IsMember {
    type Answer = bool;
    const SHELVES: bool = true;
    fn answer(&self, customer: &Customer) -> bool {
        customer.member
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Favours(u8);
impl Question<Customer> for Favours {
    type Answer = bool;
    fn answer(&self, customer: &Customer) -> bool {
        customer.favourite == self.0
    }
}

type Cx<'g> = Context<'g, Customer>;

fn by_shelf(cx: &Cx, id: &u8) -> Vec<(u8, u8)> {
    cx.input::<Items>(id).map(|item| (item.shelf, *id)).into_iter().collect()
}

fn price(cx: &Cx, id: &u8) -> u32 {
    match cx.input::<Items>(id) {
        Some(item) if item.gift && cx.ask(Favours(*id)) => 0,
        Some(item) if item.offer && cx.ask(IsMember) => item.price / 2,
        item => item.map_or(0, |item| item.price),
    }
}

fn shelf_total(cx: &Cx, shelf: &u8) -> u32 {
    cx.lookup(by_shelf, shelf).iter().map(|id| cx.get(price, id)).sum()
}

fn bill(cx: &Cx, customer: &u8) -> Option<[u32; 2]> {
    let customer = Rc::new(cx.input::<Customers>(customer)?);
    Some(cx.about(customer, |cx| [0, 1].map(|shelf| cx.get(shelf_total, &shelf))))
}

struct Shop {
    engine: Engine<Customer>,
    bills: Watch<Customer, u8, Option<[u32; 2]>>,
}

impl Shop {
    fn new() -> Self {
        let mut engine = Engine::default();
        engine.index::<Items, _, _>(by_shelf, |_| true);
        Self { engine, bills: Watch::new(bill) }
    }

    fn with_customers(count: u8) -> Self {
        let mut shop = Self::new();
        for id in 0..count {
            shop.serve(id, Some(Customer { member: id % 2 == 0, favourite: id }));
        }
        shop
    }

    fn serve(&mut self, id: u8, customer: Option<Customer>) {
        self.engine.set::<Customers>(&id, customer);
        match customer {
            Some(_) => self.bills.add(&self.engine, id),
            None => self.bills.remove(&self.engine, &id),
        }
    }

    fn changes(&mut self) -> Vec<(u8, Option<[u32; 2]>)> {
        let changes = self.bills.changes(&mut self.engine);
        self.engine.sweep();
        changes
    }

    /// The runs of `price`, `shelf_total` and `bill`.
    fn runs(&mut self) -> [u64; 3] {
        let runs = self.engine.take_runs();
        ["engine::price", "engine::shelf_total", "engine::bill"].map(|name| runs.get(name).copied().unwrap_or(0))
    }
}

const PLAIN: Item = Item { price: 10, shelf: 0, offer: false, gift: false };

#[test]
fn subjects_share_a_result_until_it_asks_about_them() {
    let mut shop = Shop::with_customers(100);
    shop.engine.set::<Items>(&1, Some(PLAIN));
    assert_eq!(shop.changes().len(), 100);
    assert_eq!(shop.runs(), [1, 2, 100]);

    shop.engine.set::<Items>(&1, Some(Item { offer: true, ..PLAIN }));
    let changes = shop.changes();
    assert_eq!(changes.len(), 50, "only members pay another price");
    assert!(changes.iter().all(|(id, bill)| id % 2 == 0 && *bill == Some([5, 0])));
    assert_eq!(shop.runs()[..2], [2, 2], "once for members, once for the rest");
}

#[test]
fn an_equal_result_stops_the_change() {
    let mut shop = Shop::with_customers(1);
    shop.engine.set::<Items>(&1, Some(Item { offer: true, ..PLAIN }));
    shop.engine.set::<Items>(&2, Some(Item { shelf: 1, ..PLAIN }));
    shop.changes();
    shop.runs();

    shop.engine.set::<Items>(&1, Some(Item { price: 11, offer: true, ..PLAIN }));
    assert_eq!(shop.changes(), []);
    assert_eq!(shop.runs(), [1, 0, 0]);
}

#[test]
fn churn_leaves_nothing_behind() {
    let mut shop = Shop::with_customers(3);
    shop.changes();
    let size = shop.engine.size();
    for id in 0..200 {
        shop.engine.set::<Items>(&id, Some(Item { gift: true, ..PLAIN }));
        shop.changes();
        shop.engine.set::<Items>(&id, None);
        shop.changes();
    }
    assert_eq!(shop.engine.size(), size);

    (0..3).for_each(|id| shop.serve(id, None));
    shop.changes();
    assert_eq!(shop.engine.size(), 0);
}

#[derive(Clone, Debug)]
enum Edit {
    Item(u8, Option<Item>),
    Customer(u8, Option<Customer>),
}

fn edit() -> impl Strategy<Value = Edit> {
    let item = (0..4u32, 0..3u8, any::<bool>(), any::<bool>());
    let item = item.prop_map(|(price, shelf, offer, gift)| Item { price, shelf, offer, gift });
    let customer = (any::<bool>(), 0..5u8).prop_map(|(member, favourite)| Customer { member, favourite });
    prop_oneof![
        (0..5u8, prop::option::weighted(0.8, item)).prop_map(|(id, item)| Edit::Item(id, item)),
        (0..6u8, prop::option::weighted(0.8, customer)).prop_map(|(id, customer)| Edit::Customer(id, customer)),
    ]
}

fn expected_bill(items: &BTreeMap<u8, Item>, customer: Customer) -> [u32; 2] {
    let price = |(id, item): (&u8, &Item)| match item {
        Item { gift: true, .. } if customer.favourite == *id => 0,
        Item { offer: true, .. } if customer.member => item.price / 2,
        _ => item.price,
    };
    [0, 1].map(|shelf| items.iter().filter(|(_, item)| item.shelf == shelf).map(price).sum())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn reported_results_equal_a_direct_calculation(
        batches in prop::collection::vec(prop::collection::vec(edit(), 1..4), 1..30),
    ) {
        let mut shop = Shop::new();
        let (mut items, mut customers, mut reported) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for batch in batches {
            for edit in batch {
                match edit {
                    Edit::Item(id, item) => {
                        shop.engine.set::<Items>(&id, item);
                        items.remove(&id);
                        items.extend(item.map(|item| (id, item)));
                    }
                    Edit::Customer(id, Some(customer)) => {
                        shop.serve(id, Some(customer));
                        customers.insert(id, customer);
                    }
                    Edit::Customer(id, None) => {
                        shop.serve(id, None);
                        customers.remove(&id);
                        reported.remove(&id);
                    }
                }
            }
            for (id, bill) in shop.changes() {
                prop_assert_ne!(reported.insert(id, bill), Some(bill), "an equal result was reported");
            }
            let expected = customers.iter().map(|(id, customer)| (*id, Some(expected_bill(&items, *customer))));
            prop_assert_eq!(&reported, &expected.collect::<BTreeMap<_, _>>());
        }
    }
}
