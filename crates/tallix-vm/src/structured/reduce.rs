//! Reductions and scans, as trees that keep the order of their leaves.

use tallix_eval::indexing::window_positions;
use tallix_ir::{Binary, Window};
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{ElementType, Literal, Movement, Ring, Slide};

use crate::dispatch::Closure;
use crate::schedule::Task;
use crate::value::Numbers;
use crate::{Machine, Value};

pub(super) fn slice_each<R: Ring>(
    values: &[Value<R>],
    axis: usize,
    start: usize,
    limit: usize,
    step: usize,
) -> Vec<Value<R>> {
    values
        .iter()
        .map(|value| value.slice(axis, start, limit, step))
        .collect()
}

impl<R: Ring> Machine<'_, R> {
    fn concatenate_each(&self, first: Vec<Value<R>>, second: Vec<Value<R>>, axis: usize) -> Vec<Value<R>> {
        first
            .into_iter()
            .zip(second)
            .map(|(x, y)| self.rearrange(&Movement::Concatenate(axis), vec![x, y]))
            .collect()
    }

    /// Combines neighbours along `axis` until one is left. An odd one out goes up a level.
    pub(super) async fn tree(
        &self,
        mut values: Vec<Value<R>>,
        axis: usize,
        combine: impl AsyncFn(Vec<Value<R>>) -> Vec<Value<R>>,
    ) -> Vec<Value<R>> {
        while let length @ 2.. = values[0].shape()[axis] {
            let paired = length / 2 * 2;
            let combined = combine(
                [
                    slice_each(&values, axis, 0, paired, 2),
                    slice_each(&values, axis, 1, paired, 2),
                ]
                .concat(),
            )
            .await;
            values = if paired == length {
                combined
            } else {
                self.concatenate_each(combined, slice_each(&values, axis, paired, length, 1), axis)
            };
        }
        values
    }

    pub(crate) async fn reduce(
        &self,
        region: &Closure<'_, R>,
        mut inputs: Vec<Value<R>>,
        axes: &[usize],
        neutral_start: bool,
    ) -> Vec<Value<R>> {
        let (starts, kept) = (
            inputs.split_off(inputs.len() / 2),
            other_axes(inputs[0].shape().len(), axes),
        );
        let (shape, terms) = (
            pick(inputs[0].shape(), &kept),
            shape::count(&pick(inputs[0].shape(), axes)),
        );
        let (op, stretched) = (
            region.plan.region.as_reorderable(),
            starts.iter().map(|start| start.stretch(&shape)).collect(),
        );
        let totals = match (&inputs[0], op) {
            _ if terms == 0 => return stretched,
            (Value::Numbers(x), Some(Binary::Add)) => {
                vec![Value::Numbers(Numbers {
                    shares: x.shares.sum(axes),
                    bounds: x.bounds.scaled(terms as i128),
                    ..*x
                })]
            }
            _ => {
                let rows = inputs
                    .iter()
                    .map(|x| {
                        x.transpose(&[&kept, axes].concat())
                            .reshape(&[shape::count(&shape), terms])
                    })
                    .collect();
                self.tree(rows, 1, async |pairs| self.map(region, pairs).await)
                    .await
                    .iter()
                    .map(|total| total.reshape(&shape))
                    .collect()
            }
        };
        let is_neutral = op
            .zip(starts[0].public())
            .is_some_and(|(op, start)| start.uniform_cell() == op.neutral(start.element));
        if neutral_start || is_neutral {
            totals
        } else {
            self.map(region, [stretched, totals].concat()).await
        }
    }

    pub(crate) async fn reduce_window(
        &self,
        region: &Closure<'_, R>,
        mut inputs: Vec<Value<R>>,
        window: &Window,
    ) -> Vec<Value<R>> {
        let starts = inputs.split_off(inputs.len() / 2);
        let rank = window.slides.len();
        let op = region.plan.region.as_reorderable();
        if op.is_none() && window.is_padded() {
            return self.reduce_around_padding(region, inputs, starts, window).await;
        }
        // Padding must change nothing. More copies of the start change no extreme, and keep its bounds tight.
        let fill = |start: &Value<R>| match op {
            Some(op @ (Binary::Add | Binary::Multiply | Binary::Xor)) => Value::Public(Literal::new(
                start.element(),
                &[],
                Vec::from_iter(op.neutral(start.element())),
            )),
            _ => start.clone(),
        };
        let pad = |(x, start): (Value<R>, &Value<R>)| {
            self.rearrange(&Movement::Pad(window.padding.clone()), vec![x, fill(start)])
        };
        let mut values: Vec<_> = inputs.into_iter().zip(&starts).map(pad).collect();
        // A reorderable op works one axis at a time, so that overlapping windows share work.
        let along = |axis: usize| {
            (0..rank)
                .map(|i| if i == axis { window.slides[i] } else { Slide::NONE })
                .collect()
        };
        let mut passes: Vec<Vec<_>> = (0..rank)
            .filter(|&axis| window.slides[axis] != Slide::NONE)
            .map(along)
            .collect();
        if op.is_none() || passes.is_empty() {
            passes = vec![window.slides.clone()];
        }
        for (pass, slides) in passes.iter().enumerate() {
            let windows = values
                .iter()
                .map(|x| x.moved(&Movement::Windows(slides.clone())))
                .chain(starts.iter().cloned())
                .collect();
            values = self
                .reduce(
                    region,
                    windows,
                    &(rank..2 * rank).collect::<Vec<_>>(),
                    pass + 1 < passes.len(),
                )
                .await;
        }
        values
    }

    /// For a region with no known neutral value. Each node of the tree carries a public flag for holding more than
    /// padding, and passes one side on unchanged if the other holds none.
    async fn reduce_around_padding(
        &self,
        region: &Closure<'_, R>,
        mut inputs: Vec<Value<R>>,
        mut starts: Vec<Value<R>>,
        window: &Window,
    ) -> Vec<Value<R>> {
        let width = inputs.len();
        inputs.push(Value::scalar(ElementType::Bool, 1).stretch(inputs[0].shape()));
        starts.push(Value::scalar(ElementType::Bool, 1));
        let windows_of = |x: Value<R>| {
            let zero = Value::scalar(x.element(), 0);
            let padded = self.rearrange(&Movement::Pad(window.padding.clone()), vec![x, zero]);
            padded.moved(&Movement::Windows(window.slides.clone()))
        };
        let windows: Vec<_> = inputs.into_iter().map(windows_of).collect();
        let (places, sizes) = windows[0].shape().split_at(window.slides.len());
        let rows = windows
            .iter()
            .map(|x| x.reshape(&[shape::count(places), shape::count(sizes)]))
            .collect();

        let combine = async |pairs: Vec<Value<R>>| {
            let (left, right) = pairs.split_at(width + 1);
            let both = self.map(region, [&left[..width], &right[..width]].concat()).await;
            let if_left_is_real = self.select_each(&right[width], &both, &left[..width]).await;
            let mut combined = self.select_each(&left[width], &if_left_is_real, &right[..width]).await;
            combined.push(self.binary(Binary::Or, &left[width], &right[width]).await);
            combined
        };
        let totals = self.tree(rows, 1, &combine).await;
        let starts = starts.iter().map(|start| start.stretch(places));
        let mut results = combine(starts.chain(totals.iter().map(|total| total.reshape(places))).collect()).await;
        results.truncate(width);
        results
    }

    /// Combines pairs, scans those, and fills in the rest: twice the work of a loop, at logarithmic depth.
    pub(crate) fn scan<'a>(&'a self, region: &'a Closure<'_, R>, values: Vec<Value<R>>, axis: usize) -> Task<'a, R> {
        Box::pin(async move {
            let (shape, length) = (values[0].shape().to_vec(), values[0].shape()[axis]);
            if length < 2 {
                return values;
            }
            let pairs = self
                .map(
                    region,
                    [
                        slice_each(&values, axis, 0, length - 1, 2),
                        slice_each(&values, axis, 1, length, 2),
                    ]
                    .concat(),
                )
                .await;
            let odd = self.scan(region, pairs, axis).await;
            let even = self
                .map(
                    region,
                    [
                        slice_each(&odd, axis, 0, (length - 1) / 2, 1),
                        slice_each(&values, axis, 2, length, 2),
                    ]
                    .concat(),
                )
                .await;
            let apart = self.concatenate_each(
                self.concatenate_each(slice_each(&values, axis, 0, 1, 1), even, axis),
                odd,
                axis,
            );
            let inner = shape::count(&shape[axis + 1..]);
            let source = |at: usize| {
                let i = at / inner % length;
                at - i * inner + (i / 2 + i % 2 * length.div_ceil(2)) * inner
            };
            apart
                .iter()
                .map(|x| x.take((0..x.count()).map(source).collect()).reshape(&shape))
                .collect()
        })
    }

    pub(crate) async fn select_and_scatter(
        &self,
        regions: &[Closure<'_, R>],
        operands: Vec<Value<R>>,
        window: &Window,
    ) -> Value<R> {
        let (operand, size) = (&operands[0], window.slides.iter().map(|slide| slide.size).product());
        let (members, places) = (window_positions(window, operand.shape()), operands[1].count());
        let (source, start) = (operands[1].reshape(&[places]), operands[2].stretch(operand.shape()));
        if operand.count() == 0 || places == 0 {
            return start;
        }
        // Each window carries its best value so far, that value's place in it, and whether that is more than padding.
        let is_real = Value::Public(Literal::new(
            ElementType::Bool,
            &[places, size],
            members.iter().map(|member| member.is_some().into()).collect(),
        ));
        let labels = Value::Public(Literal::from_integers(ElementType::I32, &[1, size], 0..size as i128))
            .stretch(&[places, size]);
        let values = operand
            .take(members.iter().map(|member| member.unwrap_or(0)).collect())
            .reshape(&[places, size]);
        let better = async |pairs: Vec<Value<R>>| {
            let prefers_left = self
                .map(&regions[0], vec![pairs[0].clone(), pairs[3].clone()])
                .await
                .swap_remove(0);
            let keeps_left = self
                .select(
                    &self.binary(Binary::And, &pairs[2], &pairs[5]).await,
                    &prefers_left,
                    &pairs[2],
                )
                .await;
            [
                self.select_each(&keeps_left, &pairs[..2], &pairs[3..5]).await,
                vec![self.binary(Binary::Or, &pairs[2], &pairs[5]).await],
            ]
            .concat()
        };
        let winner = self
            .tree(vec![values, labels.clone(), is_real], 1, better)
            .await
            .swap_remove(1);
        let is_chosen = self
            .compare(tallix_ir::Direction::Equal, &winner.stretch(&[places, size]), &labels)
            .await;
        let pairs: Vec<_> = members
            .iter()
            .enumerate()
            .filter_map(|(from, at)| Some((from, (*at)?)))
            .collect();
        let updates = source.reshape(&[places, 1]).stretch(&[places, size]);
        self.apply_updates(&regions[1], vec![start], &[updates], Some(&is_chosen), &pairs)
            .await
            .swap_remove(0)
    }
}
