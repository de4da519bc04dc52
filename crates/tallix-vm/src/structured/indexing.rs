//! Gathers and dynamic slices. With secret indices they touch every position.

use std::ops::Range;

use tallix_ir::{Binary, DotAxes, Indexing};
use tallix_mpc::Secret;
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{ElementType, Literal, Movement, Padding, Ring, Slide};

use crate::bounds::Bounds;
use crate::lanes::{Lane, Number};
use crate::tiles::TILE;
use crate::value::Numbers;
use crate::weight::Weight;
use crate::{Machine, Value};

/// A secret index meets every position that it could name. No more such pairs are held at once, unless one index has more.
pub(crate) const PAIRS_AT_ONCE: usize = 1 << 22;

/// Cuts `count` indices, each with this many pairs, into runs that are worked on in turn.
pub(super) fn runs(count: usize, pairs_each: usize) -> impl Iterator<Item = Range<usize>> {
    let length = (PAIRS_AT_ONCE / pairs_each.max(1)).max(1);
    (0..count)
        .step_by(length)
        .map(move |start| start..count.min(start + length))
}

/// Where a gather's or scatter's places lie: the permutation that puts their batch axes first, in the operand's order.
pub(super) fn batch_first(indexing: &Indexing, place_rank: usize) -> Vec<usize> {
    let batch: Vec<_> = indexing
        .index_batch_axes
        .iter()
        .map(|&axis| axis - usize::from(axis > indexing.component_axis))
        .collect();
    [batch.clone(), other_axes(place_rank, &batch)].concat()
}

