//! Public tables read at a secret index.
//!
//! **Algebra.** Cut m and λ at bit s into high and low parts. Then x = 2^s·i + δ with i = mₕ − λₕ and δ = mₗ − λₗ in
//! (−2^s, 2^s). No carry is propagated, so entry i must serve a cell twice as wide.
//!
//! The helper deals a one-hot vector for −λₕ, and the evaluators rotate it by mₕ. Two evaluators get it as XOR shares of
//! one word, whose difference as integers is the vector times a sign σ that only the helper knows. More evaluators get
//! additive shares, and σ = 1. A scan then gives shares of σ·T[i]. The evaluators multiply them by any function of mₗ and
//! open them, and the helper deals σ times any function of λₗ. The product of the two has no σ.
//!
//! **Views.** Everything sent is dealt or opened. The scan reads every entry, and uses masks and not branches.

use tallix_tensor::{Ring, Xor, simd};

use crate::share::Additive;
use crate::{Party, Secret, Terms, join_all};

/// How to compute e^x from a table whose entry i is e^((i − 1)·`cell`).
pub struct Exponential<'a, R> {
    pub table: &'a [R],
    /// The bit at which x is cut, and the real number that 2^`shift` units stand for.
    pub shift: usize,
    pub cell: f64,
    /// The fraction bits of each of the factors e^mₗ and e^(`cell` − λₗ).
    pub precision: usize,
    /// Whether to drop the first factor's fraction bits before the second joins.
    pub truncate_between: bool,
}

/// Shares of σ times an entry of each column. The helper holds σ.
struct Signed<R> {
    entries: Vec<Additive<R>>,
    sign: Vec<R>,
}

impl Party {
    /// How many entries a table should have. A one-hot vector that is shared additively costs a word for each.
    pub fn table_size<R: Ring>(&self) -> usize {
        if self.protocol().evaluators() == 2 { R::BITS } else { 32 }
    }

    /// The columns have one length, at most k. The index is taken modulo k with two evaluators, and otherwise modulo the
    /// next power of two.
    fn look_up<R: Ring>(&self, x: &Secret<R>, shift: usize, columns: &[Vec<R>]) -> Signed<R> {
        let count = x.count();
        if self.protocol().evaluators() != 2 {
            let (size, used) = (columns[0].len().next_power_of_two(), columns[0].len());
            let hot = self.rotated_one_hot(x, shift, size);
            let entry = |row: &[R], column: &[R]| {
                row[..used]
                    .iter()
                    .zip(column)
                    .fold(R::ZERO, |sum, (&hot, &entry)| sum + hot * entry)
            };
            let scan = |column| simd::vectorized(|| hot.chunks(size).map(|row| entry(row, column)).collect());
            return Signed {
                entries: columns
                    .iter()
                    .map(|column| self.evaluate(count, || scan(column)))
                    .collect(),
                sign: vec![R::ONE; count],
            };
        }
        let turn = move |word: R| (word >> shift).bits() as usize % R::BITS;
        let dealt = self.deal::<Xor>(count * R::BITS / 64, 64, || {
            bytemuck::pod_collect_to_vec(&simd::map(&x.mask, move |mask| {
                R::ONE << ((R::BITS - turn(mask)) % R::BITS)
            }))
        });
        let own: Vec<R> = bytemuck::pod_collect_to_vec(&dealt.own);
        if self.is_helper() {
            let first: Vec<R> = bytemuck::pod_collect_to_vec(&dealt.first);
            let sign = simd::zip([&own, &first], |[hot, first]| {
                (R::from_bits((hot & first != R::ZERO).into()) << 1) - R::ONE
            });
            return Signed {
                entries: vec![self.evaluate(count, Vec::new); columns.len()],
                sign,
            };
        }
        let hot = simd::zip([&own, &x.masked], move |[word, m]| {
            word << turn(m) | word >> ((R::BITS - turn(m)) % R::BITS)
        });
        let side = if self.index() == 0 { R::ONE } else { -R::ONE };
        Signed {
            entries: columns
                .iter()
                .map(|column| self.evaluate(count, || scan_bits(&hot, column, side)))
                .collect(),
            sign: Vec::new(),
        }
    }

