//! Compares m with λ digit by digit, which gives the leaves of a comparison's tree.
//!
//! **Notation.** A secret is x = m − λ. The *evaluators* know m and hold shares of λ. The *helper* knows λ and never
//! sees m. All follow the protocol, and a coalition is either the helper alone or some, but not all, of the evaluators.
//! The helper *deals* shares of what it knows, and each evaluator *asks* for its own, with no round since the helper
//! runs ahead. To *open* additive shares reveals nothing: the evaluators exchange them under fresh *pads*, which gives
//! a new m, and the helper only draws those pads, which sum to its λ. `share_of_one` is 1 at one evaluator and 0 at the
//! rest. On `Xor` words, + and − are XOR and · is AND. A *plane* has one bit of each element, and counts in words.
//!
//! **Algebra.** For each digit of λ the helper deals a table of bits: T[v] = [v < that digit], for every index v. The
//! evaluators know the same digit d of m, so they can read their XOR shares of
//!
//! ```text
//! less = T[d]        equal = T[d − 1] ⊕ T[d]
//! ```
//!
//! T[−1] is always 1 and the last entry is always 0, so neither is dealt. All of this works on *planes*: a plane holds
//! one bit of many numbers, 64 to a word.
//!
//! **Views.** Only dealt values are sent, and those are uniform to whoever receives them (see `exchange`). Reading a
//! table is arithmetic on whole words, with no branch or address that depends on d.
//!
//! **Cost.** Seven dealt bits for each digit of three bits, and no round.
//!
//! **Source.** The one-time truth tables of Ishai, Kushilevitz, Meldgaard, Orlandi and Paskin-Cherniavsky, "On the
//! Power of Correlated Randomness in Secure Computation" (TCC 2013).

use std::array::from_fn;

use tallix_engine::Cost;
use tallix_tensor::{Word, Xor, simd};

use super::carry::{Run, xor};
use super::tree::Question;
use crate::costs::Costs;
use crate::exchange::{Correlation, Evaluator, Helper};

/// A fourth bit would double each table, to save a quarter of the leaves.
const DIGIT_BITS: usize = 3;
const DIGIT_VALUES: usize = 1 << DIGIT_BITS;

pub(super) fn digit_count(width: usize) -> usize {
    width.div_ceil(DIGIT_BITS)
}

/// How many entries are dealt for each digit of a `width`-bit number, the lowest first. The highest digit may be short.
fn table_lengths(width: usize) -> impl Iterator<Item = usize> {
    (0..width)
        .step_by(DIGIT_BITS)
        .map(move |lowest| (1 << DIGIT_BITS.min(width - lowest)) - 1)
}

/// The planes of one digit, with zeros for the bits that a short digit lacks.
fn digit_planes<'a>(planes: &'a [Vec<Xor>], digit: usize, zeros: &'a [Xor]) -> [&'a [Xor]; DIGIT_BITS] {
    from_fn(|bit| planes.get(digit * DIGIT_BITS + bit).map_or(zeros, Vec::as_slice))
}

/// [v < digit], for a table index v.
fn is_above(digit: [&[Xor]; DIGIT_BITS], v: usize) -> Vec<Xor> {
    let clear_in_v: [u64; DIGIT_BITS] = from_fn(|bit| if v >> bit & 1 == 0 { u64::MAX } else { 0 });
    simd::zip(
        digit,
        #[inline(always)]
        move |digit| {
            // From the lowest bit up. Where v has a one, the digit needs a one to stay above. Elsewhere a one puts it
            // above.
            let mut above = 0;
            for bit in 0..DIGIT_BITS {
                let Xor(one) = digit[bit];
                above = (one & above) | ((one | above) & clear_in_v[bit]);
            }
            Xor(above)
        },
    )
}

/// `entries[digit]`, for each element. Here + is XOR and · is AND. Every evaluator knows the digit, so this is linear
/// in the entries, and works on shares.
fn multiplex(entries: [&[Xor]; DIGIT_VALUES], digit: [&[Xor]; DIGIT_BITS]) -> Vec<Xor> {
    let inputs: [_; DIGIT_VALUES + DIGIT_BITS] = from_fn(|i| {
        if i < DIGIT_VALUES {
            entries[i]
        } else {
            digit[i - DIGIT_VALUES]
        }
    });
    simd::zip(
        inputs,
        #[inline(always)]
        |[t0, t1, t2, t3, t4, t5, t6, t7, low, middle, high]| {
            let pick = |bit: Xor, when_clear: Xor, when_set: Xor| when_clear + bit * (when_clear + when_set);
            let lower_half = pick(middle, pick(low, t0, t1), pick(low, t2, t3));
            let upper_half = pick(middle, pick(low, t4, t5), pick(low, t6, t7));
            pick(high, lower_half, upper_half)
        },
    )
}

impl Helper {
    /// `planes` are the low bits of λ, the least significant first.
    pub(super) fn deal_tables(&self, planes: &[Vec<Xor>]) {
        let zeros = vec![Xor::ZERO; planes[0].len()];
        for (digit, length) in table_lengths(planes.len()).enumerate() {
            let digit = digit_planes(planes, digit, &zeros);
            for v in 0..length {
                self.deal(Correlation::DigitEntry, &is_above(digit, v));
            }
        }
    }
}

/// An evaluator's shares of each digit's dealt entries. Each entry is a plane.
pub(super) struct Tables(Vec<Vec<Vec<Xor>>>);

impl Evaluator {
    pub(super) fn ask_tables(&self, width: usize, words: usize) -> Tables {
        let table = |length| (0..length).map(|_| self.ask(Correlation::DigitEntry, words)).collect();
        Tables(table_lengths(width).map(table).collect())
    }

    /// `planes` are the low bits of m, as many as the tables were dealt for. Returns shares of `less` and `equal` for
    /// each digit, or of `equal` alone if that is the question.
    pub(super) fn read_tables(&self, tables: &Tables, planes: &[Vec<Xor>], question: Question) -> Vec<Run> {
        let words = planes[0].len();
        let ones = vec![self.share_of_one::<Xor>(); words];
        let zeros = vec![Xor::ZERO; words];
        let read = |(digit, table): (usize, &Vec<Vec<Xor>>)| {
            let digit = digit_planes(planes, digit, &zeros);
            let entry = |v: usize| &table.get(v).unwrap_or(&zeros)[..];
            let entry_before = |v: usize| if v == 0 { &ones[..] } else { entry(v - 1) };
            let less = multiplex(from_fn(entry), digit);
            let less_or_equal = multiplex(from_fn(entry_before), digit);
            Run {
                equal: Some(xor(less_or_equal, &less)),
                less: (question == Question::Less).then_some(less),
            }
        };
        tables.0.iter().enumerate().map(read).collect()
    }
}

impl Costs {
    pub(super) fn tables(self, width: usize) -> Cost {
        self.deal_bits(table_lengths(width).sum())
    }
}
