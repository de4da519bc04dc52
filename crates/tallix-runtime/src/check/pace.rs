//! Keeps the dealer of a check in step with the party that compares. It has far less to do, so all that it deals
//! would pile up.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

pub(super) enum Pace {
    Leader(Sender<()>),
    Follower(Receiver<()>),
}

impl Pace {
    /// Both call this after each step. A party that has failed is gone, and the other then finds out from its link.
    pub fn keep(&self) {
        match self {
            Self::Leader(steps) => steps.send(()).unwrap_or_default(),
            Self::Follower(steps) => steps.recv().unwrap_or_default(),
        }
    }
}

/// The two ends, until each party's thread takes its own.
pub(super) struct Paces(Mutex<[Option<Pace>; 2]>);

impl Paces {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self(Mutex::new([Some(Pace::Follower(receiver)), Some(Pace::Leader(sender))]))
    }

    pub fn take(&self, is_leader: bool) -> Pace {
        let mut ends = self.0.lock().expect("nothing panics under this lock");
        ends[usize::from(is_leader)].take().expect("there are two parties")
    }
}
