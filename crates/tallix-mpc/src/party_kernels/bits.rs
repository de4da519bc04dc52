//! The bits of a number, and the position of its leading digit.
//!
//! Both start from the bits pᵢ = mᵢ ⊕ λᵢ, which are secrets in the usual form once the helper has dealt each λᵢ. All else
//! is `monomials`, `carry` and openings.

use tallix_tensor::{Ring, Word, Xor, planes, simd};

use super::carry::Run;
use crate::share::Additive;
use crate::{Bits, Party, Secret, join_all};

impl Party {
    fn differing_bits<R: Ring>(&self, x: &Secret<R>, width: usize) -> Vec<Secret<Xor>> {
        let deal = |plane: Vec<Xor>| Secret {
            mask: self.deal(plane.len(), 64, || plane.clone()).own,
            masked: plane,
        };
        self.known_planes(x, R::ZERO, width).into_iter().map(deal).collect()
    }

    /// The low `width` bits of x, least significant first. Bit i is pᵢ ⊕ [m < λ on the bits below i].
    pub async fn to_bits<R: Ring>(&self, x: &Secret<R>, width: usize) -> Vec<Bits> {
        let (count, differing) = (x.count(), self.differing_bits(x, width));
        let run = |p: &Secret<Xor>| Run {
            less: Some(self.evaluate(p.count(), || {
                simd::zip([&p.masked, &p.mask], |[m, mask]| (m + Xor::ONE) * mask)
            })),
            equal: Some(self.additive(&p.clone().plus(self, Xor::ONE))),
        };
        let runs = self
            .prefix_runs(differing.iter().take(width.saturating_sub(1)).map(run).collect())
            .await;
        let borrows = join_all(
            runs.into_iter()
                .filter_map(|run| run.less)
                .map(|borrow| self.open(borrow, 64)),
        )
        .await;
        let bit = |(i, p): (usize, Secret<Xor>)| Bits {
            words: if i == 0 { p } else { p + &borrows[i - 1] },
            count,
        };
        differing.into_iter().enumerate().map(bit).collect()
    }

    /// For each bit in the list, whether it and all before it are set.
    pub async fn all_so_far(&self, bits: &[Bits]) -> Vec<Bits> {
        let prefixes = self.prefix_and(bits.iter().map(|bit| self.additive(&bit.words))).await;
        join_all(prefixes.into_iter().map(async |all| Bits {
            words: self.open(all, 64).await,
            count: bits[0].count,
        }))
        .await
    }

    async fn prefix_and(&self, bits: impl Iterator<Item = Additive<Xor>>) -> Vec<Additive<Xor>> {
        let runs = self
            .prefix_runs(
                bits.map(|bit| Run {
                    less: None,
                    equal: Some(bit),
                })
                .collect(),
            )
            .await;
        runs.into_iter().filter_map(|run| run.equal).collect()
    }

    /// An n with 2^(n−2) < |x| < 2^n, or 0 if x is 0, modulo 256. It needs |x| ≤ 2^`bits` and `bits` ≤ k − 3.
    ///
    /// No carry is propagated. On 2x, let tⱼ = (m >> j) − (λ >> j), which is within 1 of 2x / 2^j. Going down from the top,
    /// tⱼ stays in {−1, 0, 1} until the leading digit, and until then its low three bits determine it. So "tⱼ has left that
    /// set" is pⱼ₊₁ ⊕ pⱼ·pⱼ₊₁·(mⱼ ⊕ mⱼ₊₁ ⊕ pⱼ₊₂), and n − 1 is the highest j for which that holds. Which of two values n takes
    /// depends on the mask, but n stays secret.
    pub async fn leading_position<R: Ring>(&self, x: &Secret<R>, bits: usize) -> Secret<R> {
        let (count, words) = (x.count(), planes::words(x.count()));
        let p = self.differing_bits(&x.times(R::ONE << 1), bits + 3);
        let small = |j: usize| {
            let turns = simd::zip([&p[j].masked, &p[j + 1].masked, &p[j + 2].masked], |[a, b, c]| {
                a + b + c
            });
            let factors = [
                p[j].clone(),
                p[j + 1].clone(),
                Secret {
                    masked: turns,
                    mask: p[j + 2].mask.clone(),
                },
            ];
            self.monomials(&factors, &[vec![0, 1, 2]]).swap_remove(0)
                + &self.additive(&p[j + 1].clone().plus(self, Xor::ONE))
        };
        let small: Vec<_> = (0..=bits).rev().map(small).collect();
        drop(p);
        // Entry i says that n ≤ bits − i. Stepping from n + 1 to n flips the bits in which they differ.
        let at_most = self.prefix_and(small.into_iter()).await;
        let index_bit = async |bit: usize| {
            let start = self.additive(&self.constant(vec![Xor(((bits as u64 + 1) >> bit & 1).wrapping_neg()); words]));
            let flips = at_most
                .iter()
                .zip((0..=bits).rev())
                .filter(|(_, n)| (n ^ (n + 1)) >> bit & 1 == 1);
            Bits {
                words: self.open(flips.fold(start, |sum, (flip, _)| sum + flip), 64).await,
                count,
            }
        };
        let index = join_all((0..=(bits + 1).ilog2() as usize).map(index_bit)).await;
        let weights: Vec<_> = (0..index.len()).map(|bit| R::ONE << bit).collect();
        self.weigh_bits_modulo(&index, &weights, 8).await
    }
}
