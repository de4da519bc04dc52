//! An engine with no data and no peers. It adds up the costs that another engine declares.
//!
//! Each call waits for as many rounds as the real one would, so calls overlap just as they do in a job.

mod calls;
mod forecast;
mod sizes;

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::rc::Rc;

use tallix_tensor::gemm::Layout;

pub use self::forecast::Forecast;
pub use self::sizes::{Absent, BitCount, NumberCount, TermCount};
use crate::{Branch, Cost, Operation, Profile, Round, Tiles, drive, next_round};

/// What calls cost in one ring.
struct Prices {
    profile: Box<dyn Profile>,
    /// By operation and count. Working a cost out takes far longer than charging it.
    known_costs: RefCell<HashMap<(Operation, usize), Rc<Cost>>>,
}

/// What all branches of a counter share.
struct Tally {
    in_own_ring: Prices,
    in_wide_ring: Prices,
    forecast: RefCell<Forecast>,
}

#[derive(Clone)]
pub struct Counter {
    tally: Rc<Tally>,
    /// How many alike tiles this branch stands for.
    copies: u64,
    is_wide: bool,
}

impl Counter {
    pub fn new(profile: impl Profile + 'static) -> Self {
        let prices = |profile| Prices {
            profile,
            known_costs: RefCell::default(),
        };
        let tally = Tally {
            forecast: RefCell::new(Forecast::new(profile.links())),
            in_wide_ring: prices(profile.wide()),
            in_own_ring: prices(Box::new(profile)),
        };
        Self {
            tally: Rc::new(tally),
            copies: 1,
            is_wide: false,
        }
    }

    /// Drives `task`, which calls this counter, to its end.
    pub fn run<T>(&self, task: impl Future<Output = T>) -> T {
        let Ok(result) = drive(task, || {
            self.tally.forecast.borrow_mut().end_round();
            Ok::<(), Infallible>(())
        });
        result
    }

    pub fn forecast(&self) -> Forecast {
        self.tally.forecast.borrow().clone()
    }

    fn prices(&self) -> &Prices {
        if self.is_wide {
            &self.tally.in_wide_ring
        } else {
            &self.tally.in_own_ring
        }
    }

    fn cost(&self, operation: Operation, count: usize) -> Rc<Cost> {
        let prices = self.prices();
        let mut known_costs = prices.known_costs.borrow_mut();
        let cost = known_costs
            .entry((operation, count))
            .or_insert_with_key(|(operation, _)| Rc::new(prices.profile.cost(operation, count)));
        Rc::clone(cost)
    }

    fn add(&self, round: Round) {
        let all_copies = Round {
            ahead: round.ahead * self.copies,
            exchanged: round.exchanged * self.copies,
        };
        self.tally.forecast.borrow_mut().add(all_copies);
    }

    async fn spend(&self, cost: &Cost) {
        for &round in &cost.rounds {
            self.add(round);
            next_round().await;
        }
        self.add(Round {
            ahead: cost.trailing,
            exchanged: 0,
        });
    }

    async fn charge(&self, operation: Operation, count: usize) {
        self.spend(&self.cost(operation, count)).await;
    }

    async fn settle(&self, terms: TermCount, operation: Operation) -> NumberCount {
        let product = self.cost(Operation::Product, terms.count);
        self.spend(&Cost::clone(&product).side_by_side(terms.products)).await;
        self.charge(operation, terms.count).await;
        NumberCount(terms.count)
    }

    async fn multiply(&self, x: &Layout, y: &Layout) -> TermCount {
        let rows = x.lines.count();
        let columns = y.lines.count();
        let depth = x.depth.count();
        let count = x.batches.count() * rows * columns;
        self.charge(Operation::MatrixProduct { rows, columns, depth }, count)
            .await;
        TermCount::paid(count)
    }

    /// One branch for all whole tiles if they are alike, and one for the rest.
    fn fold(&self, tiles: &Tiles) -> Vec<Branch<Self>> {
        let branch = |elements, copies: usize| {
            let engine = Self {
                copies: self.copies * copies as u64,
                ..self.clone()
            };
            Branch { engine, elements }
        };
        let whole_tiles = tiles.elements.len() / tiles.length;
        if !tiles.are_alike || whole_tiles == 0 {
            return tiles.ranges().map(|elements| branch(elements, 1)).collect();
        }
        let whole_end = tiles.elements.start + whole_tiles * tiles.length;
        let mut branches = vec![branch(whole_end - tiles.length..whole_end, whole_tiles)];
        if whole_end < tiles.elements.end {
            branches.push(branch(whole_end..tiles.elements.end, 1));
        }
        branches
    }
}
