//! Carries the parcels of all of a party's strands over its link, in frames.
//!
//! Parcels travel in one order, whichever threads make and read them. So a strand that finds a parcel which should have
//! come after its own knows that the sender is out of step.
//!
//! A failure is sticky: nothing more is sent or received, and the job stops at the end of the round. That keeps error
//! handling out of the kernels.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::{Frame, Link, LinkError, Parcel};

/// A frame leaves as soon as it holds this much, so sending overlaps computing.
const FRAME_BYTES: usize = 192 << 10;
/// What a party that runs ahead gathers over several rounds before it sends.
const AHEAD_FRAME_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// Peers wait for this party in every round.
    Lockstep,
    /// Nobody waits for this party, so its small frames can wait for later rounds. When it sends, it sends to all: a
    /// send to one peer blocks until that one reads on, which may wait for another that lacks what was held back.
    Ahead,
}

/// A parcel, and the party that it is for.
pub(crate) struct Addressed {
    pub to: usize,
    pub parcel: Parcel,
}

#[derive(Default)]
struct Outgoing {
    parcels: Vec<Parcel>,
    bytes: usize,
}

pub(crate) struct Post {
    link: Box<dyn Link>,
    pace: Pace,
    /// By party.
    outgoing: Vec<Outgoing>,
    incoming: Vec<VecDeque<Parcel>>,
    failure: Option<LinkError>,
    pub rounds: u64,
}

impl Post {
    pub fn new(link: Box<dyn Link>, parties: usize, pace: Pace) -> Self {
        Self {
            link,
            pace,
            outgoing: (0..parties).map(|_| Outgoing::default()).collect(),
            incoming: vec![VecDeque::new(); parties],
            failure: None,
            rounds: 0,
        }
    }

    pub fn send(&mut self, parcels: impl IntoIterator<Item = Addressed>) {
        for Addressed { to, parcel } in parcels {
            let outgoing = &mut self.outgoing[to];
            outgoing.bytes += parcel.payload.len();
            outgoing.parcels.push(parcel);
            if outgoing.bytes >= FRAME_BYTES {
                match self.pace {
                    Pace::Lockstep => self.flush(to),
                    Pace::Ahead => self.flush_all(),
                }
            }
        }
    }

    /// The next parcel of the last of `strands`, or `None` after a failure. Those of the others may lie before it.
    pub fn receive(&mut self, from: usize, strands: RangeInclusive<u64>) -> Option<Parcel> {
        // What this party waits for may depend on what it has held back.
        if self.pace == Pace::Ahead {
            self.flush_all();
        }
        let mut place = 0;
        while self.failure.is_none() {
            match self.incoming[from].get(place) {
                None => self.await_frame(from),
                Some(parcel) if parcel.strand == *strands.end() => return self.incoming[from].remove(place),
                Some(parcel) if strands.contains(&parcel.strand) => place += 1,
                Some(_) => self.blame(from),
            }
        }
        None
    }

    fn await_frame(&mut self, from: usize) {
        match self.link.receive(from) {
            Ok(frame) => {
                self.rounds = self.rounds.max(frame.round);
                self.incoming[from].extend(frame.parcels);
            }
            Err(failure) => self.failure = Some(failure),
        }
    }

    fn flush(&mut self, to: usize) {
        let Outgoing { parcels, .. } = std::mem::take(&mut self.outgoing[to]);
        if self.failure.is_none() {
            let round = self.rounds.saturating_add(1);
            self.failure = self.link.send(to, Frame { round, parcels }).err();
        }
    }

    fn flush_all(&mut self) {
        for to in 0..self.outgoing.len() {
            if !self.outgoing[to].parcels.is_empty() {
                self.flush(to);
            }
        }
    }

    /// Fails the job, since `peer` is out of step.
    pub fn blame(&mut self, peer: usize) {
        let party = self.link.name(peer);
        self.failure.get_or_insert(LinkError::OutOfStep { party });
    }

    pub fn abandon(&mut self) {
        self.failure.get_or_insert(LinkError::Cancelled);
    }

    pub fn end_round(&mut self) -> Result<(), LinkError> {
        let has_gathered_enough = self.outgoing.iter().any(|outgoing| outgoing.bytes > AHEAD_FRAME_BYTES);
        if self.pace == Pace::Lockstep || has_gathered_enough {
            self.flush_all();
        }
        match &self.failure {
            Some(failure) => Err(failure.clone()),
            None => self.link.check(),
        }
    }

    /// Sends what is left, and checks that all that arrived was read.
    pub fn finish(&mut self) -> Result<(), LinkError> {
        self.flush_all();
        if let Some(from) = self.incoming.iter().position(|parcels| !parcels.is_empty()) {
            self.blame(from);
        }
        self.end_round()
    }
}
