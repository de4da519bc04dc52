//! Measures what each op of the program text costs.
//!
//! It reads clocks and counts of bytes and rounds, and never a value.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tallix_engine::Engine;
use tallix_ir::{Instruction, Op, Site, SiteKey};

/// What one party spent on one op of the program text.
#[derive(Clone, Default)]
pub struct OpCost {
    pub site: Arc<Site>,
    /// Spent in its polls.
    pub time: Duration,
    /// Sent, and not received.
    pub bytes: u64,
    /// Ops that run side by side share rounds, so these add up to more than a job has.
    pub rounds: u64,
}

#[derive(Default)]
pub(super) struct Meter {
    costs: RefCell<BTreeMap<SiteKey, OpCost>>,
    /// Whether an op is being measured, whose cost then covers the ops nested in it, such as a reduction's body.
    is_measuring: Cell<bool>,
}

impl Meter {
    /// Charges one round of an instruction's work to it. It is polled once in each round, and is pending only if
    /// it needs another. For a loop or a branch, the ops inside are charged, and the selection among a secret branch's
    /// results counts only in the job's total.
    pub fn poll<T>(&self, engine: &impl Engine, instruction: &Instruction, work: impl FnOnce() -> Poll<T>) -> Poll<T> {
        if self.is_measuring.get() || matches!(instruction.op, Op::While | Op::Case) {
            return work();
        }
        let start = Instant::now();
        let sent_before = engine.sent_bytes();
        self.is_measuring.set(true);
        let poll = work();
        self.is_measuring.set(false);

        let site = &instruction.site;
        let mut costs = self.costs.borrow_mut();
        let cost = costs.entry(site.key()).or_insert_with(|| OpCost {
            site: site.clone(),
            ..OpCost::default()
        });
        cost.time += start.elapsed();
        cost.bytes += engine.sent_bytes() - sent_before;
        cost.rounds += u64::from(poll.is_pending());
        poll
    }

    /// In the order of the program text.
    pub fn costs(&self) -> Vec<OpCost> {
        self.costs.borrow().values().cloned().collect()
    }
}
