//! The tests of views.

use std::collections::{BTreeMap, BTreeSet};

use super::kernels::{RELEASE, SHUFFLE_AND_REVEAL, all};
use super::{Kernel, Message, Pair, Tampering, Transcript, run};
use crate::Protocol;

const PROTOCOLS: [Protocol; 4] = [
    Protocol::Aby3,
    Protocol::Semi2k(2),
    Protocol::Semi2k(3),
    Protocol::Semi2k(5),
];
const SECRETS: [&[u64]; 2] = [&[0], &[u64::MAX - 0x1234_5678_9ABC]];

/// The helper alone, and every set of evaluators but the whole.
fn coalitions(protocol: Protocol) -> Vec<Vec<usize>> {
    let evaluators = protocol.evaluators();
    let sets =
        (1..(1 << evaluators) - 1).map(|set: usize| (0..evaluators).filter(|party| set >> party & 1 == 1).collect());
    sets.chain([vec![protocol.helper()]]).collect()
}

fn knows(coalition: &[usize], pair: &Pair) -> bool {
    pair.iter().any(|party| coalition.contains(party))
}

fn seen_by<'a>(transcript: &'a Transcript, coalition: &[usize]) -> Vec<&'a Message> {
    transcript
        .messages
        .iter()
        .filter(|message| coalition.contains(&message.to) && !coalition.contains(&message.from))
        .collect()
}

/// Whether about half of the bits differ, and about half of those at each place in a word of eight bytes.
fn is_independent(a: &[u8], b: &[u8]) -> bool {
    let is_near_half =
        |ones: u32, bits: usize| (f64::from(ones) - bits as f64 / 2.0).abs() <= 2.75 * (bits as f64).sqrt();
    let differing = |place: usize, step: usize| {
        a.iter()
            .zip(b)
            .skip(place)
            .step_by(step)
            .map(|(a, b)| (a ^ b).count_ones())
            .sum()
    };
    is_near_half(differing(0, 1), 8 * a.len()) && (0..8).all(|place| is_near_half(differing(place, 8), a.len()))
}

/// Whether every message of `step` that a coalition gets has a pad of its own that the coalition lacks: drawing just that
/// pad anew makes the message uniform, with all other keys, pads and shares as they were. If that holds for all steps,
/// the whole view is uniform, whatever the coalition computes from its keys.
fn step_is_padded(
    protocol: Protocol,
    kernel: Kernel,
    step: u64,
    removed: Option<(Pair, u64)>,
    base: &Transcript,
) -> bool {
    let redraw = |&pad: &(Pair, u64)| {
        (
            pad.0,
            run(
                protocol,
                kernel,
                (SECRETS[1], 0),
                1,
                &Tampering {
                    removed,
                    redrawn: Some(pad),
                    stripped: Vec::new(),
                },
            ),
        )
    };
    let redrawn: Vec<_> = base.pads.iter().filter(|pad| pad.1 == step).map(redraw).collect();
    coalitions(protocol).iter().all(|coalition| {
        let mut unknown: Vec<_> = redrawn.iter().filter(|(pair, _)| !knows(coalition, pair)).collect();
        let distinct: BTreeMap<_, _> = seen_by(base, coalition)
            .into_iter()
            .enumerate()
            .filter(|(_, message)| message.step == step)
            .map(|(at, message)| (&message.bytes, at))
            .collect();
        distinct.into_iter().all(|(bytes, at)| {
            let pad = unknown
                .iter()
                .position(|(_, other)| is_independent(bytes, &seen_by(other, coalition)[at].bytes));
            pad.map(|pad| unknown.remove(pad)).is_some()
        })
    })
}

#[test]
fn every_message_has_a_pad_that_its_receivers_lack() {
    for (protocol, (name, kernel)) in PROTOCOLS
        .into_iter()
        .flat_map(|protocol| all(protocol).into_iter().map(move |kernel| (protocol, kernel)))
    {
        let base = run(protocol, kernel, (SECRETS[1], 0), 1, &Tampering::default());
        let steps: BTreeSet<_> = base.messages.iter().map(|message| message.step).collect();
        assert!(!steps.is_empty() && seen_by(&base, &[protocol.helper()]).is_empty());
        steps.into_iter().for_each(|step| {
            assert!(
                step_is_padded(protocol, kernel, step, None, &base),
                "step {step} of {name} under {protocol}"
            )
        });
    }
}

#[test]
fn taking_out_any_one_pad_is_caught() {
    for protocol in [Protocol::Aby3, Protocol::Semi2k(3)] {
        let mut caught = 0;
        for (name, kernel) in all(protocol) {
            // The shuffle's first step draws its permutations, which have their own test.
            for pad in run(protocol, kernel, (SECRETS[1], 0), 1, &Tampering::default())
                .pads
                .into_iter()
                .filter(|pad| (name, pad.1) != ("shuffle", 0))
            {
                let base = run(
                    protocol,
                    kernel,
                    (SECRETS[1], 0),
                    1,
                    &Tampering {
                        removed: Some(pad),
                        ..Tampering::default()
                    },
                );
                assert!(
                    !step_is_padded(protocol, kernel, pad.1, Some(pad), &base),
                    "{pad:?} of {name} under {protocol}"
                );
                caught += 1;
            }
        }
        println!("{protocol}: {caught} pads taken out and caught");
    }
}

