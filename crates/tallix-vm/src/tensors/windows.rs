//! `reduce_window` and `select_and_scatter`. Windows and padding follow from shapes, so they are public.

use tallix_engine::Engine;
use tallix_eval::indexing::window_positions;
use tallix_ir::{Binary, Direction, Window};
use tallix_tensor::{Cells, ElementType, Literal, Movement, Ring, Slide, Tensor, shape};

use super::elementwise::{binary, compare, select, select_each};
use super::positions::Positions;
use super::rearrange::{pad_with_zeros, rearrange};
use super::reduce::{combine, reduce, tree};
use super::regions::{Body, map};
use super::updates::{Updates, apply_updates};
use super::value::Value;
use crate::arithmetic::Context;
use crate::support::{only, unpack};

/// The operands are the inputs, and then a start for each.
pub async fn reduce_window<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut operands: Vec<Value<E>>,
    window: &Window,
) -> Vec<Value<E>> {
    let starts = operands.split_off(operands.len() / 2);
    let op = body.plan().region.as_reorderable();
    if op.is_none() && window.is_padded() {
        return reduce_around_padding(cx, body, operands, starts, window).await;
    }

    // Padding must change nothing. More copies of the start change no extreme. Nor does the input's own bound, in a
    // window that meets the input, and it brings in no infinity.
    let fill = |input: &Value<E>, start: &Value<E>| match op {
        Some(op @ (Binary::Maximum | Binary::Minimum))
            if window.always_meets_input()
                && let Some(x) = input.numbers()
                && cx.is_fixed(x.element)
                && x.bounds.stand_ins.is_none() =>
        {
            let bound = if op == Binary::Maximum {
                x.bounds.low
            } else {
                x.bounds.high
            };
            let shares = Tensor::splat(&[], cx.engine.constant_share(E::Ring::from_signed(bound)));
            Value::Secret(x.with_shares(shares))
        }
        Some(op @ (Binary::Add | Binary::Multiply | Binary::Xor)) => {
            let element = start.element();
            Value::Public(Literal::new(element, &[], Vec::from_iter(op.neutral(element))))
        }
        _ => start.clone(),
    };
    let padding = Movement::Pad(window.padding.clone());
    let pad = |(input, start)| {
        let fill = fill(&input, start);
        rearrange(cx, &padding, vec![input, fill])
    };
    let mut values: Vec<_> = operands.into_iter().zip(&starts).map(pad).collect();

    let rank = window.slides.len();
    let axes_within_windows: Vec<_> = (rank..2 * rank).collect();
    let mut passes = passes(&window.slides, op.is_some()).into_iter().peekable();
    while let Some(slides) = passes.next() {
        let windows = Movement::Windows(slides);
        let operands = values
            .iter()
            .map(|x| x.moved(&windows))
            .chain(starts.iter().cloned())
            .collect();
        // The start counts once, in the last pass.
        let skips_start = passes.peek().is_some();
        values = reduce(cx, body, operands, &axes_within_windows, skips_start).await;
    }
    values
}

/// A reorderable op works along one axis at a time, so that overlapping windows share work.
fn passes(slides: &[Slide], is_reorderable: bool) -> Vec<Vec<Slide>> {
    let along = |axis: usize| {
        let mut pass = vec![Slide::NONE; slides.len()];
        pass[axis] = slides[axis];
        pass
    };
    let passes: Vec<_> = (0..slides.len())
        .filter(|&axis| slides[axis] != Slide::NONE)
        .map(along)
        .collect();
    if is_reorderable && !passes.is_empty() {
        passes
    } else {
        vec![slides.to_vec()]
    }
}

