//! The operands of an engine's methods.

use std::ops::Range;

use tallix_tensor::gemm::Matrices;

/// How many low bits to drop: one amount for all elements, or one for each.
pub trait Shift: Copy {
    fn at(self, element: usize) -> usize;
    fn most(self) -> usize;
}

impl Shift for usize {
    #[inline(always)]
    fn at(self, _: usize) -> usize {
        self
    }

    fn most(self) -> usize {
        self
    }
}

impl Shift for &[usize] {
    #[inline(always)]
    fn at(self, element: usize) -> usize {
        self[element]
    }

    fn most(self) -> usize {
        self.iter().copied().max().unwrap_or(1)
    }
}

/// What a secret bit multiplies.
pub enum Choice<'a, Secret> {
    Secret(&'a Secret),
    Constant(i128),
}

/// The two sides of a matrix product, of which one has a single word for each element.
pub enum CompactFactors<Share, Word> {
    Left(Matrices<Word>, Matrices<Share>),
    Right(Matrices<Share>, Matrices<Word>),
}

/// Which multiple of a matrix product is wanted. A caller that truncates anyway can drop one more bit at no cost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Multiple {
    Once,
    /// Only if [`crate::Profile::prefers_doubled_matrix_products`].
    Twice,
}

/// A piecewise polynomial of x = 2^`shift`·(i + δ), where i is a whole number and δ lies in (−1, 1).
///
/// The engine may take either neighbour of x / 2^`shift` as i, so each piece must hold on both sides of its centre.
pub struct Polynomial<'a, R> {
    /// `columns[k][i]` is the coefficient of δ^k in piece i.
    pub columns: &'a [Vec<R>],
    pub shift: usize,
    /// The fraction bits to which powers of δ are rounded. The result has twice as many more than the coefficients.
    pub power_bits: usize,
}

/// The exponential of x = 2^`shift`·(i + δ), with i and δ as for a [`Polynomial`]. It is `table[i]`·e^((1 + δ)·`cell`).
pub struct Exponential<'a, R> {
    pub table: &'a [R],
    pub shift: usize,
    /// The real number that 2^`shift` units of x stand for.
    pub cell: f64,
    /// The fraction bits of each of the two factors that make up e^((1 + δ)·`cell`).
    pub factor_bits: usize,
    /// Whether to drop the first factor's fraction bits before the second joins, for a ring without room for both.
    pub truncates_between: bool,
}

/// Places that lie in rows of one length.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub count: usize,
    pub length: usize,
}

impl Rows {
    pub fn places(self) -> usize {
        self.count * self.length
    }
}

/// A range of elements, cut into tiles that are worked on in the same rounds.
pub struct Tiles {
    pub elements: Range<usize>,
    /// Of every tile but the last.
    pub length: usize,
    /// Whether tiles of one length make the same calls of the engine.
    pub are_alike: bool,
}

impl Tiles {
    /// An empty range is one empty tile, so that its results still get their types.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Range { start, end } = self.elements;
        let length = self.length;
        let starts = (start..end.max(start + 1)).step_by(length);
        starts.map(move |start| start..end.min(start + length))
    }
}

/// One tile, and the engine to compute it on.
pub struct Branch<E> {
    pub engine: E,
    pub elements: Range<usize>,
}
