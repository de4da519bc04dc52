//! A party's keys and link in one job, and the strands of work that share them.
//!
//! A *strand* stays on one thread, and its messages keep their order. A party has a main strand, and one for each tile
//! of a large op. Which strands there are follows from shapes, and never from a party's threads.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tallix_engine::{RoundPrice, Traffic};
use tallix_tensor::Word;
use tallix_tensor::packing::packed_size;

use crate::crew::Crew;
use crate::mailbox::Mailbox;
use crate::masks::MaskStream;
use crate::post::{Addressed, Pace, Post};
use crate::{Key, Link, Protocol, ProtocolProfile};

/// Longer messages are cut, which bounds a parcel.
const PIECE_WORDS: usize = 1 << 14;
/// A tile's strand has the number of its branch. That is never 0, which the party's first engine has taken.
const MAIN_STRAND: u64 = 0;

/// What all of a party's strands share.
pub(crate) struct Seat {
    pub protocol: Protocol,
    pub index: usize,
    pub round_price: RoundPrice,
    /// By peer.
    pub streams: Vec<Option<MaskStream>>,
    post: Mutex<Post>,
    sent_bytes: AtomicU64,
}

impl Seat {
    pub fn new(
        protocol: Protocol,
        index: usize,
        keys: &[Option<Key>],
        link: Box<dyn Link>,
        round_price: RoundPrice,
    ) -> Self {
        let pace = if index < protocol.evaluators() {
            Pace::Lockstep
        } else {
            Pace::Ahead
        };
        Self {
            protocol,
            index,
            round_price,
            streams: keys.iter().map(|key| key.as_ref().map(MaskStream::new)).collect(),
            post: Mutex::new(Post::new(link, protocol.parties(), pace)),
            sent_bytes: AtomicU64::new(0),
        }
    }

    pub fn profile(&self, ring_bits: usize) -> ProtocolProfile {
        ProtocolProfile::new(self.protocol, ring_bits, self.round_price)
    }

    /// A panic on another thread ends the job anyway.
    pub fn post(&self) -> MutexGuard<'_, Post> {
        self.post.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes.load(Ordering::Relaxed)
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            bytes: self.sent_bytes(),
            rounds: self.post().rounds,
        }
    }
}

/// What only the main strand has.
pub(crate) struct Main {
    pub crew: Crew,
    /// All parties start their branches in the same order.
    next_branch: Cell<u64>,
}

impl Main {
    /// The first of `count` numbers that no other branch has.
    pub fn number_branches(&self, count: usize) -> u64 {
        self.next_branch.replace(self.next_branch.get() + count as u64)
    }
}

pub(crate) struct Strand {
    pub seat: Arc<Seat>,
    pub main: Option<Main>,
    /// The strands that run beside this one and come before it, and then this one.
    up_to_own: RangeInclusive<u64>,
    mailbox: RefCell<Mailbox>,
}

impl Strand {
    pub fn main(seat: Seat, threads: usize) -> Self {
        let main = Main {
            crew: Crew::new(threads),
            next_branch: Cell::new(0),
        };
        Self {
            main: Some(main),
            ..Self::of_tile(Arc::new(seat), MAIN_STRAND..=MAIN_STRAND)
        }
    }

    pub fn of_tile(seat: Arc<Seat>, up_to_own: RangeInclusive<u64>) -> Self {
        Self {
            mailbox: RefCell::new(Mailbox::new(*up_to_own.end(), seat.protocol.parties())),
            seat,
            main: None,
            up_to_own,
        }
    }

    /// A tile keeps its parcels until it is its turn to post them.
    pub fn send<W: Word>(&self, to: usize, tag: u64, words: &[W], width: usize) {
        let mut mailbox = self.mailbox.borrow_mut();
        for piece in words.chunks(PIECE_WORDS) {
            mailbox.write(to, tag, piece, width);
            let size = packed_size(piece.len(), width);
            self.seat.sent_bytes.fetch_add(size as u64, Ordering::Relaxed);
            if self.main.is_some() && !mailbox.sealed.is_empty() {
                self.seat.post().send(mailbox.sealed.drain(..));
            }
        }
    }

    /// Adds the next message from `from` to `sums`. After a failure it adds nothing.
    pub fn receive<W: Word>(&self, from: usize, tag: u64, sums: &mut [W], width: usize) {
        let mut mailbox = self.mailbox.borrow_mut();
        for piece in sums.chunks_mut(PIECE_WORDS) {
            if !mailbox.has_opened(from) {
                let Some(parcel) = self.seat.post().receive(from, self.up_to_own.clone()) else {
                    return;
                };
                mailbox.open(from, parcel);
            }
            if mailbox.read(from, tag, piece, width).is_err() {
                return self.seat.post().blame(from);
            }
        }
    }

    pub fn take_parcels(&self) -> Vec<Addressed> {
        self.mailbox.borrow_mut().take_all()
    }

    /// Hands all that it has sent to the post.
    pub fn flush(&self) {
        self.seat.post().send(self.take_parcels());
    }

    /// Checks that it has read its parcels to their ends.
    pub fn finish(&self) {
        let mailbox = self.mailbox.borrow();
        if let Some(from) = (0..self.seat.protocol.parties()).find(|&from| mailbox.has_opened(from)) {
            self.seat.post().blame(from);
        }
    }
}
