//! The threads among which a party spreads the tiles of one job.
//!
//! A tile blocks while it waits for a peer. So each job has threads of its own: with shared ones, two jobs could each
//! hold at one party the threads that the other needs at another.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Poll;
use std::thread::Builder;

use tallix_engine::STACK_BYTES;

use crate::strand::{Main, Strand};
use crate::wave::{MakeTask, Share, Wave};

/// A thread is woken in each round, which fewer tiles do not pay for.
const TILES_FOR_A_THREAD: usize = 3;

const HAS_PANICKED: &str = "a thread of the crew has panicked";

enum Order {
    /// Answered with a report.
    Poll(Arc<Wave>),
    /// The wave with this number is over.
    Forget(u64),
}

/// A thread besides the job's own. It ends when this is dropped.
struct Hand {
    orders: Sender<Order>,
    reports: Receiver<Poll<()>>,
}

impl Hand {
    fn spawn(thread: usize) -> std::io::Result<Self> {
        let (orders, own_orders) = channel();
        let (own_reports, reports) = channel();
        let builder = Builder::new().name("tiles".into()).stack_size(STACK_BYTES);
        builder.spawn(move || obey(thread, &own_orders, &own_reports))?;
        Ok(Self { orders, reports })
    }
}

fn obey(thread: usize, orders: &Receiver<Order>, reports: &Sender<Poll<()>>) {
    let mut shares = HashMap::new();
    for order in orders {
        match order {
            Order::Poll(wave) => {
                let share = shares.entry(wave.number).or_insert_with(|| Share::new(wave, thread));
                // Nobody listens if the job has ended.
                let _ = reports.send(share.poll());
            }
            Order::Forget(number) => drop(shares.remove(&number)),
        }
    }
}

pub(crate) struct Crew {
    most_hands: usize,
    /// They start when a wave first has work for them.
    hands: RefCell<Vec<Hand>>,
}

impl Crew {
    pub fn new(threads: usize) -> Self {
        Self {
            most_hands: threads.saturating_sub(1),
            hands: RefCell::default(),
        }
    }

    /// The threads for so many tiles, with the job's own. If the system refuses one, fewer do the same work.
    fn muster(&self, tiles: usize) -> usize {
        let wanted = (tiles / TILES_FOR_A_THREAD).saturating_sub(1);
        let wanted = wanted.min(self.most_hands);
        let mut hands = self.hands.borrow_mut();
        while hands.len() < wanted
            && let Ok(hand) = Hand::spawn(hands.len() + 1)
        {
            hands.push(hand);
        }
        1 + wanted.min(hands.len())
    }

    /// One round of all of a wave's tiles.
    fn poll(&self, wave: &Arc<Wave>, own: &mut Share) -> Poll<()> {
        let hands = &self.hands.borrow()[..wave.threads - 1];
        wave.start_round();
        for hand in hands {
            hand.orders.send(Order::Poll(Arc::clone(wave))).expect(HAS_PANICKED);
        }
        let mut are_ready = own.poll().is_ready();
        for hand in hands {
            are_ready &= hand.reports.recv().expect(HAS_PANICKED).is_ready();
        }
        if !are_ready {
            return Poll::Pending;
        }
        for hand in hands {
            hand.orders.send(Order::Forget(wave.number)).expect(HAS_PANICKED);
        }
        Poll::Ready(())
    }
}

/// Runs a task for each tile, beside the main strand.
pub(crate) async fn spread(strand: &Strand, main: &Main, tiles: Vec<Range<usize>>, make_task: MakeTask) {
    let number = main.number_branches(tiles.len());
    let threads = main.crew.muster(tiles.len());
    let wave = Arc::new(Wave::new(Arc::clone(&strand.seat), number, tiles, make_task, threads));
    let mut own = Share::new(Arc::clone(&wave), 0);
    poll_fn(|_| {
        // What the main strand has sent so far comes before the tiles' parcels.
        strand.flush();
        main.crew.poll(&wave, &mut own)
    })
    .await;
}
