//! A random secret must be independent of all that a coalition has: its keys, and what it receives.

use super::Transcript;
use super::kernels::RANDOM;
use super::views::{PROTOCOLS, coalitions, experiment, is_independent, knows, seen_by};
use crate::probe::Pad;

fn drawn(transcript: &Transcript) -> Vec<u8> {
    let byte = |bits: &[bool]| bits.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
    transcript.revealed.chunks(8).map(byte).collect()
}

/// One pad that the coalition lacks makes the numbers uniform. Each message has another, which leaves the numbers as
/// they are. So the numbers and the messages are uniform together, whatever the coalition's keys.
#[test]
fn random_numbers_are_independent_of_each_coalitions_view() {
    for protocol in PROTOCOLS {
        let experiment = experiment(protocol, RANDOM);
        let base = experiment.run();
        let opening = base.messages.iter().map(|message| message.step).min().unwrap();
        let redraw = |&pad: &Pad| {
            (
                pad,
                experiment.tampered(|tampering| tampering.redrawn = Some(pad)).run(),
            )
        };
        let before_publishing = base.pads.iter().filter(|pad| pad.step <= opening);
        let redrawn: Vec<_> = before_publishing.map(redraw).collect();

        for coalition in coalitions(protocol) {
            let context = format!("{coalition:?} under {protocol}");
            let unknown = || redrawn.iter().filter(|(pad, _)| !knows(&coalition, &pad.pair));
            assert!(
                unknown().any(|(_, other)| is_independent(&drawn(&base), &drawn(other))),
                "{context}"
            );

            let mut same_numbers: Vec<_> = unknown().filter(|(_, other)| drawn(other) == drawn(&base)).collect();
            let view = seen_by(&base, &coalition);
            for (position, message) in view.iter().enumerate() {
                let is_repeat = view[..position].iter().any(|earlier| earlier.bytes == message.bytes);
                if message.step != opening || is_repeat {
                    continue;
                }
                let changes_it = |other| is_independent(&message.bytes, &seen_by(other, &coalition)[position].bytes);
                let pad = same_numbers.iter().position(|(_, other)| changes_it(other));
                same_numbers.remove(pad.expect(&context));
            }
        }
    }
}
