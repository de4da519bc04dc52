//! Sign and equality, bit-sliced.
//!
//! **Algebra.** For a w-bit x = m − λ, msb(x) = msb(m) ⊕ msb(λ) ⊕ [m′ < λ′], where ′ is the low w − 1 bits, and x = 0 exactly
//! when m = λ. Both are cut into digits. For each digit of λ the helper deals the bits T[v] = [v < digit]. The
//! evaluators know m's digit v, and read off less = T[v] and equal = T[v−1] ⊕ T[v]. `carry` combines the digits.
//!
//! **Views.** Tables are dealt and tree nodes are opened. Reading a table is arithmetic on whole words, with no branch.

use tallix_tensor::{Ring, Word, Xor, planes, simd};

use super::carry::Run;
use crate::share::Additive;
use crate::{Bits, Party, Secret, join_all};

pub(crate) const DIGIT_BITS: usize = 3;

/// One digit's dealt table, without the entries that are constant: T[−1] = 1 and T[2^d − 1] = 0.
type Table = Vec<Vec<Xor>>;

impl Party {
    /// The bit planes of m + `offset` at an evaluator, and of λ at the helper.
    pub(crate) fn known_planes<R: Ring>(&self, x: &Secret<R>, offset: R, width: usize) -> Vec<Vec<Xor>> {
        match self.is_helper() {
            true => planes::split(&x.mask, width),
            false if offset == R::ZERO => planes::split(&x.masked, width),
            false => planes::split(&simd::map(&x.masked, move |m| m + offset), width),
        }
    }

    /// Deals the tables for the low `width` bits of λ. `mask_planes` is read only at the helper.
    fn deal_tables(&self, mask_planes: &[Vec<Xor>], width: usize, words: usize) -> Vec<Table> {
        let table = |low: usize| {
            let bits = DIGIT_BITS.min(width - low);
            let entry = |v: usize| {
                // From the lowest bit up: where v has a one the digit needs one too, and elsewhere a one suffices.
                let [a, b, c] = [0, 1, 2].map(|bit| if v >> bit & 1 == 1 { 0 } else { u64::MAX });
                let [has_b, has_c] = [1, 2].map(|bit| if bit < bits { u64::MAX } else { 0 });
                let step = |above: u64, digit: u64, v_is_zero: u64| digit & above | (digit | above) & v_is_zero;
                let digit = [0, 1, 2].map(|bit| &mask_planes[low + bit.min(bits - 1)][..]);
                simd::zip(digit, move |[x, y, z]| {
                    Xor(step(step(x.0 & a, y.0 & has_b, b), z.0 & has_c, c))
                })
            };
            (0..(1 << bits) - 1)
                .map(|v| self.deal(words, 64, || entry(v)).own)
                .collect()
        };
        (0..width).step_by(DIGIT_BITS).map(table).collect()
    }

    /// Reads each digit's table at that digit of m. `planes` is read only at the evaluators.
    fn read_tables(&self, tables: &[Table], planes: &[Vec<Xor>], words: usize, with_less: bool) -> Vec<Run> {
        let (one, zeros) = (vec![self.share_of_one::<Xor>(); words], vec![Xor::ZERO; words]);
        let read = |(digit, table): (usize, &Table)| {
            let entry = |v: Option<usize>| v.map_or(&one, |v| table.get(v).unwrap_or(&zeros));
            let bit = |bit: usize| {
                if table.len() >> bit == 0 {
                    &zeros
                } else {
                    &planes[digit * DIGIT_BITS + bit]
                }
            };
            let at = |back: usize| {
                self.evaluate(words, || {
                    let inputs = std::array::from_fn(|k| {
                        if k < 8 {
                            &entry(k.checked_sub(back))[..]
                        } else {
                            &bit(k - 8)[..]
                        }
                    });
                    simd::zip::<_, _, 11>(
                        inputs,
                        #[inline(always)]
                        |[t0, t1, t2, t3, t4, t5, t6, t7, x, y, z]| {
                            let pick = |bit: Xor, zero: Xor, one: Xor| zero + bit * (zero + one);
                            pick(
                                z,
                                pick(y, pick(x, t0, t1), pick(x, t2, t3)),
                                pick(y, pick(x, t4, t5), pick(x, t6, t7)),
                            )
                        },
                    )
                })
            };
            let less = at(0);
            Run {
                equal: Some(at(1) + &less),
                less: with_less.then_some(less),
            }
        };
        tables.iter().enumerate().map(read).collect()
    }

