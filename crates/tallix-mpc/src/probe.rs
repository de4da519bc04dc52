//! Hooks with which this crate's own tests record every message and tamper with pads. No other build has them.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tallix_tensor::Word;
use tallix_tensor::packing::pack;

use crate::Key;
use crate::masks::{MaskStream, Step};

/// Stands for the recipient of a result, where a party's index is expected.
pub(crate) const CLIENT: usize = usize::MAX;

/// Two parties who share a key, the lower first.
pub(crate) type Pair = [usize; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pad {
    pub pair: Pair,
    pub step: Step,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Message {
    pub from: usize,
    pub to: usize,
    pub step: Step,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Default)]
pub(crate) struct Tampering {
    /// Keys whose pads are all zero, as they are to a coalition that knows them and takes them off.
    pub stripped: Vec<Pair>,
    /// A pad that is left out.
    pub removed: Option<Pad>,
    /// A pad that is drawn from another key.
    pub redrawn: Option<Pad>,
}

#[derive(Default)]
pub(crate) struct Probe {
    pub tampering: Tampering,
    pub messages: Vec<Message>,
    pub pads: BTreeSet<Pad>,
}

thread_local! {
    pub(crate) static PROBE: RefCell<Option<Probe>> = const { RefCell::new(None) };
}

pub(crate) fn record<W: Word>(from: usize, to: usize, step: Step, words: &[W], width: usize) {
    PROBE.with_borrow_mut(|probe| {
        if let Some(probe) = probe {
            let mut bytes = Vec::new();
            pack(words, width, &mut bytes);
            probe.messages.push(Message { from, to, step, bytes });
        }
    });
}

pub(crate) fn tamper<W: Word>(mut pair: Pair, step: Step, width: usize, words: Vec<W>) -> Vec<W> {
    pair.sort_unstable();
    let pad = Pad { pair, step };
    PROBE.with_borrow_mut(|probe| {
        let Some(probe) = probe else { return words };
        probe.pads.insert(pad);
        if probe.tampering.stripped.contains(&pair) || probe.tampering.removed == Some(pad) {
            vec![W::ZERO; words.len()]
        } else if probe.tampering.redrawn == Some(pad) {
            let other_key = Key::from_bytes(&[0xA5; 32]).unwrap();
            MaskStream::new(&other_key).draw(step, words.len(), width)
        } else {
            words
        }
    })
}
