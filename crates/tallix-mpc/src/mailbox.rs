//! Packs messages into frames, and takes them out in the same order.
//!
//! A message carries no header. Its sender and its receiver each give it a tag, and a frame has a digest of the tags
//! and sizes of its messages. So parties that disagree on what a message is get an error, and never a wrong answer.
//!
//! A failure is sticky: nothing more is sent, receiving leaves its target unchanged, and the job stops at the end of
//! the round. That keeps error handling out of the kernels.

use tallix_engine::Traffic;
use tallix_tensor::Word;
use tallix_tensor::packing::{add_packed, pack, packed_size};

use crate::{Frame, Link, LinkError};

/// A frame leaves as soon as it holds this much, so sending overlaps computing.
const FRAME_BYTES: usize = 192 << 10;
/// A frame that grows past this will probably fill up, so it gets all its room at once.
const SMALL_FRAME_BYTES: usize = 8 << 10;
/// Room for the message that takes a frame past [`FRAME_BYTES`]: one tile of 64-bit words.
const OVERSHOOT_BYTES: usize = 64 << 10;
/// What a party that runs ahead gathers over several rounds before it sends.
const AHEAD_FRAME_BYTES: usize = 16 << 10;
/// Longer messages are cut, which bounds a frame.
const PIECE_WORDS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// Peers wait for this party in every round.
    Lockstep,
    /// Nobody waits for this party, so its small frames can wait for later rounds.
    Ahead,
}

#[derive(Default)]
struct Outgoing {
    payload: Vec<u8>,
    digest: u64,
}

#[derive(Default)]
struct Incoming {
    frame: Option<Frame>,
    read: usize,
    digest: u64,
}

pub(crate) struct Mailbox {
    link: Box<dyn Link>,
    pace: Pace,
    /// By party.
    outgoing: Vec<Outgoing>,
    incoming: Vec<Incoming>,
    failure: Option<LinkError>,
    pub traffic: Traffic,
}

/// Adds a message to a digest. It catches mistakes, and is no defence against a party that cheats.
fn mix(digest: u64, tag: u64, size: usize) -> u64 {
    /// 2^64 over the golden ratio, the usual multiplier for spreading bits.
    const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;
    (digest.rotate_left(23) ^ tag ^ (size as u64) << 40).wrapping_mul(SPREAD)
}

impl Outgoing {
    fn make_room(&mut self, size: usize) {
        let needed = self.payload.len() + size;
        if needed > self.payload.capacity() && needed > SMALL_FRAME_BYTES {
            let whole_frame = FRAME_BYTES + size.max(OVERSHOOT_BYTES);
            self.payload.reserve_exact(whole_frame - self.payload.len());
        }
    }
}

impl Mailbox {
    pub fn new(link: Box<dyn Link>, parties: usize, pace: Pace) -> Self {
        Self {
            link,
            pace,
            outgoing: (0..parties).map(|_| Outgoing::default()).collect(),
            incoming: (0..parties).map(|_| Incoming::default()).collect(),
            failure: None,
            traffic: Traffic::default(),
        }
    }

    /// Queues the low `width` bits of each word, rounded up to at most whole bytes.
    pub fn send<W: Word>(&mut self, to: usize, tag: u64, words: &[W], width: usize) {
        for piece in words.chunks(PIECE_WORDS) {
            let size = packed_size(piece.len(), width);
            let outgoing = &mut self.outgoing[to];
            outgoing.make_room(size);
            pack(piece, width, &mut outgoing.payload);
            outgoing.digest = mix(outgoing.digest, tag, size);
            self.traffic.bytes += size as u64;
            if outgoing.payload.len() >= FRAME_BYTES {
                self.flush(to);
            }
        }
    }

    /// Adds the next message from `from` to `sums`.
    pub fn receive<W: Word>(&mut self, from: usize, tag: u64, sums: &mut [W], width: usize) {
        // What this party waits for may depend on what it has held back.
        if self.pace == Pace::Ahead {
            self.flush_above(0);
        }
        for piece in sums.chunks_mut(PIECE_WORDS) {
            if self.failure.is_none() {
                self.failure = self.receive_piece(from, tag, piece, width).err();
            }
        }
    }

    fn receive_piece<W: Word>(&mut self, from: usize, tag: u64, sums: &mut [W], width: usize) -> Result<(), LinkError> {
        let incoming = &mut self.incoming[from];
        let frame = match &incoming.frame {
            Some(frame) => frame,
            None => incoming.frame.insert(self.link.receive(from)?),
        };
        self.traffic.rounds = self.traffic.rounds.max(frame.round);

        let out_of_step = || LinkError::OutOfStep {
            party: self.link.name(from),
        };
        let size = packed_size(sums.len(), width);
        let bytes = frame
            .payload
            .get(incoming.read..incoming.read + size)
            .ok_or_else(out_of_step)?;
        add_packed(sums, width, bytes);
        incoming.read += size;
        incoming.digest = mix(incoming.digest, tag, size);

        if incoming.read == frame.payload.len() {
            if incoming.digest != frame.digest {
                return Err(out_of_step());
            }
            *incoming = Incoming::default();
        }
        Ok(())
    }

    fn flush(&mut self, to: usize) {
        let Outgoing { payload, digest } = std::mem::take(&mut self.outgoing[to]);
        if self.failure.is_none() {
            let frame = Frame {
                round: self.traffic.rounds.saturating_add(1),
                digest,
                payload: payload.into(),
            };
            self.failure = self.link.send(to, frame).err();
        }
    }

    fn flush_above(&mut self, size: usize) {
        for to in 0..self.outgoing.len() {
            if self.outgoing[to].payload.len() > size {
                self.flush(to);
            }
        }
    }

    pub fn abandon(&mut self) {
        self.failure.get_or_insert(LinkError::Cancelled);
    }

    pub fn end_round(&mut self) -> Result<(), LinkError> {
        self.flush_above(match self.pace {
            Pace::Lockstep => 0,
            Pace::Ahead => AHEAD_FRAME_BYTES,
        });
        match &self.failure {
            Some(failure) => Err(failure.clone()),
            None => self.link.check(),
        }
    }

    /// Sends what is left, and checks that all that arrived was read.
    pub fn finish(&mut self) -> Result<(), LinkError> {
        self.flush_above(0);
        self.end_round()?;
        match self.incoming.iter().position(|incoming| incoming.frame.is_some()) {
            Some(from) => Err(LinkError::OutOfStep {
                party: self.link.name(from),
            }),
            None => Ok(()),
        }
    }
}