    /// At the evaluators, additive shares of one row of `size` per element, which is 1 at (mₕ − λₕ) modulo `size`.
    fn rotated_one_hot<R: Ring>(&self, x: &Secret<R>, shift: usize, size: usize) -> Vec<R> {
        let turn = |word: R| (word >> shift).bits() as usize % size;
        let mut rows = self
            .deal(x.count() * size, R::BITS, || {
                let mut rows = vec![R::ZERO; x.count() * size];
                rows.chunks_mut(size)
                    .zip(&x.mask)
                    .for_each(|(row, &mask)| row[(size - turn(mask)) % size] = R::ONE);
                rows
            })
            .own;
        if !self.is_helper() {
            rows.chunks_mut(size)
                .zip(&x.masked)
                .for_each(|(row, &m)| row.rotate_right(turn(m)));
        }
        rows
    }

    /// For each index in [0, `size`), a row of `size` numbers that is 1 there and 0 elsewhere.
    pub async fn one_hot<R: Ring>(&self, index: &Secret<R>, size: usize) -> Secret<R> {
        let rows = {
            let padded = self.rotated_one_hot(index, 0, size.next_power_of_two());
            let rows = || {
                padded
                    .chunks(size.next_power_of_two())
                    .map(|row| &row[..size])
                    .collect::<Vec<_>>()
                    .concat()
            };
            self.evaluate(index.count() * size, rows)
        };
        self.open(rows, R::BITS).await
    }

    /// The terms of x times a value that is `dealt`.
    fn times_dealt<R: Ring>(&self, x: &Secret<R>, dealt: &[R]) -> Terms<R> {
        Terms(match self.is_helper() {
            true => simd::zip([&x.mask, dealt], |[mask, dealt]| -(mask * dealt)),
            false => simd::zip([&x.masked, dealt], |[m, dealt]| m * dealt),
        })
    }

    /// Each column's entry at `index`, of which only the low bits count.
    pub async fn entries<R: Ring>(&self, index: &Secret<R>, columns: &[Vec<R>]) -> Vec<Secret<R>> {
        let Signed { entries, sign } = self.look_up(index, 0, columns);
        let entries = join_all(entries.into_iter().map(|entry| self.open(entry, R::BITS))).await;
        if self.protocol().evaluators() != 2 {
            return entries;
        }
        let sign = self.deal(index.count(), R::BITS, || sign).own;
        join_all(entries.iter().map(|entry| self.finish(self.times_dealt(entry, &sign)))).await
    }

    /// The terms of 2^(2·`precision`)·Σₖ `columns[k][i]`·(δ / 2^`shift`)^k.
    ///
    /// By the binomial theorem it is Σⱼ (Σₖ C(k, j)·cₖ·mₗ^(k−j))·(−λₗ)^j. Each power is rounded to `precision` bits.
    pub async fn polynomial<R: Ring>(
        &self,
        x: &Secret<R>,
        shift: usize,
        columns: &[Vec<R>],
        precision: usize,
    ) -> Terms<R> {
        let count = x.count();
        let Signed { entries, sign } = self.look_up(x, shift, columns);
        let powers = low_powers(
            if self.is_helper() { &x.mask } else { &x.masked },
            shift,
            precision,
            columns.len(),
        );
        let coefficient = |j: usize| {
            self.evaluate(count, || {
                let (mut sum, mut binomial) = (vec![R::ZERO; count], 1);
                for k in j..entries.len() {
                    let weight = R::from_bits(binomial as u128);
                    sum = simd::zip([&sum, &entries[k].shares, &powers[k - j]], move |[sum, c, power]| {
                        sum + weight * c * power
                    });
                    binomial = binomial * (k + 1) / (k + 1 - j);
                }
                sum
            })
        };
        let coefficients: Vec<_> = (0..columns.len()).map(coefficient).collect();
        let powers = Some(powers).filter(|_| self.is_helper()).unwrap_or_default();
        drop(entries);
        let opened = join_all(
            coefficients
                .into_iter()
                .map(|coefficient| self.open(coefficient, R::BITS)),
        )
        .await;
        let term = |(j, coefficient): (usize, &Secret<R>)| {
            let parity = if j % 2 == 0 { R::ONE } else { -R::ONE };
            let factor = self.deal(count, R::BITS, || {
                simd::zip([&sign, &powers[j]], move |[sign, power]| sign * parity * power)
            });
            self.times_dealt(coefficient, &factor.own)
        };
        opened
            .iter()
            .enumerate()
            .map(term)
            .reduce(|sum, term| sum + &term)
            .expect("a polynomial has a coefficient")
    }

