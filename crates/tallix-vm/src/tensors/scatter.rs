//! `scatter`. Updates to one position apply in order, as on XLA's CPU back end.
//!
//! Each of a few secret indices is compared with every target that it could name, which gives a secret bit for each
//! pair: a *hit*. Every update is then combined with every target, and the hits select what counts. So nothing shows
//! where an update went. Many indices are sorted instead (`merges`), if the region is associative.

use tallix_engine::{Engine, join, join_all};
use tallix_ir::{Binary, Direction, Indexing, Region};
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{Cells, ElementType, Literal, Movement, Span, Tensor};

use super::elementwise::{binary, compare, convert, select, select_each};
use super::floats::scattered_sums;
use super::hits::sums_of_hits;
use super::indices::{batch_first, clamp_index, components, linear_index, public_or_idle, runs};
use super::merges::{Combiner, Merge};
use super::positions::Positions;
use super::rearrange::put_each;
use super::reduce::{combine, tree};
use super::regions::Body;
use super::specials::may_be_special;
use super::updates::{Updates, apply_updates};
use super::value::{Value, slice_each};
use crate::arithmetic::Context;
use crate::prices::{Access, Prices};

/// Tensors here have the axes [batch, update, target, rest], with size 1 along those that they lack.
const UPDATE_AXIS: usize = 1;

pub fn adds_numbers(region: &Region, element: ElementType) -> bool {
    region.as_reorderable() == Some(Binary::Add) && element != ElementType::Bool
}

fn overwrites(region: &Region) -> bool {
    region.results == region.parameters[region.results.len()..]
}

fn is_associative(region: &Region) -> bool {
    region.as_reorderable().is_some() || overwrites(region)
}

/// The sizes of a scatter, in which each target is a row.
pub fn access(indexing: &Indexing, shape: &[usize], updates: &[usize]) -> Access {
    let batches = shape::count(&pick(shape, &indexing.operand_batch_axes)).max(1);
    let window = indexing.window_sizes(shape.len(), updates);
    let rest_axes = other_axes(shape.len(), &indexing.indexed_axes);
    let width = shape::count(&pick(&window, &rest_axes)).max(1);
    Access {
        batches,
        rows: shape::count(&pick(shape, &indexing.indexed_axes)).max(1),
        indices: shape::count(updates) / (batches * width),
        width,
    }
}

/// Whether a scatter with secret indices sorts them. A sum of floats with their own exponents always does: as a matrix
/// product it would align each update once for every target.
pub fn sorts(prices: Prices, access: Access, region: &Region, element: ElementType, is_pattern: bool) -> bool {
    let is_sum = adds_numbers(region, element);
    (is_sum && is_pattern) || (is_associative(region) && prices.sorts_to_scatter(access, is_sum))
}

/// How a scatter's tensors are brought to those four axes. A *target* is a position along the indexed axes. An element
/// of a window that lies along them counts as an update of its own.
struct Arrangement<'a> {
    indexing: &'a Indexing,
    /// Of the operand, of a window in it, and of the indices without their components.
    shape: &'a [usize],
    window: Vec<usize>,
    places: Vec<usize>,
    /// The operand's axes that are neither batch axes nor indexed.
    rest_axes: Vec<usize>,
    batches: usize,
    targets: usize,
    rest: usize,
    /// From a window's first target to each of its targets.
    offsets: Vec<isize>,
}

impl<'a> Arrangement<'a> {
    fn new(indexing: &'a Indexing, shape: &'a [usize], indices: &[usize], updates: &[usize]) -> Self {
        let Indexing {
            operand_batch_axes,
            indexed_axes,
            ..
        } = indexing;
        let window = indexing.window_sizes(shape.len(), updates);
        let rest_axes = other_axes(shape.len(), &[&operand_batch_axes[..], indexed_axes].concat());
        let target_shape = pick(shape, indexed_axes);
        Self {
            indexing,
            shape,
            places: indexing.places(indices),
            batches: shape::count(&pick(shape, operand_batch_axes)),
            targets: shape::count(&target_shape),
            rest: shape::count(&pick(&window, &rest_axes)),
            offsets: shape::offsets(&pick(&window, indexed_axes), &shape::strides(&target_shape)),
            window,
            rest_axes,
        }
    }

    fn windows_per_batch(&self) -> usize {
        shape::count(&self.places) / self.batches
    }

    fn updates_per_batch(&self) -> usize {
        self.windows_per_batch() * self.offsets.len()
    }

    fn operand_order(&self) -> Vec<usize> {
        [
            &self.indexing.operand_batch_axes[..],
            &self.indexing.indexed_axes,
            &self.rest_axes,
        ]
        .concat()
    }

