//! Gathers and scatters in n·log n. The indices are sorted in among the table's rows, so that each row comes just
//! before the indices that name it. Values are carried along that order, and the sort is undone.
//!
//! Tensors here have the axes [batch, row or index, element]. The order is a secret permutation, so nothing shows which
//! index names which row.
//!
//! **Source.** Laud, "Parallel Oblivious Array Accesses for Secure Multiparty Computation" (PETS 2015).

use tallix_engine::{Engine, Rows, join, join_all};
use tallix_ir::Binary;
use tallix_tensor::{ElementType, Movement, Padding, Span, Tensor};

use super::elementwise::{binary, select_each};
use super::permutations::{counting, differences, permuted, unpermuted};
use super::rearrange::{concatenate, concatenate_each, pad_with_zeros};
use super::reduce::combine;
use super::regions::{Body, Task};
use super::scan::scan_with;
use super::sort::ascending_order;
use super::value::{SecretTensor, Value, slice_each};
use crate::arithmetic::Context;
use crate::bounds::Bounds;

const ROW_AXIS: usize = 1;

/// Adds so many rows at each end, or cuts them if they are negative.
fn rows_padding(low: i64, high: i64) -> Vec<Padding> {
    let along_rows = Padding { low, high, interior: 0 };
    vec![Padding::default(), along_rows, Padding::default()]
}

fn with_zero_rows<E: Engine>(shares: Tensor<E::Share>, low: i64, high: i64) -> Tensor<E::Share> {
    let zero = Tensor::splat(&[], E::Share::default());
    Movement::Pad(rows_padding(low, high)).apply(vec![shares, zero])
}

fn rows_of<E: Engine>(shares: Tensor<E::Share>, start: usize, limit: usize) -> Tensor<E::Share> {
    Movement::slice_axis(shares.shape(), ROW_AXIS, Span::new(start, limit)).apply(vec![shares])
}

/// For each place, the sum of what is there and of all that the order puts before it. It is exact in the ring.
pub async fn sums_so_far<E: Engine>(cx: &Context<E>, order: &E::Permutation, x: Tensor<E::Share>) -> Tensor<E::Share> {
    // These shares are only moved, so their type and bounds do not matter.
    let as_value = |shares| {
        Value::Secret(SecretTensor {
            element: ElementType::I64,
            shares,
            bounds: Bounds::ZERO,
            scale: 0,
        })
    };
    let sorted = permuted(cx, order, as_value(x)).await.into_secret(cx).shares;
    let sums = sorted.running_sums(ROW_AXIS);
    unpermuted(cx, order, as_value(sums)).await.into_secret(cx).shares
}

/// How a scatter combines a row with its updates.
pub enum Combiner<'a, E: Engine> {
    /// The last update wins.
    Overwrite,
    /// The largest number, or the OR of bits.
    Largest,
    Associative(&'a dyn Body<E>),
}

impl<E: Engine> Combiner<'_, E> {
    async fn apply(&self, cx: &Context<E>, left: Vec<Value<E>>, right: Vec<Value<E>>) -> Vec<Value<E>> {
        let larger = async |(x, y): (&Value<E>, &Value<E>)| match x.element() {
            ElementType::Bool => binary(cx, Binary::Or, x, y).await,
            _ => binary(cx, Binary::Maximum, x, y).await,
        };
        match self {
            Self::Overwrite => right,
            Self::Largest => join_all(left.iter().zip(&right).map(larger)).await,
            Self::Associative(body) => combine(cx, *body, left, right).await,
        }
    }
}

/// The secret order of some rows and of the indices that name them.
pub struct Merge<E: Engine> {
    order: E::Permutation,
    rows: usize,
    /// `rows`, or one more that closes the last, and comes before all indices that name none.
    labels: usize,
    count: usize,
}

impl<E: Engine> Merge<E> {
    /// The indices are [batch, index], and each names a row.
    pub async fn to_gather(cx: &Context<E>, rows: usize, indices: Value<E>) -> Self {
        Self::new(cx, rows, rows, indices).await
    }

    /// An index may also be past the last row.
    pub async fn to_scatter(cx: &Context<E>, rows: usize, indices: Value<E>) -> Self {
        Self::new(cx, rows, rows + 1, indices).await
    }