    /// The terms of T[i]·e^mₗ·e^(cell − λₗ).
    pub async fn exponential<R: Ring>(&self, x: &Secret<R>, how: &Exponential<'_, R>) -> Terms<R> {
        let Signed { mut entries, sign } = self.look_up(x, how.shift, &[how.table.to_vec()]);
        let mut scaled = entries.swap_remove(0);
        if !self.is_helper() {
            simd::update(&mut scaled.shares, &low_exponentials(&x.masked, how, 0.0, 1.0), R::mul);
        }
        let scaled = if how.truncate_between {
            let terms = if self.is_helper() {
                vec![R::ZERO; x.count()]
            } else {
                scaled.shares
            };
            self.truncate(Terms(terms), how.precision).await
        } else {
            self.open(scaled, R::BITS).await
        };
        let factor = || {
            simd::zip(
                [&sign, &low_exponentials(&x.mask, how, how.cell, -1.0)],
                |[sign, factor]| sign * factor,
            )
        };
        self.times_dealt(&scaled, &self.deal(x.count(), R::BITS, factor).own)
    }
}

/// For each word, `side` times the sum of the entries at its set bits.
fn scan_bits<R: Ring>(words: &[R], column: &[R], side: R) -> Vec<R> {
    const LANES: usize = 64;
    let mut sums = Vec::with_capacity(words.len().next_multiple_of(LANES));
    simd::vectorized(
        #[inline(always)]
        || {
            for block in words.chunks(LANES) {
                let (mut lanes, mut sum) = ([R::ZERO; LANES], [R::ZERO; LANES]);
                lanes[..block.len()].copy_from_slice(block);
                for (position, &entry) in column.iter().enumerate() {
                    let (bit, entry) = (R::ONE << position, entry * side);
                    for lane in 0..LANES {
                        sum[lane] = sum[lane] + (entry & -R::from_bits((lanes[lane] & bit != R::ZERO).into()));
                    }
                }
                sums.extend_from_slice(&sum[..block.len()]);
            }
        },
    );
    sums
}

/// The first `count` powers of each word's low `shift` bits, read as a fraction, with `precision` fraction bits.
fn low_powers<R: Ring>(words: &[R], shift: usize, precision: usize, count: usize) -> Vec<Vec<R>> {
    let (kept, half) = ((-R::ONE).low(shift), R::ONE << (precision - 1));
    let fraction = match shift.checked_sub(precision + 1) {
        Some(dropped) => simd::map(words, move |word| (((word & kept) >> dropped) + R::ONE) >> 1),
        None => simd::map(words, move |word| (word & kept) << (precision - shift)),
    };
    let mut powers = vec![vec![R::ONE << precision; words.len()]];
    for k in 1..count {
        powers.push(simd::zip([&powers[k - 1], &fraction], move |[power, fraction]| {
            (power * fraction + half) >> precision
        }));
    }
    powers
}

/// e^(`start` + `direction`·low part). Plain multiplications and additions give every party the same bits.
fn low_exponentials<R: Ring>(words: &[R], how: &Exponential<R>, start: f64, direction: f64) -> Vec<R> {
    let (kept, step) = (
        (-R::ONE).low(how.shift),
        direction * how.cell / (1u64 << how.shift) as f64,
    );
    let scale = (1u64 << how.precision) as f64;
    let coefficients: [f64; 12] = std::array::from_fn(|k| 1.0 / (1..=k as u64).product::<u64>() as f64);
    simd::map(
        words,
        #[inline(always)]
        move |word| {
            let eighth = (start + step * (word & kept).bits() as i64 as f64) / 8.0;
            let mut power = 0.0;
            for k in (0..coefficients.len()).rev() {
                power = power * eighth + coefficients[k];
            }
            let (square, fourth) = (power * power, power * power * (power * power));
            R::from_float(fourth * square * square * scale)
        },
    )
}
