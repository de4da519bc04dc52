//! Products, and truncation that cannot wrap.
//!
//! **Algebra.** xy = (mx − λx)(my − λy). The evaluators hold shares of every term but λx·λy, which the helper knows.
//! They open their part under fresh pads, which gives c = xy + r for an r that the helper knows.
//!
//! To drop s bits, add 2^(k−2) so that the value is in [0, 2^(k−1)). Then c wrapped exactly when msb(r) = 1 and
//! msb(c) = 0, so the result is (c >> s) − (r >> s) + 2^(k−s)·msb(r)·(1 − msb(c)) − 2^(k−2−s). The borrow from the dropped
//! bits is not undone: it rounds up with probability equal to the dropped fraction, so rounding is unbiased.
//!
//! **Views.** The helper deals r, or r >> s and msb(r), and the evaluators open twice. Nothing else is sent.

use tallix_tensor::{Ring, Word, simd};

use crate::{Bits, Party, Secret, Terms};

impl Party {
    /// The element-wise product, with no traffic yet.
    pub fn product<W: Word>(&self, x: &Secret<W>, y: &Secret<W>) -> Terms<W> {
        let one = self.share_of_one::<W>();
        Terms(if self.is_helper() {
            simd::zip([&x.mask, &y.mask], |[x, y]| x * y)
        } else {
            simd::zip([&x.masked, &x.mask, &y.masked, &y.mask], |[mx, x, my, y]| {
                mx * (my * one - y) - x * my
            })
        })
    }

    /// Opens the evaluators' terms. That gives them c, and the helper r.
    async fn open_terms<W: Word>(&self, z: Terms<W>) -> Vec<W> {
        let (count, mut helper_term) = (z.count(), z.0);
        let evaluators_terms = self.evaluate(count, || std::mem::take(&mut helper_term));
        let mut known = self.open_known(evaluators_terms).await;
        if self.is_helper() {
            simd::update(&mut known, &helper_term, W::sub);
        }
        known
    }

    /// The terms' sum as a secret, exact modulo the ring.
    pub async fn finish<W: Word>(&self, z: Terms<W>) -> Secret<W> {
        let mut known = self.open_terms(z).await;
        let r = self.deal(known.len(), W::BITS, || std::mem::take(&mut known));
        Secret {
            masked: if self.is_helper() { r.first } else { known },
            mask: r.own,
        }
    }

    pub async fn multiply<W: Word>(&self, x: &Secret<W>, y: &Secret<W>) -> Secret<W> {
        self.finish(self.product(x, y)).await
    }

    pub async fn and(&self, x: &Bits, y: &Bits) -> Bits {
        Bits {
            words: self.multiply(&x.words, &y.words).await,
            count: x.count,
        }
    }

    /// The terms' sum over 2^`shift`, rounded to a neighbouring integer. The sum must be in [−2^(k−2), 2^(k−2)).
    pub async fn truncate<R: Ring>(&self, z: Terms<R>, shift: usize) -> Secret<R> {
        if shift == 0 {
            return self.finish(z).await;
        }
        self.drop_bits(self.open_terms(z).await, shift, move |_| shift).await
    }

    /// [`Self::truncate`] for a value that is already masked.
    pub async fn shift_down<R: Ring>(&self, x: Secret<R>, shift: usize) -> Secret<R> {
        if shift == 0 {
            return x;
        }
        self.drop_bits(self.known_part(x), shift, move |_| shift).await
    }

    /// [`Self::shift_down`] by a public amount for each element, from 1 to k − 2.
    pub async fn shift_down_each<R: Ring>(&self, x: Secret<R>, shifts: &[usize]) -> Secret<R> {
        self.drop_bits(self.known_part(x), shifts.iter().copied().max().unwrap_or(1), |i| {
            shifts[i]
        })
        .await
    }

    fn known_part<R>(&self, x: Secret<R>) -> Vec<R> {
        if self.is_helper() { x.mask } else { x.masked }
    }

    /// `known` is c at the evaluators and r at the helper. No element drops more than `most` bits.
    async fn drop_bits<R: Ring>(&self, known: Vec<R>, most: usize, shift: impl Fn(usize) -> usize + Copy) -> Secret<R> {
        let (count, top, offset) = (known.len(), R::BITS - 1, R::ONE << (R::BITS - 2));
        let high = self.deal(count, R::BITS, || {
            simd::zip_indexed([&known], move |i, [r]| r >> shift(i))
        });
        let mut sign = self.deal(count, most, || simd::map(&known, move |r| r >> top)).own;
        let wrapped = self.evaluate(count, || {
            simd::update(&mut sign, &known, move |sign, c| {
                sign & (((c + offset) >> top) - R::ONE)
            });
            sign
        });
        // Every tile waits here, so each keeps only the buffers that become its result.
        let (mut masked, mut mask) = (
            Some(known).filter(|_| !self.is_helper()).unwrap_or(high.first),
            high.own,
        );
        let with_wrap = move |i, high: R, wrap: R| high + (wrap << (R::BITS - shift(i)));
        let wraps = self
            .open_and_use_mask(wrapped, most, |own| simd::update_indexed(&mut mask, &own, with_wrap))
            .await;
        if self.is_helper() {
            simd::update_indexed(&mut masked, &wraps, with_wrap);
        } else {
            simd::update_indexed(&mut masked, &wraps, move |i, c, wrap| {
                with_wrap(i, ((c + offset) >> shift(i)) - (offset >> shift(i)), wrap)
            });
        }
        Secret { masked, mask }
    }
}
