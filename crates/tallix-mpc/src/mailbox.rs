//! Packs one strand's messages into parcels, and takes them out in the same order.
//!
//! A message carries no header. Its sender and its receiver each give it a tag, and a parcel has a digest of the tags
//! and sizes of its messages. So parties that disagree on what a message is get an error, and never a wrong answer.

use tallix_tensor::Word;
use tallix_tensor::packing::{add_packed, pack, packed_size};

use crate::Parcel;
use crate::post::Addressed;

/// A parcel is sealed as soon as it holds this much, so a long message is never moved to make room for the next.
const PARCEL_BYTES: usize = 16 << 10;

/// The peer sent something other than what was asked for.
pub(crate) struct OutOfStep;

#[derive(Default)]
struct Unsealed {
    payload: Vec<u8>,
    digest: u64,
}

struct Opened {
    parcel: Parcel,
    read: usize,
    digest: u64,
}

pub(crate) struct Mailbox {
    strand: u64,
    /// By party.
    unsealed: Vec<Unsealed>,
    opened: Vec<Option<Opened>>,
    /// These wait to be posted.
    pub sealed: Vec<Addressed>,
}

/// Adds a message to a digest. It catches mistakes, and is no defence against a party that cheats.
fn mix(digest: u64, tag: u64, size: usize) -> u64 {
    /// 2^64 over the golden ratio, the usual multiplier for spreading bits.
    const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;
    (digest.rotate_left(23) ^ tag ^ (size as u64) << 40).wrapping_mul(SPREAD)
}

impl Mailbox {
    pub fn new(strand: u64, parties: usize) -> Self {
        Self {
            strand,
            unsealed: (0..parties).map(|_| Unsealed::default()).collect(),
            opened: (0..parties).map(|_| None).collect(),
            sealed: Vec::new(),
        }
    }

    /// Queues the low `width` bits of each word, rounded up to at most whole bytes.
    pub fn write<W: Word>(&mut self, to: usize, tag: u64, words: &[W], width: usize) {
        let size = packed_size(words.len(), width);
        let unsealed = &mut self.unsealed[to];
        if unsealed.payload.len() + size >= PARCEL_BYTES {
            unsealed.payload.reserve_exact(size);
        }
        pack(words, width, &mut unsealed.payload);
        unsealed.digest = mix(unsealed.digest, tag, size);
        if unsealed.payload.len() >= PARCEL_BYTES {
            self.seal(to);
        }
    }

    fn seal(&mut self, to: usize) {
        let Unsealed { payload, digest } = std::mem::take(&mut self.unsealed[to]);
        let parcel = Parcel {
            strand: self.strand,
            digest,
            payload: payload.into(),
        };
        self.sealed.push(Addressed { to, parcel });
    }

    /// All that has been written and not yet taken.
    pub fn take_all(&mut self) -> Vec<Addressed> {
        for to in 0..self.unsealed.len() {
            if !self.unsealed[to].payload.is_empty() {
                self.seal(to);
            }
        }
        std::mem::take(&mut self.sealed)
    }

    pub fn has_opened(&self, from: usize) -> bool {
        self.opened[from].is_some()
    }

    pub fn open(&mut self, from: usize, parcel: Parcel) {
        self.opened[from] = Some(Opened {
            parcel,
            read: 0,
            digest: 0,
        });
    }

    /// Adds the next message in the parcel that is open to `sums`.
    pub fn read<W: Word>(&mut self, from: usize, tag: u64, sums: &mut [W], width: usize) -> Result<(), OutOfStep> {
        let mut opened = self.opened[from].take().ok_or(OutOfStep)?;
        let size = packed_size(sums.len(), width);
        let unread = &opened.parcel.payload[opened.read..];
        add_packed(sums, width, unread.get(..size).ok_or(OutOfStep)?);
        opened.read += size;
        opened.digest = mix(opened.digest, tag, size);

        if opened.read < opened.parcel.payload.len() {
            self.opened[from] = Some(opened);
        } else if opened.digest != opened.parcel.digest {
            return Err(OutOfStep);
        }
        Ok(())
    }
}
