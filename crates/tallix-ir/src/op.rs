//! The ops of the IR. They mean what StableHLO's ops of the same names mean.

use tallix_tensor::shape::{other_axes, pick};
use tallix_tensor::{ElementType, Literal, Movement, Padding, Slide, TensorType};

use crate::{Binary, Direction, Unary};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(Literal),
    Iota {
        result: TensorType,
        axis: usize,
    },
    Unary(Unary),
    Binary(Binary),
    Compare {
        direction: Direction,
        total_order: bool,
    },
    Select,
    /// x·y + z, rounded once. The compiler splits it if an operand is secret.
    MultiplyAdd,
    Convert(ElementType),
    /// `Convert` of integers or booleans to floats that only a product with a secret reads. A secret then keeps no
    /// fraction bits, so that the product needs no truncation.
    WholeFactor(ElementType),
    /// The products of operands 0 and 1, 2 and 3 and so on, summed and truncated once.
    SumOfProducts,
    Bitcast(ElementType),
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    Move(Movement),
    DynamicSlice(Vec<usize>),
    DynamicUpdateSlice,
    Dot(DotAxes),
    /// `affine` of a `Dot` of the operands, or of the only one with itself, and perhaps the root of that: a variance, a
    /// standard deviation or a length. The compiler makes it, since the sum may be out of range where the result is
    /// not.
    Moment {
        axes: DotAxes,
        affine: Affine,
        is_rooted: bool,
    },
    /// The last operand over the root of `affine` of the first's squares, which are summed along `axes`. There may be
    /// only one.
    Normalise {
        axes: Vec<usize>,
        affine: Affine,
    },
    Gather {
        indexing: Indexing,
        sizes: Vec<usize>,
    },
    /// A `Gather` whose indices the compiler has proven to name every window of each batch once, for any input.
    Reorder {
        indexing: Indexing,
        sizes: Vec<usize>,
    },
    /// Where the binary search of `jnp.searchsorted` ends in each row of the first matrix, for each query in that row
    /// of the second. Floats are in the order of a sort. The compiler makes it of JAX's loop.
    Bisect(Side),
    Scatter(Indexing),
    Map,
    /// `neutral_start` says that the initial values matter only when nothing is reduced.
    Reduce {
        axes: Vec<usize>,
        neutral_start: bool,
    },
    /// As in XLA, the initial values count once in each window, and padding not at all.
    ReduceWindow(Window),
    /// The running reduction along an axis, with no initial value.
    Scan {
        axis: usize,
    },
    SelectAndScatter(Window),
    /// Always stable. With `keys`, the comparator is proven to be their lexicographic order.
    Sort {
        axis: usize,
        keys: Option<Vec<SortKey>>,
    },
    /// The regions are the condition and the body.
    While,
    /// The index may be a boolean, and then false picks the first branch.
    Case,
    /// `tallix.reveal`: the operand, made public. **No other op opens a secret.**
    Reveal,
    /// `tallix.random`: uniform integers that no party knows. Each run of the op draws new ones.
    SecretRandom(TensorType),
    /// `rng`, whose numbers are public.
    Random {
        distribution: Distribution,
        shape: Vec<usize>,
    },
    RandomBits {
        algorithm: BitAlgorithm,
        result: TensorType,
    },
}

impl Op {
    /// Whether two runs on the same operands may differ, so that neither can stand for the other.
    pub fn is_random(&self) -> bool {
        matches!(self, Self::Random { .. } | Self::SecretRandom(_))
    }

    /// Whether each element of the result depends only on the operands' elements at the same index.
    pub fn is_elementwise(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Unary(_)
                | Binary(_)
                | Compare { .. }
                | Select
                | MultiplyAdd
                | Convert(_)
                | WholeFactor(_)
                | SumOfProducts
                | ReducePrecision { .. }
        )
    }
}

/// factor·x + addend. It holds their bits, so that ops can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    factor: u64,
    addend: u64,
}

impl Affine {
    pub fn new(factor: f64, addend: f64) -> Self {
        Self {
            factor: factor.to_bits(),
            addend: addend.to_bits(),
        }
    }

    pub fn factor(self) -> f64 {
        f64::from_bits(self.factor)
    }

    pub fn addend(self) -> f64 {
        f64::from_bits(self.addend)
    }
}

