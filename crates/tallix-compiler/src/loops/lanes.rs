//! A loop with a public bound, after `vmap`.
//!
//! Each *lane* of the batch then has a counter of its own, which stops when the lane does, and so is secret. But if no
//! lane's condition reads another lane, one that has stopped stays so, and one that is running has counted every trip.
//! So the loop gets one more counter, which never stops, and tests the bound on that too. This changes no trip, and
//! gives the condition a public part.

use std::collections::HashSet;

use tallix_ir::{Binary, Op, Region, Unary, Value};
use tallix_tensor::Movement;

use super::apart::are_apart;
use super::{Conjunct, conjuncts};
use crate::replay::replay;
use crate::rewrite::{Candidate, Replacement, Rewriter};

struct Counter {
    /// Among the carried values.
    position: usize,
    /// The body adds this to it, or subtracts it.
    step: Value,
    op: Binary,
    /// The condition's comparison of it with a public limit.
    bound: Conjunct,
}

pub(super) fn with_public_counter(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let [condition, body] = &candidate.regions[..] else {
        return Ok(None);
    };
    let Some(any) = rewriter.definition(condition.results[0]) else {
        return Ok(None);
    };
    let is_any = matches!(any.op, Op::Reduce { .. }) && any.regions[0].as_reorderable() == Some(Binary::Or);
    if !is_any || rewriter.uniform(any.operands[1]) != Some(0.0) {
        return Ok(None);
    }
    let are_running = any.operands[0];
    let as_counter = |bound| counter(rewriter, candidate, are_running, bound);
    let Some(counter) = conjuncts(rewriter, are_running).into_iter().find_map(as_counter) else {
        return Ok(None);
    };

    let builder = &mut rewriter.builder;
    let count = candidate.operands.len();
    let starts = [&candidate.operands[..], &[candidate.operands[counter.position]]].concat();

    let mut carried = builder.begin_region(builder.types_of(&starts));
    let goes_on = replay(builder, condition, &carried[..count])?.of(condition.results[0]);
    // The condition again, with the new counter in the old one's place.
    carried[counter.position] = carried[count];
    let copies = replay(builder, condition, &carried[..count])?;
    let mut are_within = copies.of(counter.bound.value);
    if counter.bound.is_negated {
        are_within = builder.unary(Unary::Not, are_within)?;
    }
    let either = builder.binary_region(Binary::Or, builder.element(are_within))?;
    let any_is_within = builder.emit(any.op.clone(), &[are_within, copies.of(any.operands[1])], vec![either])?[0];
    let both = builder.binary(Binary::And, any_is_within, goes_on)?;
    let new_condition = builder.end_region(vec![both]);

    let carried = builder.begin_region(builder.types_of(&starts));
    let copies = replay(builder, body, &carried[..count])?;
    let mut next = copies.of_all(&body.results);
    next.push(builder.binary(counter.op, carried[count], copies.of(counter.step))?);
    let new_body = builder.end_region(next);

    let mut results = builder.emit(Op::While, &starts, vec![new_condition, new_body])?;
    results.truncate(count);
    Ok(Some(results))
}

/// The counter that `bound` compares, if it starts public and takes a public step in each lane that is running.
fn counter(rewriter: &Rewriter, candidate: &Candidate, are_running: Value, bound: Conjunct) -> Option<Counter> {
    let [condition, body] = &candidate.regions[..] else {
        return None;
    };
    let comparison = rewriter
        .definition(bound.value)
        .filter(|found| matches!(found.op, Op::Compare { .. }))?;
    let [counted, limit] = comparison.operands[..].try_into().ok()?;
    let position = condition
        .parameters
        .iter()
        .position(|&parameter| parameter == counted)?;
    let [is_stepped, stepped, kept] = rewriter.operands(body.results[position], &Op::Select)?;
    let stepped_by = |op| Some((op, rewriter.operands(stepped, &Op::Binary(op))?));
    let (op, [old, step]) = stepped_by(Binary::Add).or(stepped_by(Binary::Subtract))?;

    let counts = old == kept && kept == body.parameters[position];
    let is_public = [candidate.operands[position], limit, step]
        .iter()
        .all(|&value| !rewriter.is_secret(value));
    let steps_while_running = are_alike(
        rewriter,
        (condition, are_running),
        (body, before_spreading(rewriter, is_stepped)),
    );
    let is_counter = counts && is_public && steps_while_running;
    (is_counter && lanes_stay_stopped(rewriter, candidate, are_running, is_stepped)).then_some(Counter {
        position,
        step,
        op,
        bound,
    })
}

/// Whether a lane that `is_stepped` leaves out keeps all its values, and its condition reads no others that change.
fn lanes_stay_stopped(rewriter: &Rewriter, candidate: &Candidate, are_running: Value, is_stepped: Value) -> bool {
    let [condition, body] = &candidate.regions[..] else {
        return false;
    };
    let is_stepped = before_spreading(rewriter, is_stepped);
    let mut changing = Vec::new();
    for (position, (&result, &parameter)) in body.results.iter().zip(&body.parameters).enumerate() {
        match rewriter.operands(result, &Op::Select) {
            _ if result == parameter => {}
            Some([when, _, otherwise]) if otherwise == parameter && before_spreading(rewriter, when) == is_stepped => {
                changing.push(condition.parameters[position]);
            }
            _ => return false,
        }
    }
    are_apart(&rewriter.builder, condition, &changing, are_running)
}

/// A lane's predicate, before it was broadcast along the axes after the lanes', of which there may be none.
fn before_spreading(rewriter: &Rewriter, value: Value) -> Value {
    let Some(found) = rewriter.definition(value) else {
        return value;
    };
    let Op::Move(Movement::Broadcast { shape, axes }) = &found.op else {
        return value;
    };
    let keeps_lanes_first =
        axes.iter().copied().eq(0..axes.len()) && shape.starts_with(&rewriter.builder.shape(found.operands[0]));
    if keeps_lanes_first { found.operands[0] } else { value }
}

/// Whether two regions compute their values by the same ops, from their parameters at the same positions.
fn are_alike(rewriter: &Rewriter, (one, x): (&Region, Value), (other, y): (&Region, Value)) -> bool {
    let mut seen: HashSet<_> = one
        .parameters
        .iter()
        .copied()
        .zip(other.parameters.iter().copied())
        .collect();
    let mut open = vec![(x, y)];
    while let Some((x, y)) = open.pop() {
        if x == y || !seen.insert((x, y)) {
            continue;
        }
        let Some((of_x, of_y)) = rewriter.definition(x).zip(rewriter.definition(y)) else {
            return false;
        };
        let have_like_regions = match (&of_x.regions[..], &of_y.regions[..]) {
            ([], []) => !of_x.op.is_random(),
            ([of_x], [of_y]) => of_x.as_reorderable().is_some() && of_x.as_reorderable() == of_y.as_reorderable(),
            _ => false,
        };
        let have_one_result = of_x.results.len() == 1 && of_x.operands.len() == of_y.operands.len();
        if of_x.op != of_y.op || !have_like_regions || !have_one_result {
            return false;
        }
        open.extend(of_x.operands.iter().copied().zip(of_y.operands.iter().copied()));
    }
    true
}
