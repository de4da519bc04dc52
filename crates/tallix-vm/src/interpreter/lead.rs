//! Limits what the steps that run ahead of their turn hold.
//!
//! It is a step's turn when all before it have finished, and then it may always start. Any later step is charged for
//! what it holds, until its results have been read or its turn has come. So a region never needs more than it would in
//! order, plus its allowance. Charges follow from the program alone, so all parties start the same steps in the same
//! round.

use crate::plan::{Bytes, Plan};

#[derive(Clone, Copy, Default)]
struct Account {
    charge: Bytes,
    /// Reads of the step's results that have not ended.
    reads: usize,
    is_finished: bool,
}

pub(super) struct Lead<'a> {
    plan: &'a Plan<'a>,
    accounts: Vec<Account>,
    /// The first step that has not finished.
    turn: usize,
    charged: Bytes,
}

impl<'a> Lead<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let mut accounts = vec![Account::default(); plan.steps.len()];
        let read_slots = plan.steps.iter().flat_map(|step| &step.inputs).chain(&plan.results);
        for maker in read_slots.filter_map(|&slot| plan.makers[slot]) {
            accounts[maker].reads += 1;
        }
        Self {
            plan,
            accounts,
            turn: 0,
            charged: 0,
        }
    }

    /// Charges the step, or returns false if there is no room for it yet.
    pub fn try_start(&mut self, step: usize) -> bool {
        let charge = if step == self.turn {
            0
        } else {
            self.plan.needs.steps[step].running()
        };
        let has_room = self.charged + charge <= self.plan.needs.lead;
        if has_room {
            self.charged += charge;
            self.accounts[step].charge = charge;
        }
        has_room
    }

    pub fn finish(&mut self, step: usize) {
        let footprint = self.plan.needs.steps[step];
        self.accounts[step].is_finished = true;
        let is_read = self.accounts[step].reads > 0;
        self.lower_charge(step, if is_read { footprint.results } else { 0 });
        // A view goes on reading its operand for as long as it is read itself.
        if !(footprint.is_view && is_read) {
            self.end_reads(step);
        }
        while self.accounts.get(self.turn).is_some_and(|account| account.is_finished) {
            self.lower_charge(self.turn, 0);
            self.turn += 1;
        }
        if self.turn < self.accounts.len() {
            self.lower_charge(self.turn, 0);
        }
    }

    fn lower_charge(&mut self, step: usize, most: Bytes) {
        let refund = self.accounts[step].charge.saturating_sub(most);
        self.accounts[step].charge -= refund;
        self.charged -= refund;
    }

    fn end_reads(&mut self, reader: usize) {
        let plan = self.plan;
        let mut readers = vec![reader];
        while let Some(reader) = readers.pop() {
            for maker in plan.steps[reader].inputs.iter().filter_map(|&slot| plan.makers[slot]) {
                self.accounts[maker].reads -= 1;
                if self.accounts[maker].reads == 0 {
                    self.lower_charge(maker, 0);
                    if plan.needs.steps[maker].is_view {
                        readers.push(maker);
                    }
                }
            }
        }
    }
}