#[test]
fn views_of_different_secrets_cannot_be_told_apart() {
    const SEEDS: u64 = 12;
    for (protocol, coalition) in PROTOCOLS.into_iter().flat_map(|protocol| {
        coalitions(protocol)
            .into_iter()
            .map(move |coalition| (protocol, coalition))
    }) {
        // A smaller coalition sees only a part of what a larger one does.
        if protocol.evaluators() > 3 && coalition.len() + 1 < protocol.evaluators() {
            continue;
        }
        let pairs = (0..protocol.parties()).flat_map(|high| (0..high).map(move |low| [low, high]));
        let tampering = Tampering {
            stripped: pairs.filter(|pair| knows(&coalition, pair)).collect(),
            ..Tampering::default()
        };
        let outsider = (0..protocol.parties())
            .rev()
            .find(|party| !coalition.contains(party) && (*party < protocol.evaluators()))
            .filter(|_| coalition != [protocol.helper()])
            .unwrap_or(usize::MAX);
        for (name, kernel) in all(protocol) {
            // For each message, its sender, step and size, and how often each bit of its words is set.
            let summary = |secret, first_seed: u64| {
                let (mut outline, mut ones) = (Vec::new(), Vec::<[f64; 64]>::new());
                for seed in first_seed..first_seed + SEEDS {
                    let transcript = run(protocol, kernel, (secret, outsider), seed, &tampering);
                    let view = seen_by(&transcript, &coalition);
                    outline = view
                        .iter()
                        .map(|message| (message.from, message.step, message.bytes.len()))
                        .collect();
                    ones.resize(view.len(), [0.0; 64]);
                    for (ones, message) in ones.iter_mut().zip(view) {
                        // The bits of a plane are alike, so they are counted together.
                        let places = if message.bytes.len() == 8 { 1 } else { 64 };
                        (0..8 * message.bytes.len())
                            .for_each(|bit| ones[bit % places] += f64::from(message.bytes[bit / 8] >> (bit % 8) & 1));
                    }
                }
                (outline, ones)
            };
            let ((outline, ones), (other_outline, other_ones)) = (summary(SECRETS[0], 0), summary(SECRETS[1], SEEDS));
            assert_eq!(outline, other_outline, "{name} under {protocol}");
            for (((_, step, size), ones), other_ones) in outline.iter().zip(ones).zip(other_ones) {
                let samples = (SEEDS as usize * if *size == 8 { 64 } else { size / 8 }) as f64;
                let gap = ones
                    .iter()
                    .zip(other_ones)
                    .map(|(a, b)| (a - b).abs())
                    .fold(0.0, f64::max);
                assert!(
                    gap < 6.0 * (samples / 2.0).sqrt(),
                    "step {step} of {name} under {protocol}, seen by {coalition:?}"
                );
            }
        }
    }
}

#[test]
fn each_party_lacks_enough_of_a_shuffle_for_the_revealed_bits_to_be_uniform() {
    // With the order of the key that one party lacks taken out, as well as those it knows, each row comes out one way.
    let spread = |stripped: Vec<Pair>, secret: &[u64]| {
        let runs: Vec<_> = (0..64)
            .map(|seed| {
                run(
                    Protocol::Aby3,
                    SHUFFLE_AND_REVEAL,
                    (secret, 0),
                    seed,
                    &Tampering {
                        stripped: stripped.clone(),
                        ..Tampering::default()
                    },
                )
                .revealed
            })
            .collect();
        (0..runs[0].len())
            .map(|row| runs.iter().filter(|revealed| revealed[row]).count().abs_diff(32))
            .max()
            .unwrap()
    };
    let pairs = [[0, 1], [0, 2], [1, 2]];
    for (party, secret) in (0..3).flat_map(|party| [[0, 1], [1, 0]].map(|secret| (party, secret))) {
        assert!(
            spread(
                pairs.into_iter().filter(|pair| pair.contains(&party)).collect(),
                &secret
            ) < 18
        );
    }
    assert_eq!(spread(pairs.into(), &[0, 1]), 32);
}

#[test]
fn what_goes_to_the_helper_or_a_client_is_padded_by_the_evaluators_own_keys() {
    for (protocol, kernel, receiver) in [
        (Protocol::Aby3, SHUFFLE_AND_REVEAL, 2),
        (Protocol::Aby3, RELEASE, usize::MAX),
        (Protocol::Semi2k(3), RELEASE, usize::MAX),
    ] {
        let base = run(protocol, kernel, (SECRETS[1], 0), 1, &Tampering::default());
        for (at, message) in seen_by(&base, &[receiver])
            .into_iter()
            .enumerate()
            .filter(|(_, message)| message.from != protocol.helper())
        {
            for other in (0..protocol.evaluators()).filter(|&other| other != message.from) {
                let pad = ([other.min(message.from), other.max(message.from)], message.step);
                let redrawn = run(
                    protocol,
                    kernel,
                    (SECRETS[1], 0),
                    1,
                    &Tampering {
                        redrawn: Some(pad),
                        ..Tampering::default()
                    },
                );
                assert!(
                    is_independent(&message.bytes, &seen_by(&redrawn, &[receiver])[at].bytes),
                    "{pad:?} under {protocol}"
                );
            }
        }
    }
}
