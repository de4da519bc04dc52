//! One party in one job.

use std::rc::Rc;

use tallix_engine::{Traffic, drive};
use tallix_tensor::Ring;

use crate::branch::Seat;
use crate::exchange::Role;
use crate::{Key, Link, LinkError, PartyEngine, Protocol};

/// Its clones are the same party.
#[derive(Clone)]
pub struct Party {
    pub(crate) seat: Rc<Seat>,
}

impl Party {
    /// `keys` has the key shared with each other party, and `None` at `index`.
    pub fn new(protocol: Protocol, index: usize, keys: &[Option<Key>], link: Box<dyn Link>) -> Self {
        Self {
            seat: Rc::new(Seat::new(protocol, index, keys, link)),
        }
    }

    /// An engine on a new branch. All parties must ask for theirs in the same order.
    pub fn engine<R: Ring>(&self) -> PartyEngine<R> {
        PartyEngine::new(Role::new(&self.seat))
    }

    pub fn index(&self) -> usize {
        self.seat.index
    }

    pub fn traffic(&self) -> Traffic {
        self.seat.mailbox.borrow().traffic
    }

    /// From now on this party sends nothing, and the run fails at the end of the round.
    pub fn abandon(&self) {
        self.seat.mailbox.borrow_mut().abandon();
    }

    /// Drives `task`, which calls this party's engines, to its end on this thread.
    pub fn run<T>(&self, task: impl Future<Output = T>) -> Result<T, LinkError> {
        let result = drive(task, || self.seat.mailbox.borrow_mut().end_round())?;
        self.seat.mailbox.borrow_mut().finish()?;
        Ok(result)
    }
}
