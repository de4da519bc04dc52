//! `scatter`. Updates to one position apply in order, as on XLA's CPU back end.

use tallix_ir::{Binary, Direction, DotAxes, Indexing, Region};
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{ElementType, Literal, Movement, Ring, Tensor};

use super::indexing::{batch_first, runs};
use super::reduce::slice_each;
use crate::dispatch::Closure;
use crate::{Machine, Value};

pub(crate) fn adds_numbers(region: &Region, element: ElementType) -> bool {
    region.as_reorderable() == Some(Binary::Add) && element != ElementType::Bool
}

impl<R: Ring> Machine<'_, R> {
    /// Combines `updates[from]` into `totals[at]` for each pair, if `enabled[from]`. The n-th updates of all positions
    /// share their rounds.
    pub(super) async fn apply_updates(
        &self,
        region: &Closure<'_, R>,
        mut totals: Vec<Value<R>>,
        updates: &[Value<R>],
        enabled: Option<&Value<R>>,
        pairs: &[(usize, usize)],
    ) -> Vec<Value<R>> {
        let (mut seen, mut waves) = (vec![0; totals[0].count()], Vec::<(Vec<usize>, Vec<usize>)>::new());
        for &(from, at) in pairs {
            waves.resize_with(waves.len().max(seen[at] + 1), Default::default);
            waves[seen[at]].extend([(from, at)]);
            seen[at] += 1;
        }
        let updates: Vec<_> = updates.iter().map(|update| update.reshape(&[update.count()])).collect();
        for (sources, targets) in waves {
            let old: Vec<_> = totals.iter().map(|total| total.take(targets.clone())).collect();
            let mut new = self
                .map(
                    region,
                    old.iter()
                        .cloned()
                        .chain(updates.iter().map(|update| update.take(sources.clone())))
                        .collect(),
                )
                .await;
            if let Some(enabled) = enabled {
                new = self.select_each(&enabled.take(sources), &new, &old).await;
            }
            let put = Movement::Put(targets);
            totals = totals
                .into_iter()
                .zip(new)
                .map(|(total, new)| self.rearrange(&put, vec![total, new]))
                .collect();
        }
        totals
    }

    pub(crate) async fn scatter(
        &self,
        region: &Closure<'_, R>,
        mut inputs: Vec<Value<R>>,
        indexing: &Indexing,
    ) -> Vec<Value<R>> {
        let updates = inputs.split_off(inputs.len() / 2 + 1);
        let (indices, shape) = (inputs.remove(inputs.len() - 1), inputs[0].shape().to_vec());
        if indices.public().is_some() || indices.count() == 0 || inputs[0].count() == 0 || updates[0].count() == 0 {
            let indices = indices
                .public()
                .cloned()
                .unwrap_or_else(|| Literal::splat(indices.element(), indices.shape(), 0.0));
            let pairs = tallix_eval::indexing::scatter(indexing, &shape, updates[0].shape(), &indices);
            return self.apply_updates(region, inputs, &updates, None, &pairs).await;
        }
        // Everything is put as [batch, update, target, rest]. An element of a window that lies along an indexed axis
        // counts as an update of its own.
        let (sizes, places) = (
            indexing.window_sizes(shape.len(), updates[0].shape()),
            indexing.places(indices.shape()),
        );
        let (batch_axes, indexed) = (&indexing.operand_batch_axes, &indexing.indexed_axes);
        let rest_axes = other_axes(shape.len(), &[&batch_axes[..], indexed].concat());
        let [batches, targets] = [batch_axes, indexed].map(|axes| shape::count(&pick(&shape, axes)));
        let (rest, offsets) = (
            shape::count(&pick(&sizes, &rest_axes)),
            shape::offsets(&pick(&sizes, indexed), &shape::strides(&pick(&shape, indexed))),
        );
        let (operand_order, per_batch) = (
            [&batch_axes[..], indexed, &rest_axes].concat(),
            shape::count(&places) / batches,
        );
        let count = per_batch * offsets.len();
        let arrange = |update: &Value<R>| {
            let order = batch_first(indexing, places.len())
                .into_iter()
                .chain(operand_order.iter().map(|axis| axis + places.len()));
            let update = update
                .transpose(&indexing.windows_last(update.shape().len()))
                .reshape(&[&places[..], &sizes].concat());
            update
                .transpose(&order.collect::<Vec<_>>())
                .reshape(&[batches, count, 1, rest])
        };
        let updates: Vec<_> = updates.iter().map(arrange).collect();
        let starts = self
            .window_starts(&indices, indexing, &shape, &sizes)
            .await
            .reshape(&[batches, per_batch, 1]);
        let offsets = Value::Public(Literal::from_integers(
            ElementType::I64,
            &[1, 1, offsets.len()],
            offsets.iter().map(|&offset| offset as i128),
        ));
        let spread = [batches, per_batch, offsets.count()];
        let positions = self
            .binary(Binary::Add, &starts.stretch(&spread), &offsets.stretch(&spread))
            .await
            .reshape(&[batches, count, 1]);
        let labels = Value::Public(Literal::from_integers(
            ElementType::I64,
            &[1, 1, targets],
            0..targets as i128,
        ));

        let reached = shape::other_axes(shape.len(), &[]).into_iter().map(|axis| {
            tallix_tensor::Span::new(
                0,
                if rest_axes.contains(&axis) {
                    sizes[axis]
                } else {
                    shape[axis]
                },
            )
        });
        let all = Tensor::new(&shape, (0..inputs[0].count()).collect());
        let touched = Movement::Slice(reached.collect())
            .apply(vec![all])
            .transpose(&operand_order)
            .to_vec();
        let mut totals: Vec<_> = inputs
            .iter()
            .map(|input| input.take(touched.clone()).reshape(&[batches, 1, targets, rest]))
            .collect();
        // A sum is a matrix product. Any other region runs on every element of a window, at every target.
        let is_sum = adds_numbers(region.plan.region, inputs[0].element());
        for run in runs(count, batches * targets * if is_sum { 1 } else { rest }) {
            let pairs = [batches, run.len(), targets];
            let positions = positions.slice(1, run.start, run.end, 1);
            let hits = self
                .compare(Direction::Equal, &positions.stretch(&pairs), &labels.stretch(&pairs))
                .await;
            totals = self
                .combine_hits(region, totals, slice_each(&updates, 1, run.start, run.end, 1), hits)
                .await;
        }
        let put = Movement::Put(touched);
        inputs
            .into_iter()
            .zip(totals)
            .map(|(input, new)| self.rearrange(&put, vec![input, new]))
            .collect()
    }

    /// The position at which each window starts. A window that is not wholly inside gets one past every target.
    async fn window_starts(
        &self,
        indices: &Value<R>,
        indexing: &Indexing,
        shape: &[usize],
        sizes: &[usize],
    ) -> Value<R> {
        let (components, lengths) = (self.components(indices, indexing), pick(shape, &indexing.indexed_axes));
        let clamp = async |(index, &axis): (&Value<R>, &usize)| {
            let clamped = self.clamp_index(index, shape[axis] - sizes[axis]).await;
            let is_inside = self
                .compare(Direction::Equal, &clamped, &self.convert(index, ElementType::I64).await)
                .await;
            (clamped, is_inside)
        };
        let (clamped, inside): (Vec<_>, Vec<_>) =
            tallix_mpc::join_all(components.iter().zip(&indexing.indexed_axes).map(clamp))
                .await
                .into_iter()
                .unzip();
        let (mut start, outside) = (
            self.linear_index(&clamped, &lengths).await,
            Value::scalar(ElementType::I64, shape::count(&lengths) as i128),
        );
        for is_inside in inside {
            start = self.select(&is_inside, &start, &outside).await;
        }
        start
    }

    /// `hits` is [batch, update, target].
    async fn combine_hits(
        &self,
        region: &Closure<'_, R>,
        mut totals: Vec<Value<R>>,
        updates: Vec<Value<R>>,
        hits: Value<R>,
    ) -> Vec<Value<R>> {
        let (shape, count, ir) = (totals[0].shape().to_vec(), hits.shape()[1], region.plan.region);
        if adds_numbers(ir, totals[0].element()) {
            let (hits, updates) = (
                self.numbers(self.convert(&hits, ElementType::I32).await),
                self.numbers(updates[0].clone()),
            );
            let (axes, bounds) = (
                DotAxes {
                    batch: [vec![0], vec![0]],
                    summed: [vec![1], vec![1]],
                },
                hits.bounds.times(updates.bounds).scaled(count as i128),
            );
            return vec![
                self.binary(
                    Binary::Add,
                    &totals[0],
                    &self.secret_dot(hits, updates, &axes, bounds).await.reshape(&shape),
                )
                .await,
            ];
        }
        let full = shape::resized(&shape, 1, count);
        let mut layers: Vec<_> = updates
            .iter()
            .chain([&hits.reshape(&[hits.shape(), &[1]].concat())])
            .map(|x| x.stretch(&full))
            .collect();
        let width = updates.len();
        // `applied` takes totals, then updates, and then whether each update applies.
        let applied = async |old: &[Value<R>], layer: &[Value<R>]| {
            self.select_each(
                &layer[width],
                &self.map(region, [old, &layer[..width]].concat()).await,
                old,
            )
            .await
        };
        if ir.as_reorderable().is_some() || ir.results == ir.parameters[width..] {
            let merge = async |pairs: Vec<Value<R>>| {
                let (left, right) = pairs.split_at(width + 1);
                let (both, either) = tallix_mpc::join(
                    applied(&left[..width], right),
                    self.binary(Binary::Or, &left[width], &right[width]),
                )
                .await;
                [
                    self.select_each(&left[width], &both, &right[..width]).await,
                    vec![either],
                ]
                .concat()
            };
            layers = self.tree(layers, 1, merge).await;
        }
        for layer in 0..layers[0].shape()[1] {
            totals = applied(&totals, &slice_each(&layers, 1, layer, layer + 1, 1)).await;
        }
        totals
    }
}
