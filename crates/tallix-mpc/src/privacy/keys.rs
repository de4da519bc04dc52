//! The tests of views, for kernels that take comparison keys. All messages of a key come from one pair of roots.

use std::collections::BTreeSet;

use super::kernels::keyed;
use super::views::{SECRETS, assert_alike, experiment, is_independent, keys_of, seen_by, step_is_padded, tally_views};
use super::{Experiment, Kernel, Transcript};
use crate::masks::Step;
use crate::probe::Pad;
use crate::{Protocol, RoundPrice};

const HELPER: usize = 2;

fn with_keys(kernel: Kernel) -> Experiment<'static> {
    Experiment {
        round_price: RoundPrice::MOST,
        ..experiment(Protocol::Aby3, kernel)
    }
}

/// Only for keys does the helper send to the first evaluator.
fn step_of_keys(transcript: &Transcript) -> Step {
    let mut messages = transcript.messages.iter();
    let first = messages.find(|message| message.from == HELPER && message.to == 0);
    first.expect("the kernel takes keys").step
}

/// What an evaluator gets of the keys, after the key of the hash.
fn corrections(transcript: &Transcript, evaluator: usize) -> Vec<&[u8]> {
    let step = step_of_keys(transcript);
    let of_keys = seen_by(transcript, &[evaluator])
        .into_iter()
        .filter(|message| message.step == step);
    of_keys.skip(1).map(|message| &message.bytes[..]).collect()
}

/// Whether no element's correction of a node is that of another. All elements have one mask, so only the roots can
/// make them differ.
fn are_distinct(corrections: &[&[u8]]) -> bool {
    let of_nodes = corrections.iter().skip(1).step_by(2);
    let blocks: Vec<_> = of_nodes.flat_map(|words| words.chunks(8)).collect();
    BTreeSet::from_iter(&blocks).len() == blocks.len()
}

#[test]
fn every_correction_has_a_root_that_its_receiver_lacks() {
    for (name, kernel) in keyed() {
        for evaluator in 0..2 {
            let own_keys = keys_of(Protocol::Aby3, &[evaluator]);
            let stripped = with_keys(kernel).tampered(|tampering| tampering.stripped = own_keys);
            let base = stripped.run();
            let others_root = Pad {
                pair: [1 - evaluator, HELPER],
                step: step_of_keys(&base),
            };
            let redrawn = stripped
                .tampered(|tampering| tampering.redrawn = Some(others_root))
                .run();
            let seen = corrections(&base, evaluator);
            assert!(are_distinct(&seen), "{name}");
            for (one, other) in seen.into_iter().zip(corrections(&redrawn, evaluator)) {
                assert!(is_independent(one, other), "{name}");
            }

            let broken = stripped
                .tampered(|tampering| tampering.removed = Some(others_root))
                .run();
            assert!(!are_distinct(&corrections(&broken, evaluator)), "{name}");
        }
    }
}

#[test]
fn all_else_is_padded_and_the_helper_receives_nothing() {
    for (name, kernel) in keyed() {
        let experiment = with_keys(kernel);
        let base = experiment.run();
        assert!(seen_by(&base, &[HELPER]).is_empty());
        let mut steps: BTreeSet<_> = base.messages.iter().map(|message| message.step).collect();
        steps.remove(&step_of_keys(&base));
        assert!(!steps.is_empty());
        for step in steps {
            assert!(step_is_padded(&experiment, step, &base), "{step:?} of {name}");
        }
    }
}

#[test]
fn keys_for_different_masks_cannot_be_told_apart() {
    const SEEDS: u64 = 12;
    for (name, kernel) in keyed() {
        for evaluator in 0..2 {
            let own_keys = keys_of(Protocol::Aby3, &[evaluator]);
            let stripped = with_keys(kernel).tampered(|tampering| tampering.stripped = own_keys);
            let on = |secret| Experiment {
                secret,
                outsider: Some(1 - evaluator),
                ..stripped.clone()
            };
            // These masks differ in their lowest bits, which are the ones that are compared.
            let views = tally_views(&on(SECRETS[0]), &[evaluator], 0..SEEDS);
            let other_views = tally_views(&on(SECRETS[1]), &[evaluator], SEEDS..2 * SEEDS);
            assert_alike(&views, &other_views, name);
        }
    }
}
