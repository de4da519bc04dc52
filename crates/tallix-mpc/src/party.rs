//! One party's state in a job, and the lockstep driver.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use tallix_engine::Traffic;
use tallix_tensor::{Ring, Word};

use crate::branch::{Branch, Seat};
use crate::exchange::Role;
use crate::masks::Step;
use crate::{Forecast, Key, Link, LinkError, PartyEngine, Protocol};

pub struct Party {
    pub(crate) seat: Rc<Seat>,
    pub(crate) forecast: Option<RefCell<Forecast>>,
}

impl Party {
    /// The stack for a thread that runs a job. Regions nest, and so do the futures that run them.
    pub const STACK_BYTES: usize = 64 << 20;

    /// `keys` has the key shared with each other party, and `None` at `index`.
    pub fn new(protocol: Protocol, index: usize, keys: &[Option<Key>], link: Box<dyn Link>) -> Self {
        Self {
            seat: Rc::new(Seat::new(protocol, index, keys, link)),
            forecast: None,
        }
    }

    /// An engine on a new branch. All parties must ask for theirs in the same order.
    pub fn engine<R: Ring>(&self) -> PartyEngine<R> {
        PartyEngine::new(Role::new(&self.seat))
    }

    pub fn protocol(&self) -> Protocol {
        self.seat.protocol
    }

    pub fn index(&self) -> usize {
        self.seat.index
    }

    pub fn is_helper(&self) -> bool {
        self.seat.index == self.seat.protocol.helper()
    }

    pub fn traffic(&self) -> Traffic {
        self.forecast.as_ref().map_or_else(
            || self.seat.mailbox.borrow().traffic,
            |forecast| forecast.borrow().traffic(),
        )
    }

    /// Drives `task` to its end on this thread. Each poll is one round: it runs until every part of the task waits,
    /// and then what they queued is sent.
    pub fn run<T>(&self, task: impl Future<Output = T>) -> Result<T, LinkError> {
        let mut task = pin!(task);
        loop {
            match task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => return self.seat.mailbox.borrow_mut().finish().map(|()| result),
                Poll::Pending => {
                    self.forecasts(0, |forecast, _| forecast.end_round());
                    self.seat.mailbox.borrow_mut().end_round()?;
                }
            }
        }
    }

    pub(crate) fn step(&self) -> Step {
        Branch::start(&self.seat).step()
    }

    /// The pad that this party and `peer` both get for `step`.
    pub(crate) fn pad<W: Word>(&self, peer: usize, step: Step, count: usize, width: usize) -> Vec<W> {
        if self.is_forecast() {
            return vec![W::ZERO; count];
        }
        self.seat.streams[peer]
            .as_ref()
            .expect("every other party shares a key")
            .draw(step, count, width)
    }

    /// One at the first evaluator and zero elsewhere: the additive sharing of the constant 1.
    pub(crate) fn share_of_one<W: Word>(&self) -> W {
        if self.seat.index == 0 { W::ONE } else { W::ZERO }
    }
}

/// Waits for the driver to end the round.
pub async fn next_round() {
    let mut waited = false;
    poll_fn(|_| {
        if std::mem::replace(&mut waited, true) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
}
