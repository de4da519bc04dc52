//! ANDs of two to four secret bits at once, with no round.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** ∏(mᵢ ⊕ λᵢ) expands into a sum over the subsets S of the factors: the product of λᵢ over S, times the
//! product of mᵢ over the rest. The evaluators know every mᵢ, and have shares of every λᵢ. The helper deals the product
//! of masks for each S with two or more members. Then the evaluators have XOR shares of the whole.
//!
//! **Views.** Only dealt values are sent, and those are uniform to whoever receives them (see `exchange`).
//!
//! **Cost.** 1, 4 or 11 dealt bits for two, three or four factors. A subset that several monomials have is dealt once.
//!
//! **Source.** The multi-input AND gates of ABY2.0 (Patra, Schneider, Suresh and Yalame, USENIX Security 2021).

use std::collections::{HashMap, HashSet};

use tallix_engine::Cost;
use tallix_tensor::{Word, Xor, simd};

use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};
use crate::shares::EvaluatorShares;

/// The most factors in a monomial. A fifth would more than double what is dealt.
pub(super) const FAN_IN: usize = 4;

/// Positions in a list of factors, in ascending order.
pub(super) struct Monomial(Vec<usize>);

impl Monomial {
    pub fn new(mut factors: Vec<usize>) -> Self {
        factors.sort_unstable();
        assert!(
            (2..=FAN_IN).contains(&factors.len()),
            "a monomial has two to four factors"
        );
        assert!(
            factors[factors.len() - 1] + 1 < 1 << Subset::FIELD_BITS,
            "a position fits its field"
        );
        Self(factors)
    }

    /// Bit i of `members` says whether the subset has this monomial's factor i.
    fn subset(&self, members: usize) -> Subset {
        let mut name = 0;
        for (i, &factor) in self.0.iter().enumerate() {
            if members >> i & 1 == 1 {
                name = name << Subset::FIELD_BITS | (factor as u64 + 1);
            }
        }
        Subset(name)
    }

    /// The subsets with two or more members. Each comes after its own subsets.
    fn dealt_subsets(&self) -> impl Iterator<Item = Subset> {
        let all = 1..1usize << self.0.len();
        all.filter(|members| members.count_ones() > 1)
            .map(|members| self.subset(members))
    }
}

/// A set of factors, packed into a word. Each has a field, which holds one more than its position.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Subset(u64);

impl Subset {
    const FIELD_BITS: usize = u64::BITS as usize / FAN_IN;

    fn last(self) -> usize {
        (self.0 % (1 << Self::FIELD_BITS)) as usize - 1
    }

    fn without_last(self) -> Option<Self> {
        let rest = self.0 >> Self::FIELD_BITS;
        (rest != 0).then_some(Self(rest))
    }
}

/// For each subset, the product of its factors' masks, or a share of that product.
struct MaskProducts<'a> {
    masks: Vec<&'a [Xor]>,
    dealt: HashMap<Subset, Vec<Xor>>,
}

impl MaskProducts<'_> {
    fn of(&self, subset: Subset) -> &[Xor] {
        match subset.without_last() {
            None => self.masks[subset.last()],
            Some(_) => &self.dealt[&subset],
        }
    }
}

impl Helper {
    /// `masks` has the mask of each factor.
    pub(super) fn monomials(&self, masks: Vec<&[Xor]>, monomials: &[Monomial]) {
        let mut products = MaskProducts {
            masks,
            dealt: HashMap::new(),
        };
        for subset in monomials.iter().flat_map(Monomial::dealt_subsets) {
            if !products.dealt.contains_key(&subset) {
                let rest = products.of(subset.without_last().expect("a dealt subset has two members"));
                let last = products.masks[subset.last()];
                let product = simd::zip([rest, last], |[rest, last]| rest * last);
                self.deal(Correlation::MaskProduct, &product);
                products.dealt.insert(subset, product);
            }
        }
    }
}

impl Evaluator {
    /// For each monomial, an XOR share of the AND of its factors. It is not uniform, so it may leave only by an
    /// opening.
    pub(super) fn monomials(&self, factors: &[&EvaluatorShares<Xor>], monomials: &[Monomial]) -> Vec<Vec<Xor>> {
        let masks = factors.iter().map(|factor| &factor.mask_share[..]).collect();
        let mut products = MaskProducts {
            masks,
            dealt: HashMap::new(),
        };
        for subset in monomials.iter().flat_map(Monomial::dealt_subsets) {
            let ask = || self.ask(Correlation::MaskProduct, factors[0].count());
            products.dealt.entry(subset).or_insert_with(ask);
        }

        let one = self.share_of_one();
        let evaluate = |monomial: &Monomial| {
            let masked = |i: usize| &factors[monomial.0[i]].masked[..];
            let mask_product = |members| products.of(monomial.subset(members));
            // With n factors, there are n masked bits and 2^n − 1 products of masks to read.
            match monomial.0.len() {
                2 => expand::<2, { 2 + 3 }>(masked, mask_product, one),
                3 => expand::<3, { 3 + 7 }>(masked, mask_product, one),
                4 => expand::<4, { 4 + 15 }>(masked, mask_product, one),
                _ => unreachable!("a monomial has from two to {FAN_IN} factors"),
            }
        };
        monomials.iter().map(evaluate).collect()
    }
}

/// The sum over all subsets. P[S] starts as a share of the product of the masks in S. The factors are then folded in
/// one at a time, by P[S] ← m·P[S] ⊕ P[S with the factor], until the P of the empty set is the whole product.
fn expand<'a, const FACTORS: usize, const INPUTS: usize>(
    masked: impl Fn(usize) -> &'a [Xor],
    mask_product: impl Fn(usize) -> &'a [Xor],
    share_of_one: Xor,
) -> Vec<Xor> {
    // The masked bits come first, and then the products for the subsets from 1 on. Subset 0 is `share_of_one`.
    let input = |i: usize| {
        if i < FACTORS {
            masked(i)
        } else {
            mask_product(i - FACTORS + 1)
        }
    };
    simd::zip(
        std::array::from_fn::<_, INPUTS, _>(input),
        #[inline(always)]
        move |inputs| {
            let mut p = [Xor::ZERO; 1 << FAN_IN];
            p[0] = share_of_one;
            p[1..1 << FACTORS].copy_from_slice(&inputs[FACTORS..]);
            for factor in (0..FACTORS).rev() {
                for members in 0..1 << factor {
                    p[members] = inputs[factor] * p[members] + p[members | 1 << factor];
                }
            }
            p[0]
        },
    )
}

impl Costs {
    pub(super) fn monomials(self, monomials: &[Monomial]) -> Cost {
        let subsets: HashSet<_> = monomials.iter().flat_map(Monomial::dealt_subsets).collect();
        self.deal_bits(subsets.len())
    }
}