    fn updates<E: Engine>(&self, updates: &Value<E>) -> Value<E> {
        let windows_last = updates.transpose(&self.indexing.windows_last(updates.shape().len()));
        let with_every_axis = windows_last.reshape(&[&self.places[..], &self.window].concat());
        let mut order = batch_first(self.indexing, self.places.len());
        order.extend(self.operand_order().iter().map(|axis| self.places.len() + axis));
        with_every_axis
            .transpose(&order)
            .reshape(&[self.batches, self.updates_per_batch(), 1, self.rest])
    }

    /// The operand's positions that some window could reach, in the order [batch, target, rest].
    fn reachable(&self) -> Vec<usize> {
        let length = |axis| {
            if self.rest_axes.contains(&axis) {
                self.window[axis]
            } else {
                self.shape[axis]
            }
        };
        let spans = (0..self.shape.len()).map(|axis| Span::new(0, length(axis))).collect();
        let all = Tensor::new(self.shape, (0..shape::count(self.shape)).collect());
        Movement::Slice(spans)
            .apply(vec![all])
            .transpose(&self.operand_order())
            .to_vec()
    }

    /// The target at which each window starts. A window that is not wholly inside gets one past every target.
    async fn window_starts<E: Engine>(&self, cx: &Context<E>, indices: &Value<E>) -> Value<E> {
        let clamp = async |(index, &axis): (&Value<E>, &usize)| {
            let clamped = clamp_index(cx, index, self.shape[axis] - self.window[axis]).await;
            let index = convert(cx, index, ElementType::I64).await;
            let is_inside = compare(cx, Direction::Equal, &clamped, &index).await;
            (clamped, is_inside)
        };
        let components = components(indices, self.indexing);
        let tested = join_all(components.iter().zip(&self.indexing.indexed_axes).map(clamp)).await;
        let (clamped, are_inside): (Vec<_>, Vec<_>) = tested.into_iter().unzip();

        let mut starts = linear_index(cx, &clamped, &pick(self.shape, &self.indexing.indexed_axes)).await;
        let outside = Value::scalar(ElementType::I64, self.targets as i128);
        for is_inside in are_inside {
            starts = select(cx, &is_inside, &starts, &outside).await;
        }
        starts
    }

    /// The target of each update, as [batch, update, 1].
    async fn destinations<E: Engine>(&self, cx: &Context<E>, indices: &Value<E>) -> Value<E> {
        let grid = [self.batches, self.windows_per_batch(), self.offsets.len()];
        let starts = self.window_starts(cx, indices).await.reshape(&[grid[0], grid[1], 1]);
        let offsets = along_last_axis(self.offsets.iter().map(|&offset| offset as i128).collect());
        let destinations = binary(cx, Binary::Add, &starts.stretch(&grid), &offsets.stretch(&grid)).await;
        destinations.reshape(&[self.batches, self.updates_per_batch(), 1])
    }
}

fn along_last_axis<E: Engine>(values: Vec<i128>) -> Value<E> {
    Value::Public(Literal::from_integers(ElementType::I64, &[1, 1, values.len()], values))
}

/// The operands are the inputs, the indices, and then the updates of each input.
pub async fn scatter<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut operands: Vec<Value<E>>,
    indexing: &Indexing,
) -> Vec<Value<E>> {
    let updates = operands.split_off(operands.len() / 2 + 1);
    let indices = operands.pop().expect("a scatter has indices");
    let inputs = operands;
    let shape = inputs[0].shape().to_vec();
    if let Some(indices) = public_or_idle(&indices, &[&inputs[0], &updates[0]]) {
        let pairs = tallix_eval::indexing::scatter(indexing, &shape, updates[0].shape(), &indices);
        return apply_updates(
            cx,
            body,
            inputs,
            Updates {
                values: &updates,
                pairs: &pairs,
                enabled: None,
            },
        )
        .await;
    }

    let arrangement = Arrangement::new(indexing, &shape, indices.shape(), updates[0].shape());
    let Arrangement {
        batches, targets, rest, ..
    } = arrangement;
    let access = access(indexing, &shape, updates[0].shape());
    let updates: Vec<_> = updates.iter().map(|update| arrangement.updates(update)).collect();
    let destinations = arrangement.destinations(cx, &indices).await;
    let reachable = Positions::lazy(batches * targets * rest, || arrangement.reachable());
    let totals: Vec<_> = inputs
        .iter()
        .map(|input| input.take(&reachable).reshape(&[batches, 1, targets, rest]))
        .collect();
    let element = inputs[0].element();
    let totals = if sorts(cx.prices(), access, body.plan().region, element, cx.is_pattern(element)) {
        Box::pin(by_sorting(cx, body, totals, destinations, updates, access)).await
    } else {
        Box::pin(by_pairs(cx, body, totals, destinations, updates, access)).await
    };
    put_each(cx, inputs, &reachable, totals)
}