impl<R: Ring> Machine<'_, R> {
    /// Each component of the indices, with the batch axes first.
    pub(super) fn components(&self, indices: &Value<R>, indexing: &Indexing) -> Vec<Value<R>> {
        let (places, axis) = (indexing.places(indices.shape()), indexing.component_axis);
        let component = |i| {
            if axis < indices.shape().len() {
                indices.slice(axis, i, i + 1, 1).reshape(&places)
            } else {
                indices.clone()
            }
        };
        (0..indexing.indexed_axes.len())
            .map(|i| component(i).transpose(&batch_first(indexing, places.len())))
            .collect()
    }

    /// The index, clamped to [0, `most`], as an i64.
    pub(super) async fn clamp_index(&self, index: &Value<R>, most: usize) -> Value<R> {
        let clamp = async |mut lanes: Vec<Lane<R>>| {
            vec![Lane::Number(
                self.clamp(
                    self.exact(self.number(lanes.swap_remove(0)), index.element()).await,
                    Bounds::new(0, most as i128),
                )
                .await,
            )]
        };
        self.tiled(std::slice::from_ref(index), ElementType::I64, Weight::COMPARISON, clamp)
            .await
            .swap_remove(0)
    }

    /// The row-major position of indices that are within `sizes`.
    pub(super) async fn linear_index(&self, components: &[Value<R>], sizes: &[usize]) -> Value<R> {
        let mut position = Value::scalar(ElementType::I64, 0);
        for (component, &size) in components.iter().zip(sizes) {
            position = self
                .binary(
                    Binary::Add,
                    &self
                        .binary(
                            Binary::Multiply,
                            &position,
                            &Value::scalar(ElementType::I64, size as i128),
                        )
                        .await,
                    component,
                )
                .await;
        }
        position
    }

    /// A new last axis of `size`, which is 1 at the index and 0 elsewhere.
    pub(super) async fn one_hot(&self, index: Value<R>, size: usize) -> Numbers<R> {
        let (shape, index) = ([index.shape(), &[size]].concat(), self.numbers(index));
        let rows = async |range: Range<usize>| {
            let secret = self
                .party
                .one_hot(
                    &Secret::load(&index.shares.read(range.start / size..range.end / size)),
                    size,
                )
                .await;
            vec![Lane::Number(Number {
                secret,
                bounds: Bounds::new(0, 1),
                scale: 0,
            })]
        };
        let tile = TILE.next_multiple_of(size);
        let mut hot = self
            .generate(&shape, tile, ElementType::I64, Weight::PRODUCT, rows)
            .await;
        self.numbers(hot.swap_remove(0))
    }

    pub(crate) async fn gather(
        &self,
        operand: &Value<R>,
        indices: &Value<R>,
        indexing: &Indexing,
        sizes: &[usize],
    ) -> Value<R> {
        let (shape, places) = (operand.shape(), indexing.places(indices.shape()));
        if indices.public().is_some() || indices.count() == 0 || operand.count() == 0 {
            let indices = indices
                .public()
                .cloned()
                .unwrap_or_else(|| Literal::splat(indices.element(), indices.shape(), 0.0));
            return operand.moved(&tallix_eval::indexing::gather(indexing, shape, sizes, &indices));
        }
        let (rank, batch, order) = (
            shape.len(),
            indexing.operand_batch_axes.len(),
            batch_first(indexing, places.len()),
        );
        let starts: Vec<_> = indexing
            .indexed_axes
            .iter()
            .map(|&axis| shape[axis] - sizes[axis].max(1) + 1)
            .collect();
        let components = self.components(indices, indexing);
        let clamped = tallix_mpc::join_all(
            components
                .iter()
                .zip(&starts)
                .map(|(index, starts)| self.clamp_index(index, starts - 1)),
        )
        .await;
        let (batches, choices) = (pick(shape, &indexing.operand_batch_axes), shape::count(&starts));
        let per_batch = shape::count(&places) / shape::count(&batches);
        let chosen = self
            .linear_index(&clamped, &starts)
            .await
            .reshape(&[&batches[..], &[per_batch]].concat());

        // The table is a view of every window that an index can choose. Along other axes, windows start at 0.
        let is_boolean = operand.element() == ElementType::Bool;
        let table = if is_boolean {
            self.convert(operand, ElementType::I32).await
        } else {
            operand.clone()
        };
        let moves = |axis| indexing.indexed_axes.contains(&axis) || indexing.operand_batch_axes.contains(&axis);
        let slides = (0..rank).map(|axis| Slide {
            size: sizes[axis],
            stride: if moves(axis) { 1 } else { shape[axis] },
            dilation: 1,
        });
        let table = self.numbers(Value::Numbers(self.numbers(table)).moved(&Movement::Windows(slides.collect())));
        let axes = DotAxes {
            batch: [(0..batch).collect(), indexing.operand_batch_axes.clone()],
            summed: [
                (batch + 1..batch + 1 + starts.len()).collect(),
                indexing.indexed_axes.clone(),
            ],
        };
        let mut windows = Vec::new();
        for run in runs(per_batch, shape::count(&batches) * choices) {
            let hot = self.one_hot(chosen.slice(batch, run.start, run.end, 1), choices).await;
            let hot = Numbers {
                shares: hot.shares.reshape(&[&batches[..], &[run.len()], &starts].concat()),
                ..hot
            };
            windows.push(self.secret_dot(hot, table.clone(), &axes, table.bounds).await);
        }
        let windows = self.rearrange(&Movement::Concatenate(batch), windows);

        let window = pick(sizes, &indexing.spanned_axes(rank));
        let unbatched = [
            shape::inverse(&order),
            (places.len()..places.len() + window.len()).collect(),
        ]
        .concat();
        let windows = windows
            .reshape(&[pick(&places, &order), window].concat())
            .transpose(&unbatched);
        let result = windows.transpose(&shape::inverse(&indexing.windows_last(unbatched.len())));
        if is_boolean {
            self.convert(&result, ElementType::Bool).await
        } else {
            result
        }
    }

    /// The bits of a start index that is clamped to [0, `most`].
    async fn start_bits(&self, start: &Value<R>, most: usize) -> Vec<Value<R>> {
        let width = (usize::BITS - most.leading_zeros()) as usize;
        if let Some(start) = start
            .public()
            .map(|start| start.integers()[0])
            .or((most == 0).then_some(0))
        {
            return (0..width)
                .map(|bit| Value::scalar(ElementType::Bool, start.clamp(0, most as i128) >> bit & 1))
                .collect();
        }
        let split = async |mut lanes: Vec<Lane<R>>| {
            self.split_bits(&self.number(lanes.swap_remove(0)), width)
                .await
                .into_iter()
                .map(Lane::Bits)
                .collect()
        };
        self.tiled(
            [self.clamp_index(start, most).await],
            ElementType::Bool,
            Weight::FUNCTION,
            split,
        )
        .await
    }

    /// x moved along `axis` by `distance`, with zeros moving in.
    fn displaced(&self, x: &Value<R>, axis: usize, distance: i64) -> Value<R> {
        let padding = Movement::pad_axis(
            x.shape().len(),
            axis,
            Padding {
                low: distance,
                high: -distance,
                interior: 0,
            },
        );
        self.rearrange(&padding, vec![x.clone(), Value::scalar(x.element(), 0)])
    }

    /// A barrel shifter along each axis, from the highest bit down, which keeps only what the lower bits can still reach.
    pub(crate) async fn oblivious_slice(&self, operands: Vec<Value<R>>, sizes: &[usize]) -> Value<R> {
        let mut x = operands[0].clone();
        for (axis, &size) in sizes.iter().enumerate() {
            for (bit, moves) in self
                .start_bits(&operands[axis + 1], x.shape()[axis] - size)
                .await
                .iter()
                .enumerate()
                .rev()
            {
                let kept = (size + (1 << bit) - 1).min(x.shape()[axis]);
                x = self
                    .select(
                        moves,
                        &self.displaced(&x, axis, -1 << bit).slice(axis, 0, kept, 1),
                        &x.slice(axis, 0, kept, 1),
                    )
                    .await;
            }
        }
        x
    }

    pub(crate) async fn oblivious_update(&self, operands: Vec<Value<R>>) -> Value<R> {
        let (shape, update) = (operands[0].shape(), &operands[1]);
        let padding = Movement::Pad(
            shape
                .iter()
                .zip(update.shape())
                .map(|(all, part)| Padding {
                    high: (all - part) as i64,
                    ..Padding::default()
                })
                .collect(),
        );
        let covers = Value::scalar(ElementType::Bool, 1).stretch(update.shape());
        let mut placed = Vec::from(
            [update.clone(), covers].map(|x| self.rearrange(&padding, vec![x.clone(), Value::scalar(x.element(), 0)])),
        );
        for axis in 0..shape.len() {
            for (bit, moves) in self
                .start_bits(&operands[axis + 2], shape[axis] - update.shape()[axis])
                .await
                .iter()
                .enumerate()
            {
                placed = self
                    .select_each(
                        moves,
                        &placed
                            .iter()
                            .map(|x| self.displaced(x, axis, 1 << bit))
                            .collect::<Vec<_>>(),
                        &placed,
                    )
                    .await;
            }
        }
        self.select(&placed[1], &placed[0], &operands[0]).await
    }
}