    async fn new(cx: &Context<E>, rows: usize, labels: usize, indices: Value<E>) -> Self {
        let count = indices.shape()[ROW_AXIS];
        let numbers = counting(Rows {
            count: indices.shape()[0],
            length: labels,
        });
        let order = ascending_order(cx, concatenate(cx, vec![numbers, indices], ROW_AXIS)).await;
        Self {
            order,
            rows,
            labels,
            count,
        }
    }

    /// The row that each index names, or else the last. The steps from each row to the next add up to the row that came
    /// last.
    pub async fn gather(&self, cx: &Context<E>, table: SecretTensor<E>) -> Value<E> {
        let places = self.labels + self.count;
        let steps = differences(cx, &table.shares, &with_zero_rows::<E>(table.shares.clone(), 1, -1));
        let steps = with_zero_rows::<E>(steps, 0, (places - self.rows) as i64);
        let sums = sums_so_far(cx, &self.order, steps).await;
        Value::Secret(table.with_shares(rows_of::<E>(sums, self.labels, places)))
    }

    /// For each row, the sum of the updates that name it. They lie between that row and the next.
    pub async fn sums(&self, cx: &Context<E>, updates: SecretTensor<E>) -> Value<E> {
        let stacked = with_zero_rows::<E>(updates.shares.clone(), self.labels as i64, 0);
        let sums = sums_so_far(cx, &self.order, stacked).await;
        let before_next = rows_of::<E>(sums.clone(), 1, self.rows + 1);
        let before_own = rows_of::<E>(sums, 0, self.rows);
        Value::Secret(SecretTensor {
            shares: differences(cx, &before_next, &before_own),
            bounds: updates.bounds.union(Bounds::ZERO).scaled(self.count as i128),
            ..updates
        })
    }

    /// Each row of the totals, combined with the updates that name it, in their order.
    pub async fn combine(
        &self,
        cx: &Context<E>,
        combiner: Combiner<'_, E>,
        totals: Vec<Value<E>>,
        updates: Vec<Value<E>>,
    ) -> Vec<Value<E>> {
        // The row that closes the last is a copy, whose result is dropped.
        let closing = slice_each(&totals, ROW_AXIS, Span::new(0, 1));
        let closed = concatenate_each(cx, totals, closing, ROW_AXIS);
        let stacked = concatenate_each(cx, closed, updates, ROW_AXIS);
        let mut sorted = join_all(stacked.into_iter().map(|x| permuted(cx, &self.order, x))).await;
        // The last update is in the last place already.
        if !matches!(combiner, Combiner::Overwrite) {
            sorted = self.scan_segments(cx, &combiner, sorted).await;
        }

        // A row's result lies just before the next row. It moves there, and so goes back with that one.
        let result = async |x: Value<E>| {
            let later = pad_with_zeros(cx, x, rows_padding(1, -1));
            let unsorted = unpermuted(cx, &self.order, later).await;
            unsorted.slice(ROW_AXIS, Span::new(1, self.rows + 1))
        };
        join_all(sorted.into_iter().map(result)).await
    }

    /// A running reduction that starts anew wherever the order has put a row.
    async fn scan_segments(
        &self,
        cx: &Context<E>,
        combiner: &Combiner<'_, E>,
        mut sorted: Vec<Value<E>>,
    ) -> Vec<Value<E>> {
        let shape = sorted[0].shape().to_vec();
        let is_row = Value::scalar(ElementType::Bool, 1).stretch(&[shape[0], self.labels, 1]);
        let is_row = pad_with_zeros(cx, is_row, rows_padding(0, self.count as i64));
        sorted.push(permuted(cx, &self.order, is_row).await.stretch(&shape));

        // Each side is a stretch of places: its reduction since the last start, and whether it holds a start.
        let join_stretches = |mut left: Vec<Value<E>>, mut right: Vec<Value<E>>| -> Task<E> {
            Box::pin(async move {
                let left_starts = left.pop().expect("the flags come last");
                let right_starts = right.pop().expect("the flags come last");
                let either_starts = binary(cx, Binary::Or, &left_starts, &right_starts);
                let (both, either_starts) = join(combiner.apply(cx, left, right.clone()), either_starts).await;
                let mut joined = select_each(cx, &right_starts, &right, &both).await;
                joined.push(either_starts);
                joined
            })
        };
        let mut scanned = scan_with(cx, &join_stretches, sorted, ROW_AXIS).await;
        scanned.pop();
        scanned
    }
}
