//! Combines "less" and "equal" across the digits of a comparison, by a tree.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** A *run* is a stretch of neighbouring digits. Its bit l says that one side is less on those digits, and
//! its bit e that the sides are equal. The highest run that differs decides, so for four runs, with 1 the highest,
//!
//! ```text
//! l = l₁ ⊕ e₁l₂ ⊕ e₁e₂l₃ ⊕ e₁e₂e₃l₄        e = e₁e₂e₃e₄
//! ```
//!
//! The evaluators hold l and e as XOR shares. At each level they open those that are factors, which makes them secrets
//! with fresh masks. `monomials` then multiplies them, and gives XOR shares again. `tree` says which runs to combine.
//!
//! **Views.** Openings and dealt values, each of which is uniform to whoever receives it (see `exchange`). The helper
//! holds nothing of a run: it only deals products of the masks that the openings make.
//!
//! **Cost.** One round for each level, with an opened bit for each factor, and what `monomials` deals.
//!
//! **Source.** The tree of CrypTFlow2's comparison (Rathee and others, CCS 2020), with the gates of four inputs of
//! ABY2.0 (Patra, Schneider, Suresh and Yalame, USENIX Security 2021).

use tallix_engine::{Cost, join_all};
use tallix_tensor::{Xor, simd};

use super::tree::{Group, Half, Products, Question};
use crate::costs::Costs;
use crate::exchange::{Evaluator, Helper};

/// An evaluator's XOR shares of a run. A half that nothing will read is left out.
#[derive(Default)]
pub(super) struct Run {
    pub less: Option<Vec<Xor>>,
    pub equal: Option<Vec<Xor>>,
}

impl Run {
    pub fn answer(self, question: Question) -> Vec<Xor> {
        let half = match question {
            Question::Less => self.less,
            Question::Equal => self.equal,
        };
        half.expect("a tree keeps the half that it is asked for")
    }
}

/// XORs `other` into `plane`.
pub(super) fn xor(mut plane: Vec<Xor>, other: &[Xor]) -> Vec<Xor> {
    simd::update(&mut plane, other, |own, other| own + other);
    plane
}

impl Helper {
    /// For planes of so many `words`.
    pub(super) async fn climb(&self, levels: Vec<Vec<Group>>, question: Question, words: usize) {
        for level in levels {
            let products = Products::of(&level, question);
            let factors = join_all(products.factors.iter().map(|_| self.open::<Xor>(words))).await;
            let masks = factors.iter().map(|factor| &factor.mask[..]).collect();
            self.monomials(masks, &products.monomials);
        }
    }
}

impl Evaluator {
    /// Takes the leaves of a tree, and returns the runs of its last level.
    pub(super) async fn climb(&self, levels: Vec<Vec<Group>>, question: Question, mut runs: Vec<Run>) -> Vec<Run> {
        for level in levels {
            let products = Products::of(&level, question);
            let open = |&factor: &Half| {
                let half = match factor {
                    Half::Less(run) => &runs[run].less,
                    Half::Equal(run) => &runs[run].equal,
                };
                self.open(half.clone().expect("a level keeps what later ones read"))
            };
            let openings: Vec<_> = products.factors.iter().map(open).collect();
            let factors = join_all(openings).await;

            let mut ands = self
                .monomials(&Vec::from_iter(&factors), &products.monomials)
                .into_iter();
            runs = level.iter().map(|group| merge(group, &mut runs, &mut ands)).collect();
        }
        runs
    }
}

/// Takes the group's highest run, and its ANDs in the order of [`Products::monomials`].
fn merge(group: &Group, runs: &mut [Run], ands: &mut impl Iterator<Item = Vec<Xor>>) -> Run {
    let highest = std::mem::take(&mut runs[group.members[0]]);
    let lower_runs = group.members.len() - 1;
    if lower_runs == 0 {
        return highest;
    }
    let less = highest
        .less
        .map(|less| ands.take(lower_runs).fold(less, |sum, and| xor(sum, &and)));
    let equal = if group.keeps_equal { ands.next() } else { None };
    Run { less, equal }
}

impl Costs {
    pub(super) fn climb(self, levels: Vec<Vec<Group>>, question: Question) -> Cost {
        let mut cost = Cost::default();
        for level in levels {
            let products = Products::of(&level, question);
            cost = cost.then(self.open_bits(products.factors.len()));
            cost = cost.then(self.monomials(&products.monomials));
        }
        cost
    }
}
