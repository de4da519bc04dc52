//! One party in one job.

use std::rc::Rc;

use tallix_engine::{Traffic, drive};
use tallix_tensor::Ring;

use crate::branch::Branch;
use crate::exchange::Role;
use crate::strand::{Seat, Strand};
use crate::{Key, Link, LinkError, PartyEngine, Protocol};

const IS_MAIN: &str = "a party holds its main strand";

/// Its clones are the same party.
#[derive(Clone)]
pub struct Party {
    pub(crate) strand: Rc<Strand>,
}

impl Party {
    /// `keys` has the key shared with each other party, and `None` at `index`.
    pub fn new(protocol: Protocol, index: usize, keys: &[Option<Key>], link: Box<dyn Link>) -> Self {
        Self {
            strand: Rc::new(Strand::main(Seat::new(protocol, index, keys, link))),
        }
    }

    /// Lets it spread tiles over so many threads, with the one that runs it. Its messages stay the same.
    pub fn with_threads(self, threads: usize) -> Self {
        let main = self.strand.main.as_ref().expect(IS_MAIN);
        main.crew.most_hands.set(threads.saturating_sub(1));
        self
    }

    /// An engine on a new branch. All parties must ask for theirs in the same order.
    pub fn engine<R: Ring>(&self) -> PartyEngine<R> {
        PartyEngine::new(Role::on(Branch::start(&self.strand).expect(IS_MAIN)))
    }

    pub fn index(&self) -> usize {
        self.strand.seat.index
    }

    pub fn traffic(&self) -> Traffic {
        self.strand.seat.traffic()
    }

    /// From now on this party sends nothing, and the run fails at the end of the round.
    pub fn abandon(&self) {
        self.strand.seat.post().abandon();
    }

    /// Drives `task`, which calls this party's engines, to its end on this thread.
    pub fn run<T>(&self, task: impl Future<Output = T>) -> Result<T, LinkError> {
        let strand = &self.strand;
        let result = drive(task, || {
            strand.flush();
            strand.seat.post().end_round()
        })?;
        strand.flush();
        strand.finish();
        strand.seat.post().finish()?;
        Ok(result)
    }
}
