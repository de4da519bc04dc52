//! Packs messages into frames, and takes them out in the same order.
//!
//! A failure is sticky: nothing more is sent, receiving leaves its target unchanged, and the driver stops the job at
//! the end of the round. That keeps error handling out of the kernels.

use tallix_tensor::Word;
use tallix_tensor::packing::{add_packed, pack, packed_size};

use crate::masks::Step;
use crate::{Frame, Link, LinkError, Protocol, Traffic};

/// A frame leaves as soon as it holds this much, so sending overlaps computing.
const FRAME_BYTES: usize = 192 << 10;
/// The helper's frames wait for later rounds until they hold this much, since nobody waits for a helper that is ahead.
const HELPER_FRAME_BYTES: usize = 16 << 10;
/// Longer messages are cut, which bounds a frame.
const PIECE_WORDS: usize = 1 << 14;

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
    is_helper: bool,
    outgoing: Vec<Outgoing>,
    incoming: Vec<Incoming>,
    failure: Option<LinkError>,
    pub traffic: Traffic,
}

fn mix(digest: u64, step: Step, size: usize) -> u64 {
    (digest.rotate_left(23) ^ step.0 ^ (size as u64) << 40).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Mailbox {
    pub fn new(link: Box<dyn Link>, protocol: Protocol, index: usize) -> Self {
        Self {
            link,
            is_helper: index == protocol.helper(),
            outgoing: (0..protocol.parties()).map(|_| Outgoing::default()).collect(),
            incoming: (0..protocol.parties()).map(|_| Incoming::default()).collect(),
            failure: None,
            traffic: Traffic::default(),
        }
    }

    pub fn send<W: Word>(&mut self, to: usize, step: Step, words: &[W], width: usize) {
        for piece in words.chunks(PIECE_WORDS) {
            let (size, outgoing) = (packed_size(piece.len(), width), &mut self.outgoing[to]);
            if outgoing.payload.capacity() - outgoing.payload.len() < size && outgoing.payload.len() + size > 8192 {
                outgoing
                    .payload
                    .reserve_exact(FRAME_BYTES + size.max(64 << 10) - outgoing.payload.len());
            }
            pack(piece, width, &mut outgoing.payload);
            outgoing.digest = mix(outgoing.digest, step, size);
            self.traffic.bytes += size as u64;
            if outgoing.payload.len() >= FRAME_BYTES {
                self.flush(to);
            }
        }
    }

    /// Adds the next message from `from` to `sums`.
    pub fn receive<W: Word>(&mut self, from: usize, step: Step, sums: &mut [W], width: usize) {
        if self.is_helper {
            self.flush_above(0);
        }
        for piece in sums.chunks_mut(PIECE_WORDS) {
            if self.failure.is_none() {
                self.failure = self.receive_piece(from, step, piece, width).err();
            }
        }
    }

    fn receive_piece<W: Word>(
        &mut self,
        from: usize,
        step: Step,
        sums: &mut [W],
        width: usize,
    ) -> Result<(), LinkError> {
        let (size, incoming) = (packed_size(sums.len(), width), &mut self.incoming[from]);
        let frame = match &incoming.frame {
            Some(frame) => frame,
            None => incoming.frame.insert(self.link.receive(from)?),
        };
        let out_of_step = || LinkError::OutOfStep {
            party: self.link.name(from),
        };
        self.traffic.rounds = self.traffic.rounds.max(frame.round);
        add_packed(
            sums,
            width,
            frame
                .payload
                .get(incoming.read..incoming.read + size)
                .ok_or_else(out_of_step)?,
        );
        incoming.read += size;
        incoming.digest = mix(incoming.digest, step, size);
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

    pub fn end_round(&mut self) -> Result<(), LinkError> {
        self.flush_above(if self.is_helper { HELPER_FRAME_BYTES } else { 0 });
        self.failure.clone().map_or_else(|| self.link.check(), Err)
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