/// For a region with no known neutral value. After its values, each node of the tree has a public flag for holding more
/// than padding. It passes one side on unchanged if the other holds only that.
async fn reduce_around_padding<E: Engine>(
    cx: &Context<E>,
    body: &dyn Body<E>,
    mut inputs: Vec<Value<E>>,
    mut starts: Vec<Value<E>>,
    window: &Window,
) -> Vec<Value<E>> {
    let real = Value::scalar(ElementType::Bool, 1);
    inputs.push(real.stretch(inputs[0].shape()));
    starts.push(real);
    let windows_of = |x| pad_with_zeros(cx, x, window.padding.clone()).moved(&Movement::Windows(window.slides.clone()));
    let windows: Vec<_> = inputs.into_iter().map(windows_of).collect();
    let (places, sizes) = windows[0].shape().split_at(window.slides.len());
    let rows = windows
        .iter()
        .map(|x| x.reshape(&[shape::count(places), shape::count(sizes)]))
        .collect();

    let merge = async |mut left: Vec<Value<E>>, mut right: Vec<Value<E>>| {
        let left_is_real = left.pop().expect("a node has a flag");
        let right_is_real = right.pop().expect("a node has a flag");
        let both = combine(cx, body, left.clone(), right.clone()).await;
        let if_left_is_real = select_each(cx, &right_is_real, &both, &left).await;
        let mut node = select_each(cx, &left_is_real, &if_left_is_real, &right).await;
        node.push(binary(cx, Binary::Or, &left_is_real, &right_is_real).await);
        node
    };
    let totals = tree(cx, rows, 1, &merge).await;
    let starts = starts.iter().map(|start| start.stretch(places)).collect();
    let mut results = merge(starts, totals.iter().map(|total| total.reshape(places)).collect()).await;
    results.pop();
    results
}

/// In each window, `prefers` picks one element, whose place stays secret. Every element of the window is then offered
/// that window's `source`, with a secret bit for whether it was the one. `scatter` combines those that were.
pub async fn select_and_scatter<E: Engine>(
    cx: &Context<E>,
    prefers: &dyn Body<E>,
    scatter: &dyn Body<E>,
    [operand, source, start]: [Value<E>; 3],
    window: &Window,
) -> Value<E> {
    let start = start.stretch(operand.shape());
    let windows = source.count();
    if operand.count() == 0 || windows == 0 {
        return start;
    }
    let size = window.slides.iter().map(|slide| slide.size).product();
    let grid = [windows, size];

    // For each place of each window, its position in the operand, unless it is padding.
    let members = window_positions(window, operand.shape());
    let positions: Vec<_> = members.iter().map(|member| member.unwrap_or(0)).collect();
    let values = operand.take(&Positions::from(positions)).reshape(&grid);
    let labels = Value::Public(Literal::from_integers(ElementType::I32, &[1, size], 0..size as i128)).stretch(&grid);
    let is_real = members.iter().map(|member| member.is_some().into()).collect();
    let is_real = Value::Public(Literal::new(ElementType::Bool, &grid, is_real));

    let better = async |left: Vec<Value<E>>, right: Vec<Value<E>>| {
        let [left_value, left_label, left_is_real] = unpack(left);
        let [right_value, right_label, right_is_real] = unpack(right);
        let prefers_left = only(map(cx, prefers, vec![left_value.clone(), right_value.clone()]).await);
        let both_are_real = binary(cx, Binary::And, &left_is_real, &right_is_real).await;
        let keeps_left = select(cx, &both_are_real, &prefers_left, &left_is_real).await;
        let mut best = select_each(cx, &keeps_left, &[left_value, left_label], &[right_value, right_label]).await;
        best.push(binary(cx, Binary::Or, &left_is_real, &right_is_real).await);
        best
    };
    let [_, winner, _] = unpack(tree(cx, vec![values, labels.clone(), is_real], 1, better).await);
    let is_chosen = compare(cx, Direction::Equal, &winner.stretch(&grid), &labels).await;

    let pairs: Vec<_> = members
        .iter()
        .enumerate()
        .filter_map(|(place, &position)| Some((place, position?)))
        .collect();
    let offers = [source.reshape(&[windows, 1]).stretch(&grid)];
    let updates = Updates {
        values: &offers,
        pairs: &pairs,
        enabled: Some(&is_chosen),
    };
    only(apply_updates(cx, scatter, vec![start], updates).await)
}
