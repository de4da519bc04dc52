//! A party's keys and mailbox in one job, and the branches of work that use them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tallix_tensor::Word;

use crate::mailbox::{Mailbox, Pace};
use crate::masks::{MaskStream, Step};
use crate::{Key, Link, Protocol};

/// What all of a party's branches share.
pub(crate) struct Seat {
    pub protocol: Protocol,
    pub index: usize,
    pub mailbox: RefCell<Mailbox>,
    /// By peer.
    streams: Vec<Option<MaskStream>>,
    /// How many have been started. All parties start them in the same order.
    branches: Cell<u64>,
}

impl Seat {
    pub fn new(protocol: Protocol, index: usize, keys: &[Option<Key>], link: Box<dyn Link>) -> Self {
        let pace = if index < protocol.evaluators() {
            Pace::Lockstep
        } else {
            Pace::Ahead
        };
        Self {
            protocol,
            index,
            mailbox: RefCell::new(Mailbox::new(link, protocol.parties(), pace)),
            streams: keys.iter().map(|key| key.as_ref().map(MaskStream::new)).collect(),
            branches: Cell::new(0),
        }
    }
}

/// A sequence of steps. It has a number that no other branch has, and cannot be cloned, so no step is handed out twice.
pub(crate) struct Branch {
    pub seat: Rc<Seat>,
    number: u64,
    steps: Cell<u32>,
    /// In test builds, a bit for each step and peer, which is set once that pad has been drawn.
    drawn: RefCell<Vec<u64>>,
}

impl Branch {
    pub fn start(seat: &Rc<Seat>) -> Self {
        let number = seat.branches.get();
        seat.branches.set(number + 1);
        Self {
            seat: Rc::clone(seat),
            number,
            steps: Cell::new(0),
            drawn: RefCell::default(),
        }
    }

    pub fn step(&self) -> Step {
        let index = self.steps.get();
        self.steps
            .set(index.checked_add(1).expect("no branch comes near 2^32 steps"));
        Step {
            branch: self.number,
            index,
        }
    }

    /// The pad that this party and `peer` both get for `step`. Nobody else can compute it.
    pub fn pad<W: Word>(&self, peer: usize, step: Step, count: usize, width: usize) -> Vec<W> {
        debug_assert!(self.is_first_draw(peer, step), "a pad is used twice");
        let stream = self.seat.streams[peer]
            .as_ref()
            .expect("every other party shares a key");
        let pad = stream.draw(step, count, width);
        #[cfg(test)]
        let pad = crate::probe::tamper([self.seat.index, peer], step, width, pad);
        pad
    }

    fn is_first_draw(&self, peer: usize, step: Step) -> bool {
        let position = step.index as usize * self.seat.streams.len() + peer;
        let word = position / 64;
        let bit = 1 << (position % 64);
        let mut drawn = self.drawn.borrow_mut();
        if drawn.len() <= word {
            drawn.resize(word + 1, 0);
        }
        let is_first = drawn[word] & bit == 0;
        drawn[word] |= bit;
        is_first && step.branch == self.number
    }
}

#[cfg(test)]
mod tests {
    use tallix_tensor::Z64;

    use super::*;
    use crate::local::Simulation;

    #[test]
    #[should_panic(expected = "a pad is used twice")]
    fn drawing_a_pad_twice_is_caught() {
        Simulation::new(Protocol::Aby3, 1).run(|party| {
            let branch = Branch::start(&party.seat);
            let step = branch.step();
            let peer = (party.index() + 1) % 3;
            for _ in 0..2 {
                branch.pad::<Z64>(peer, step, 1, 64);
            }
        });
    }
}