async fn by_sorting<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    totals: Vec<Value<E>>,
    destinations: Value<E>,
    updates: Vec<Value<E>>,
    access: Access,
) -> Vec<Value<E>> {
    let in_rows = |values: Vec<Value<E>>, rows| -> Vec<_> {
        values
            .iter()
            .map(|x| x.reshape(&[access.batches, rows, access.width]))
            .collect()
    };
    let totals = in_rows(totals, access.rows);
    let updates = in_rows(updates, access.indices);
    let indices = destinations.reshape(&[access.batches, access.indices]);
    let region = body.plan().region;
    let element = updates[0].element();

    if adds_numbers(region, element) && cx.is_pattern(element) {
        let sums = scattered_sums(cx, access.rows, indices, updates[0].clone()).await;
        let starts_at_zero = totals[0].public().and_then(Literal::uniform) == Some(0.0);
        if starts_at_zero {
            return vec![sums];
        }
        return vec![binary(cx, Binary::Add, &totals[0], &sums).await];
    }
    let merge = Merge::to_scatter(cx, access.rows, indices).await;
    // Differences of running sums are exact only for plain numbers in the ring.
    if adds_numbers(region, element) && !may_be_special(cx, &updates[0]) {
        let sums = merge.sums(cx, updates[0].clone().into_secret(cx)).await;
        return vec![binary(cx, Binary::Add, &totals[0], &sums).await];
    }
    let combiner = if overwrites(region) {
        Combiner::Overwrite
    } else {
        Combiner::Associative(body)
    };
    merge.combine(cx, combiner, totals, updates).await
}

async fn by_pairs<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut totals: Vec<Value<E>>,
    destinations: Value<E>,
    updates: Vec<Value<E>>,
    access: Access,
) -> Vec<Value<E>> {
    // As shares, the labels are encoded once and not for each tile, and all tiles are alike.
    let labels = Value::Secret(along_last_axis((0..access.rows as i128).collect()).into_secret(cx));

    // A sum is a matrix product. Any other region runs on every element of a window, at every target.
    let is_sum = adds_numbers(body.plan().region, totals[0].element());
    let pairs_each = access.batches * access.rows * if is_sum { 1 } else { access.width };
    for run in runs(access.indices, pairs_each) {
        let pairs = [access.batches, run.count(), access.rows];
        let destinations = destinations.slice(UPDATE_AXIS, run).stretch(&pairs);
        let hits = compare(cx, Direction::Equal, &destinations, &labels.stretch(&pairs)).await;
        let updates = slice_each(&updates, UPDATE_AXIS, run);
        totals = if is_sum {
            vec![add_hits(cx, &totals[0], &updates[0], hits).await]
        } else {
            combine_hits(cx, body, totals, updates, hits).await
        };
    }
    totals
}

/// `hits` is [batch, update, target].
async fn add_hits<E: Engine>(cx: &Context<E>, totals: &Value<E>, updates: &Value<E>, hits: Value<E>) -> Value<E> {
    let sums = sums_of_hits(cx, &hits, updates).await;
    binary(cx, Binary::Add, totals, &sums.reshape(totals.shape())).await
}

/// `hits` is [batch, update, target].
async fn combine_hits<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut totals: Vec<Value<E>>,
    updates: Vec<Value<E>>,
    hits: Value<E>,
) -> Vec<Value<E>> {
    // A layer is one update at every target, followed by its hits.
    let width = updates.len();
    let full = shape::resized(totals[0].shape(), UPDATE_AXIS, hits.shape()[UPDATE_AXIS]);
    let hits = hits.reshape(&[hits.shape(), &[1]].concat());
    let mut layers: Vec<_> = updates.iter().chain([&hits]).map(|x| x.stretch(&full)).collect();
    let applied = async |old: &[Value<E>], layer: &[Value<E>]| {
        let new = combine(cx, body, old.to_vec(), layer[..width].to_vec()).await;
        select_each(cx, &layer[width], &new, old).await
    };

    // If the region is associative, the layers are first merged into one, in a tree.
    if is_associative(body.plan().region) {
        let merge = async |left: Vec<Value<E>>, right: Vec<Value<E>>| {
            let either_hits = binary(cx, Binary::Or, &left[width], &right[width]);
            let (after_left, either_hits) = join(applied(&left[..width], &right), either_hits).await;
            let mut layer = select_each(cx, &left[width], &after_left, &right[..width]).await;
            layer.push(either_hits);
            layer
        };
        layers = tree(cx, layers, UPDATE_AXIS, merge).await;
    }
    for layer in 0..layers[0].shape()[UPDATE_AXIS] {
        totals = applied(&totals, &slice_each(&layers, UPDATE_AXIS, Span::new(layer, layer + 1))).await;
    }
    totals
}
