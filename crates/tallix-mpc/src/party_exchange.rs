//! Every message that parties send each other. This is where privacy rests.
//!
//! Each evaluator shares a key with the helper that no other evaluator has. Whatever an evaluator receives is offset
//! by a fresh pad from the key of an evaluator outside its coalition, so it is uniform. The helper receives nothing,
//! except the bits of [`Party::reveal`].

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha20Rng;
use tallix_tensor::{Ring, Word, Xor, Z64, planes, simd};

use crate::masks::Step;
use crate::share::Additive;
use crate::{Bits, Party, Protocol, Secret, join_all, next_round};

/// A value that the helper knows and the evaluators hold in additive shares.
pub(crate) struct Dealt<W> {
    /// An evaluator's share, or the value at the helper.
    pub own: Vec<W>,
    /// At the helper, the first evaluator's share.
    pub first: Vec<W>,
}

impl Party {
    fn send<W: Word>(&self, to: usize, step: Step, words: &[W], width: usize) {
        self.seat.mailbox.borrow_mut().send(to, step.tag(), words, width);
    }

    fn receive<W: Word>(&self, from: usize, step: Step, sums: &mut [W], width: usize) {
        self.seat.mailbox.borrow_mut().receive(from, step.tag(), sums, width);
    }

    fn other_evaluators(&self) -> impl Iterator<Item = usize> {
        (0..self.protocol().evaluators()).filter(|&peer| peer != self.index())
    }

    /// At the helper: the first evaluator's pad, and the sum of the pads of the first `evaluators`.
    fn pads<W: Word>(&self, evaluators: usize, step: Step, count: usize, width: usize) -> (Vec<W>, Option<Vec<W>>) {
        let first = if evaluators == 0 {
            vec![W::ZERO; count]
        } else {
            self.pad(0, step, count, width)
        };
        let sum = (1..evaluators).fold(None, |sum: Option<Vec<W>>, peer| {
            let mut pad = self.pad(peer, step, count, width);
            simd::update(&mut pad, sum.as_ref().unwrap_or(&first), W::add);
            Some(pad)
        });
        (first, sum)
    }

    /// Shares what the helper computes, modulo 2^`width`. All evaluators but the last draw their shares, and the last
    /// receives the remainder, which those draws pad. It takes no round, because the helper runs ahead.
    pub(crate) fn deal<W: Word>(&self, count: usize, width: usize, compute: impl FnOnce() -> Vec<W>) -> Dealt<W> {
        if self.forecasts(count, |forecast, costs| forecast.deal(costs.deal(width))) {
            return Dealt {
                own: vec![W::ZERO; count],
                first: Vec::new(),
            };
        }
        let (step, helper) = (self.step(), self.protocol().helper());
        let last = helper - 1;
        if self.is_helper() {
            let (values, (first, sum)) = (compute(), self.pads(last, step, count, width));
            let remainder = simd::zip([&values, sum.as_ref().unwrap_or(&first)], |[value, drawn]| {
                value - drawn
            });
            self.send(last, step, &remainder, width);
            Dealt { own: values, first }
        } else if self.index() == last {
            let mut own = vec![W::ZERO; count];
            self.receive(helper, step, &mut own, width);
            Dealt { own, first: Vec::new() }
        } else {
            Dealt {
                own: self.pad(helper, step, count, width),
                first: Vec::new(),
            }
        }
    }

    /// Turns additive shares into a secret, modulo 2^`width`. Each evaluator publishes its share plus a pad that it
    /// draws with the helper. The sum is the new m, and the pads are the shares of the new λ.
    pub(crate) async fn open<W: Word>(&self, z: Additive<W>, width: usize) -> Secret<W> {
        let mut mask = Vec::new();
        let masked = self.open_and_use_mask(z, width, |own| mask = own).await;
        Secret { masked, mask }
    }

    /// [`Self::open`] for a caller that needs only m at the evaluators and λ at the helper.
    pub(crate) async fn open_known<W: Word>(&self, z: Additive<W>) -> Vec<W> {
        let mut whole_mask = None;
        let masked = self
            .open_and_use_mask(z, W::BITS, |own| whole_mask = self.is_helper().then_some(own))
            .await;
        whole_mask.unwrap_or(masked)
    }

    /// [`Self::open`], with the result's `mask` given to `use_mask` and its `masked` returned. All tiles of a tensor
    /// wait here together, so an evaluator gives its mask away before it waits, and the helper draws after.
    pub(crate) async fn open_and_use_mask<W: Word>(
        &self,
        z: Additive<W>,
        width: usize,
        use_mask: impl FnOnce(Vec<W>),
    ) -> Vec<W> {
        let (step, protocol) = (self.step(), self.protocol());
        let leader = protocol
            .opens_through_leader(z.count)
            .then(|| step.branch as usize % protocol.evaluators());
        if self.is_helper() || self.is_forecast() {
            let rounds = 1 + usize::from(leader.is_some());
            for _ in 0..rounds {
                self.forecasts(z.count, |forecast, costs| {
                    forecast.exchange(costs.open(width).bytes / rounds)
                });
                next_round().await;
            }
            let (first, sum) = self.pads(protocol.evaluators(), step, z.count, width);
            use_mask(sum.unwrap_or_else(|| first.clone()));
            return first;
        }
        let (mut masked, pad) = (z.shares, self.pad(protocol.helper(), step, z.count, width));
        simd::update(&mut masked, &pad, W::add);
        use_mask(pad);
        let collects = |evaluator| leader.is_none_or(|leader| leader == evaluator);
        self.other_evaluators()
            .filter(|&peer| collects(peer))
            .for_each(|peer| self.send(peer, step, &masked, width));
        next_round().await;
        if collects(self.index()) {
            self.other_evaluators()
                .for_each(|peer| self.receive(peer, step, &mut masked, width));
        }

        if let Some(leader) = leader {
            if leader == self.index() {
                self.other_evaluators()
                    .for_each(|peer| self.send(peer, step, &masked, width));
            }
            next_round().await;
            if leader != self.index() {
                masked.fill(W::ZERO);
                self.receive(leader, step, &mut masked, width);
            }
        }
        if width < W::BITS {
            let kept = (-W::ONE).low(width).bits();
            simd::vectorized(
                #[inline(always)]
                || masked.iter_mut().for_each(|m| *m = W::from_bits(m.bits() & kept)),
            );
        }
        masked
    }

