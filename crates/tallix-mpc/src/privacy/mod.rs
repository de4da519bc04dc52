//! Tests of what a coalition sees. A missing pad still gives the right answer, so no other test would notice one.

mod kernels;
mod keys;
mod random;
mod views;

use std::collections::BTreeSet;
use std::num::Wrapping;

use tallix_tensor::{Word, Z64};

use crate::local::Simulation;
use crate::probe::{Message, PROBE, Pad, Probe, Tampering};
use crate::shares::{EvaluatorShare, HelperShare, Secret};
use crate::{Party, Protocol, RoundPrice};

/// Elements in a run: one word of each bit plane.
const COUNT: usize = 64;

/// It returns what it has revealed.
type Kernel = fn(&Party, &Secret<Z64>) -> Vec<bool>;

#[derive(Default)]
struct Transcript {
    messages: Vec<Message>,
    pads: BTreeSet<Pad>,
    /// What the kernel returned at the helper.
    revealed: Vec<bool>,
}

#[derive(Clone)]
struct Experiment<'a> {
    protocol: Protocol,
    kernel: Kernel,
    /// It is repeated to fill [`COUNT`].
    secret: &'a [u64],
    /// The one evaluator whose share of the mask depends on the secret, so that m does not. Without one, m depends on
    /// it.
    outsider: Option<usize>,
    seed: u64,
    round_price: RoundPrice,
    tampering: Tampering,
}

impl Experiment<'_> {
    fn mask_share(&self, evaluator: usize, x: Z64) -> Z64 {
        let arbitrary = Wrapping(0x9E37_79B9_7F4A_7C15) * Wrapping(evaluator as u64 + 3);
        arbitrary - if self.outsider == Some(evaluator) { x } else { Z64::ZERO }
    }

    fn input(&self, party: usize) -> Secret<Z64> {
        let evaluators = self.protocol.evaluators();
        let mask = |x| {
            (0..evaluators)
                .map(|evaluator| self.mask_share(evaluator, x))
                .sum::<Z64>()
        };
        let secrets = || self.secret.iter().cycle().take(COUNT).map(|&x| Wrapping(x));
        if party == evaluators {
            let first_share = secrets().map(|x| self.mask_share(0, x)).collect();
            HelperShare {
                mask: secrets().map(mask).collect(),
                first_share,
            }
            .into()
        } else {
            let mask_share = secrets().map(|x| self.mask_share(party, x)).collect();
            EvaluatorShare {
                masked: secrets().map(|x| x + mask(x)).collect(),
                mask_share,
            }
            .into()
        }
    }

    fn run(&self) -> Transcript {
        let parties = Simulation::new(self.protocol, self.seed)
            .priced(self.round_price)
            .run(|party| {
                PROBE.set(Some(Probe {
                    tampering: self.tampering.clone(),
                    ..Probe::default()
                }));
                let revealed = (self.kernel)(party, &self.input(party.index()));
                (PROBE.take().unwrap(), revealed)
            });
        let mut transcript = Transcript::default();
        for (probe, revealed) in parties {
            transcript.messages.extend(probe.messages);
            transcript.pads.extend(probe.pads);
            transcript.revealed = revealed;
        }
        transcript
    }

    fn tampered(&self, tamper: impl FnOnce(&mut Tampering)) -> Self {
        let mut experiment = self.clone();
        tamper(&mut experiment.tampering);
        experiment
    }
}