/// The batch axes and the summed axes of the left and right operand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotAxes {
    pub batch: [Vec<usize>; 2],
    pub summed: [Vec<usize>; 2],
}

impl DotAxes {
    /// Those that sum the products of two tensors of one shape, element by element, along `summed`.
    pub fn elementwise(rank: usize, summed: &[usize]) -> Self {
        let batch = other_axes(rank, summed);
        Self {
            batch: [batch.clone(), batch],
            summed: [summed.to_vec(), summed.to_vec()],
        }
    }
    pub fn result_shape(&self, left: &[usize], right: &[usize]) -> Vec<usize> {
        let kept = |side: usize, shape: &[usize]| {
            let used = [&self.batch[side][..], &self.summed[side]].concat();
            pick(shape, &other_axes(shape.len(), &used))
        };
        [pick(left, &self.batch[0]), kept(0, left), kept(1, right)].concat()
    }
}

/// The dimension numbers of a gather or a scatter, which mirror each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Indexing {
    /// The axes of the gathered result, or of the updates, that run within a window.
    pub window_axes: Vec<usize>,
    /// The operand's axes along which a window has size 1 and no axis of its own.
    pub collapsed_axes: Vec<usize>,
    pub operand_batch_axes: Vec<usize>,
    pub index_batch_axes: Vec<usize>,
    /// The operand's axis for each component of an index.
    pub indexed_axes: Vec<usize>,
    /// The axis of the indices that holds the components. It may be one past the last.
    pub component_axis: usize,
}

impl Indexing {
    /// The operand's axes that the window axes correspond to.
    pub fn spanned_axes(&self, rank: usize) -> Vec<usize> {
        other_axes(rank, &[&self.collapsed_axes[..], &self.operand_batch_axes].concat())
    }

    /// The shape of the indices without their components.
    pub fn places(&self, indices: &[usize]) -> Vec<usize> {
        pick(indices, &other_axes(indices.len(), &[self.component_axis]))
    }

    /// The permutation of the result's, or the updates', axes that puts the window axes last.
    pub fn windows_last(&self, rank: usize) -> Vec<usize> {
        [other_axes(rank, &self.window_axes), self.window_axes.clone()].concat()
    }

    /// Along each indexed axis of an operand, in how many places a window of these sizes can start.
    pub fn window_starts(&self, operand: &[usize], sizes: &[usize]) -> Vec<usize> {
        let starts = |&axis: &usize| (operand[axis] + 1).saturating_sub(sizes[axis].max(1));
        self.indexed_axes.iter().map(starts).collect()
    }

    /// The size of a scatter's window along each axis of the operand.
    pub fn window_sizes(&self, operand_rank: usize, updates: &[usize]) -> Vec<usize> {
        let mut sizes = vec![1; operand_rank];
        for (to, &from) in self.spanned_axes(operand_rank).into_iter().zip(&self.window_axes) {
            sizes[to] = updates[from];
        }
        sizes
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub padding: Vec<Padding>,
    pub slides: Vec<Slide>,
}

impl Window {
    /// Whether every window holds an element that is not padding.
    pub fn always_meets_input(&self) -> bool {
        let along_axis = |(padding, slide): (&Padding, &Slide)| {
            let is_dense = padding.interior == 0 && slide.dilation == 1;
            let is_narrow = |edge| (0..slide.size as i64).contains(&edge);
            *padding == Padding::default() || (is_dense && is_narrow(padding.low) && is_narrow(padding.high))
        };
        self.padding.iter().zip(&self.slides).all(along_axis)
    }
    /// Whether a window can lie partly beside the operand, or between its elements.
    pub fn is_padded(&self) -> bool {
        self.padding
            .iter()
            .any(|padding| padding.low > 0 || padding.high > 0 || padding.interior > 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub operand: usize,
    pub descending: bool,
    /// Whether floats are in IEEE 754's total order. Otherwise the zeros are equal, and NaN is above all else.
    pub is_total: bool,
    /// Whether the compiler has proven that each row of the key holds 0, 1, 2 and so on once, for any input. It then
    /// says where each element goes.
    pub is_destination: bool,
}

/// Where a search ends among entries that equal its query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    Uniform,
    Normal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitAlgorithm {
    ThreeFry,
    Philox,
}