    /// An evaluator's share of zero, from the keys that the helper lacks.
    pub(crate) fn share_of_zero<W: Word>(&self, step: Step, count: usize, width: usize) -> Vec<W> {
        self.other_evaluators().fold(vec![W::ZERO; count], |mut zero, peer| {
            let sign = if peer < self.index() { W::ONE } else { -W::ONE };
            simd::update(&mut zero, &self.pad(peer, step, count, width), |zero, pad: W| {
                zero + sign * pad
            });
            zero
        })
    }

    /// Tells all three parties of `aby3` these bits. **This is the only kernel that discloses anything.** The caller
    /// must show that the bits are independent of the secrets, as comparisons of distinct, shuffled keys are.
    ///
    /// Each evaluator publishes its share plus a share of zero, so the helper learns the sum and no more.
    pub async fn reveal(&self, bits: &Bits) -> Vec<bool> {
        assert_eq!(self.protocol(), Protocol::Aby3, "a dealer must receive nothing");
        if self.forecasts(bits.count, |forecast, costs| forecast.reveal(costs.reveal())) {
            next_round().await;
            return vec![false; bits.count];
        }
        let (step, words) = (self.step(), bits.words.count());
        let mut sum = vec![Xor::ZERO; words];
        if !self.is_helper() {
            // The words' spare bits are zeroed, lest they show anything.
            let used = planes::pack(&vec![1; bits.count], |one| one);
            let (own, zero) = (self.additive(&bits.words).shares, self.share_of_zero(step, words, 64));
            sum = simd::zip([&own, &used, &zero], |[own, used, zero]| own * used + zero);
            (0..3)
                .filter(|&peer| peer != self.index())
                .for_each(|peer| self.send(peer, step, &sum, 64));
        }
        next_round().await;
        self.other_evaluators()
            .for_each(|peer| self.receive(peer, step, &mut sum, 64));
        simd::map(&planes::unpack::<Z64>(&sum, bits.count), |bit| bit == Z64::ONE)
    }

    /// Permutes every row of `length` elements at random, alike in all `columns`. For `aby3` only.
    ///
    /// With evaluators A and B and helper D, the permutations π1, π2 and π3 come from the keys DA, DB and AB, so each
    /// party lacks one. A sends B π1(m) + P1, and D sends A π2(−π1(λ) − P1) + P2, where the pads P1 and P2 come from DA
    /// and DB: each receiver lacks the outer pad. Then π3 of A's value and π3(π2(B's value) − P2) are additive shares.
    pub async fn shuffle<R: Ring>(&self, columns: &[Secret<R>], length: usize) -> Vec<Secret<R>> {
        assert_eq!(
            self.protocol(),
            Protocol::Aby3,
            "the shuffle needs a helper that is a full party"
        );
        const A: usize = 0;
        const B: usize = 1;
        const D: usize = 2;
        let (order_step, count) = (self.step(), columns.first().map_or(0, Secret::count));
        let orders = &[A, B, D].map(|peer| {
            let mut order: Vec<_> = (0..count).collect();
            if peer != self.index() {
                let seed =
                    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&self.pad::<Z64>(peer, order_step, 4, 64)));
                let mut rng = ChaCha20Rng::from_seed(seed);
                order.chunks_mut(length.max(1)).for_each(|row| row.shuffle(&mut rng));
            }
            order
        });
        let permute = |peer: usize, values: &[R]| simd::map(&orders[peer], |i| values[i]);
        join_all(columns.iter().map(async |x| {
            if self.forecasts(count, |forecast, _| forecast.exchange(2 * count * size_of::<R>())) {
                next_round().await;
                return self.open(self.additive(x), R::BITS).await;
            }
            let step = self.step();
            let padded = |peer, values: &[R], sign: R| {
                simd::zip(
                    [&permute(peer, values), &self.pad(peer, step, count, R::BITS)],
                    |[x, pad]| x + sign * pad,
                )
            };
            let mut received = vec![R::ZERO; count];
            match self.index() {
                A => {
                    self.send(B, step, &padded(D, &x.masked, R::ONE), R::BITS);
                    self.receive(D, step, &mut received, R::BITS);
                }
                D => self.send(
                    A,
                    step,
                    &padded(B, &simd::map(&padded(A, &x.mask, R::ONE), R::neg), R::ONE),
                    R::BITS,
                ),
                _ => {}
            }
            next_round().await;
            let shares = self.evaluate(count, || match self.index() {
                A => permute(B, &received),
                _ => {
                    self.receive(A, step, &mut received, R::BITS);
                    permute(A, &padded(D, &received, -R::ONE))
                }
            });
            self.open(shares, R::BITS).await
        }))
        .await
    }
}
