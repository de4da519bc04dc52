//! ANDs of up to four bits at once, with no round.
//!
//! **Algebra.** ∏(mᵢ ⊕ λᵢ) expands into products of m's, which the evaluators know, times products of λ's, which the
//! helper deals. A product of masks that several monomials need is dealt once.

use std::collections::HashMap;

use tallix_tensor::{Word, Xor, simd};

use crate::share::Additive;
use crate::{Party, Secret};

/// The most factors in a monomial.
pub(crate) const FAN_IN: usize = 4;

/// Names a set of factors: one more than each index, 16 bits apiece, in ascending order.
fn subset_name(sorted: &[usize], members: usize) -> u64 {
    let chosen = sorted
        .iter()
        .enumerate()
        .filter(|(position, _)| members >> position & 1 == 1);
    chosen.fold(0, |name, (_, &index)| name << 16 | (index as u64 + 1))
}

/// How many products of masks `monomials` needs dealt.
pub(crate) fn dealt_products(monomials: &[Vec<usize>]) -> usize {
    let names = monomials.iter().flat_map(|monomial| {
        let mut sorted = monomial.clone();
        sorted.sort_unstable();
        (1..1usize << sorted.len())
            .filter(|members| members.count_ones() > 1)
            .map(move |members| subset_name(&sorted, members))
    });
    names.collect::<std::collections::HashSet<_>>().len()
}

impl Party {
    /// For each monomial, the AND of the factors that it lists.
    pub(crate) fn monomials(&self, factors: &[Secret<Xor>], monomials: &[Vec<usize>]) -> Vec<Additive<Xor>> {
        let words = factors.first().map_or(0, Secret::count);
        let mut dealt: HashMap<u64, Vec<Xor>> = HashMap::new();
        let evaluate = |monomial: &Vec<usize>| {
            let mut sorted = monomial.clone();
            sorted.sort_unstable();
            for members in (1..1usize << sorted.len()).filter(|members| members.count_ones() > 1) {
                let name = subset_name(&sorted, members);
                if !dealt.contains_key(&name) {
                    let (rest, last) = (
                        mask_product(factors, &dealt, name >> 16),
                        mask_product(factors, &dealt, name & 0xFFFF),
                    );
                    let product = self.deal(words, 64, || simd::zip([rest, last], |[x, y]| x * y)).own;
                    dealt.insert(name, product);
                }
            }
            // The masked factors, and then the product of masks for each subset but the empty one.
            let input = |k: usize| match sorted.get(k) {
                Some(&index) => &factors[index].masked[..],
                None => mask_product(factors, &dealt, subset_name(&sorted, k + 1 - sorted.len())),
            };
            let one = self.share_of_one();
            self.evaluate(words, || match sorted.len() {
                1 => expand::<1, 2>(input, one),
                2 => expand::<2, 5>(input, one),
                3 => expand::<3, 10>(input, one),
                _ => expand::<FAN_IN, 19>(input, one),
            })
        };
        monomials.iter().map(evaluate).collect()
    }
}

fn mask_product<'a>(factors: &'a [Secret<Xor>], dealt: &'a HashMap<u64, Vec<Xor>>, name: u64) -> &'a [Xor] {
    if name >> 16 == 0 {
        &factors[name as usize - 1].mask
    } else {
        &dealt[&name]
    }
}

/// Folds in one factor at a time: P[S] ← m·P[S] ⊕ P[S ∪ {factor}].
fn expand<'a, const FACTORS: usize, const INPUTS: usize>(input: impl Fn(usize) -> &'a [Xor], one: Xor) -> Vec<Xor> {
    simd::zip(
        std::array::from_fn::<_, INPUTS, _>(input),
        #[inline(always)]
        move |inputs| {
            let mut products = [Xor::ZERO; 1 << FAN_IN];
            products[0] = one;
            products[1..1 << FACTORS].copy_from_slice(&inputs[FACTORS..]);
            for factor in (0..FACTORS).rev() {
                for members in 0..1 << factor {
                    products[members] = inputs[factor] * products[members] + products[members + (1 << factor)];
                }
            }
            products[0]
        },
    )
}