    async fn open_bits(&self, root: Option<Additive<Xor>>, count: usize) -> Bits {
        Bits {
            words: self
                .open(root.expect("the root keeps the half that was asked for"), 64)
                .await,
            count,
        }
    }

    /// For each threshold t, whether x < t. Every x − t must fit `width` signed bits. The thresholds share the tables.
    pub async fn below<R: Ring>(&self, x: &Secret<R>, width: usize, thresholds: &[R]) -> Vec<Bits> {
        let (width, count, words) = (width.max(2), x.count(), planes::words(x.count()));
        let mask_planes = if self.is_helper() {
            self.known_planes(x, R::ZERO, width)
        } else {
            Vec::new()
        };
        let tables = self.deal_tables(&mask_planes, width - 1, words);
        let mask_sign = self.deal(words, 64, || mask_planes[width - 1].clone()).own;
        let one = self.share_of_one::<Xor>();
        let start = |&threshold: &R| {
            let planes = if self.is_helper() {
                Vec::new()
            } else {
                self.known_planes(x, -threshold, width)
            };
            let signs = self.evaluate(words, || {
                simd::zip([&planes[width - 1], &mask_sign], |[m, mask]| m * one + mask)
            });
            let runs = self.read_tables(&tables, &planes, words, true);
            async move {
                self.open_bits(self.reduce_runs(runs).await.less.map(|borrow| borrow + &signs), count)
                    .await
            }
        };
        let tests: Vec<_> = thresholds.iter().map(start).collect();
        drop((mask_planes, tables));
        join_all(tests).await
    }

    /// Whether x, which must fit `width` signed bits, is negative.
    pub async fn is_negative<R: Ring>(&self, x: &Secret<R>, width: usize) -> Bits {
        self.below(x, width, &[R::ZERO]).await.swap_remove(0)
    }

    async fn compare_with_mask<R: Ring>(&self, x: &Secret<R>, width: usize, with_less: bool) -> Run {
        let runs = {
            let (planes, words) = (self.known_planes(x, R::ZERO, width), planes::words(x.count()));
            self.read_tables(&self.deal_tables(&planes, width, words), &planes, words, with_less)
        };
        self.reduce_runs(runs).await
    }

    /// Whether the low `width` bits of x are all zero.
    pub async fn is_zero<R: Ring>(&self, x: &Secret<R>, width: usize) -> Bits {
        self.open_bits(self.compare_with_mask(x, width.max(1), false).await.equal, x.count())
            .await
    }

    /// x modulo 2^`width`, exactly, for 0 < `width` < k. It is m′ − λ′ + 2^`width`·[m′ < λ′] on the low bits ′.
    pub async fn low_bits<R: Ring>(&self, x: &Secret<R>, width: usize) -> Secret<R> {
        let borrow = self
            .open_bits(self.compare_with_mask(x, width, true).await.less, x.count())
            .await;
        let carried = self.weigh_bits(&[borrow], &[R::ONE << width]).await;
        let kept = (-R::ONE).low(width);
        let mask = self.deal(x.count(), R::BITS, || simd::map(&x.mask, move |mask| mask & kept));
        let masked = if self.is_helper() {
            mask.first
        } else {
            simd::map(&x.masked, move |m| m & kept)
        };
        Secret { masked, mask: mask.own } + &carried
    }
}
