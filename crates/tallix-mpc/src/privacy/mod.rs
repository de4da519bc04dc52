//! Tests of what a coalition sees. A missing pad still gives the right answer, so no other test would notice one.
//!
//! This file has the hooks that record every message and tamper with pads. They exist only in this crate's own tests.

mod kernels;
mod views;

use std::cell::RefCell;
use std::collections::BTreeSet;

use tallix_tensor::packing::pack;
use tallix_tensor::{Word, Z64};

use crate::local::Simulation;
use crate::masks::{MaskStream, Step};
use crate::{Key, Party, Protocol, Secret};

/// Elements in a run: one word of each bit plane.
const COUNT: usize = 64;

/// Two parties who share a key, the lower first.
type Pair = [usize; 2];

#[derive(Clone, PartialEq)]
struct Message {
    from: usize,
    to: usize,
    step: u64,
    bytes: Vec<u8>,
}

#[derive(Clone, Default)]
struct Tampering {
    /// Keys whose pads are all zero, as they are to a coalition that knows them and takes them off.
    stripped: Vec<Pair>,
    /// A pad that is left out.
    removed: Option<(Pair, u64)>,
    /// A pad that is drawn from another key.
    redrawn: Option<(Pair, u64)>,
}

#[derive(Default)]
struct Transcript {
    messages: Vec<Message>,
    pads: BTreeSet<(Pair, u64)>,
    /// What the kernel returned at the helper.
    revealed: Vec<bool>,
}

thread_local! {
    static PROBE: RefCell<Option<(Tampering, Transcript)>> = const { RefCell::new(None) };
}

pub(crate) fn record<W: Word>(from: usize, to: usize, Step { branch: step, .. }: Step, words: &[W], width: usize) {
    let mut bytes = Vec::new();
    pack(words, width, &mut bytes);
    PROBE.with_borrow_mut(|probe| {
        probe.iter_mut().for_each(|(_, transcript)| {
            transcript.messages.push(Message {
                from,
                to,
                step,
                bytes: bytes.clone(),
            })
        })
    });
}

pub(crate) fn tampered_pad<W: Word>(own: usize, peer: usize, step: Step, count: usize, width: usize) -> Option<Vec<W>> {
    PROBE.with_borrow_mut(|probe| {
        let ((tampering, transcript), pad) = (probe.as_mut()?, ([own.min(peer), own.max(peer)], step.branch));
        transcript.pads.insert(pad);
        if tampering.stripped.contains(&pad.0) || tampering.removed == Some(pad) {
            return Some(vec![W::ZERO; count]);
        }
        (tampering.redrawn == Some(pad))
            .then(|| MaskStream::new(&Key::from_bytes(&[0xA5; 32]).unwrap()).draw(step, count, width))
    })
}

type Kernel = fn(&Party, &Secret<Z64>) -> Vec<bool>;

/// Runs a kernel on `secret`, repeated to fill `COUNT`. All that the parties hold of it is fixed, except at `outsider`, whose
/// part makes up the difference.
fn run(
    protocol: Protocol,
    kernel: Kernel,
    (secret, outsider): (&[u64], usize),
    seed: u64,
    tampering: &Tampering,
) -> Transcript {
    let (evaluators, fixed) = (protocol.evaluators(), |party: usize| {
        std::num::Wrapping(0x9E37_79B9_7F4A_7C15u64.wrapping_mul(party as u64 + 3))
    });
    let words = |f: &dyn Fn(Z64) -> Z64| {
        secret
            .iter()
            .cycle()
            .take(COUNT)
            .map(|&x| f(std::num::Wrapping(x)))
            .collect()
    };
    let share = |party: usize, x: Z64| fixed(party) - if party == outsider { x } else { Z64::ZERO };
    let whole = |x: Z64| (0..evaluators).map(|party| share(party, x)).sum::<Z64>();
    let parts = Simulation::new(protocol, seed).run(|party| {
        let input = match party.is_helper() {
            true => Secret {
                masked: words(&|x| share(0, x)),
                mask: words(&whole),
            },
            false => Secret {
                masked: words(&|x| x + whole(x)),
                mask: words(&|x| share(party.index(), x)),
            },
        };
        PROBE.set(Some((tampering.clone(), Transcript::default())));
        let revealed = kernel(party, &input);
        Transcript {
            revealed,
            ..PROBE.take().unwrap().1
        }
    });
    parts.into_iter().fold(Transcript::default(), |all, own| Transcript {
        messages: [all.messages, own.messages].concat(),
        pads: &all.pads | &own.pads,
        revealed: own.revealed,
    })
}
