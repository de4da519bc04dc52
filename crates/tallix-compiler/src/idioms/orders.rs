//! Recognises the regions of sorts and of argmax.
//!
//! A region's parameters come in pairs: the left and the right candidate's element of each operand. If the region only
//! compares within pairs, then its result depends on nothing but the order of each pair. Running it on every such
//! outcome therefore proves what it computes. With floats there is more to an outcome: a sort's keys record how they
//! order zeros and NaN, and an argmax is also run on NaN.

use std::cmp::Ordering;
use std::collections::HashMap;

use tallix_eval::Reference;
use tallix_ir::{Binary, Builder, Direction, Fault, Op, Region, SortKey, Unary, Value};
use tallix_tensor::{CellType, Cells, ElementType, Literal, Movement};

use crate::rewrite::{Candidate, Replacement, Rewriter};

/// Each extra key triples the outcomes to try.
const MOST_KEYS: usize = 6;
/// A region is run for each outcome, so larger ones are left as they are.
const MOST_OPS: usize = 256;

const ORDERS: [Ordering; 3] = [Ordering::Less, Ordering::Equal, Ordering::Greater];

/// The left and the right parameter for one operand.
type Pair = [Value; 2];

/// A pair that a region compares.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Compared {
    pair: usize,
    /// As for a [`SortKey`].
    is_total: bool,
}

/// What a region does with its parameters.
#[derive(Default)]
struct Reading {
    compared: Vec<Compared>,
    tests_for_nan: bool,
}

/// Nothing unless `region` looks at its parameters only by comparing a pair, as it is or made canonical, by testing for
/// NaN, or by selecting within a pair.
fn reading(region: &Region, pairs: &[Pair]) -> Option<Reading> {
    if region.body.len().max(pairs.len()) > MOST_OPS || !region.captures().is_empty() {
        return None;
    }
    let pair_of = |values: &[Value]| pairs.iter().position(|&[a, b]| values == [a, b] || values == [b, a]);
    let mut booleans = Vec::new();
    let mut made_canonical = HashMap::new();
    let mut reading = Reading::default();
    for instruction in &region.body {
        let operands = &instruction.operands;
        let result = instruction.results.first().copied()?;
        match instruction.op {
            Op::Unary(Unary::Canonical) => {
                made_canonical.insert(result, operands[0]);
            }
            Op::Compare { total_order, .. } => {
                let sources: Option<Vec<_>> = operands.iter().map(|x| made_canonical.get(x).copied()).collect();
                reading.compared.push(Compared {
                    is_total: total_order && sources.is_none(),
                    pair: pair_of(sources.as_ref().unwrap_or(operands))?,
                });
                booleans.push(result);
            }
            Op::Unary(Unary::IsNan) => {
                reading.tests_for_nan = true;
                booleans.push(result);
            }
            Op::Binary(Binary::And | Binary::Or) | Op::Unary(Unary::Not)
                if operands.iter().all(|x| booleans.contains(x)) =>
            {
                booleans.push(result);
            }
            Op::Select if booleans.contains(&operands[0]) && pair_of(&operands[1..]).is_some() => {}
            _ => return None,
        }
    }
    reading.compared.sort_unstable();
    reading.compared.dedup();
    Some(reading)
}

/// Runs `region` on scalars.
fn run(rewriter: &Rewriter, region: &Region, arguments: impl IntoIterator<Item = f64>) -> Vec<Option<f64>> {
    let scalar = |(&parameter, value)| Literal::splat(rewriter.builder.element(parameter), &[], value);
    let arguments = region.parameters.iter().zip(arguments).map(scalar).collect();
    let results = Reference::new([0; 32]).region(region, arguments);
    results.iter().map(Literal::uniform).collect()
}

/// Runs `region` on zeros and ones, with each pair's left in the given order to its right. Says which results are 1.
fn probe(rewriter: &Rewriter, region: &Region, pairs: &[Pair], orders: &[Ordering]) -> Vec<bool> {
    let mut ones = Vec::new();
    for (&[left, right], order) in pairs.iter().zip(orders) {
        match order {
            Ordering::Less => ones.push(right),
            Ordering::Equal => {}
            Ordering::Greater => ones.push(left),
        }
    }
    let argument = |parameter| if ones.contains(parameter) { 1.0 } else { 0.0 };
    let results = run(rewriter, region, region.parameters.iter().map(argument));
    results.into_iter().map(|result| result == Some(1.0)).collect()
}

/// Every way to order the compared pairs. The other pairs stay equal.
fn outcomes(pairs: usize, compared: &[usize]) -> Vec<Vec<Ordering>> {
    let mut outcomes = vec![vec![Ordering::Equal; pairs]];
    for &pair in compared {
        for mut outcome in std::mem::take(&mut outcomes) {
            for order in ORDERS {
                outcome[pair] = order;
                outcomes.push(outcome.clone());
            }
        }
    }
    outcomes
}

/// The keys of a comparator, if it is their lexicographic order.
fn sort_keys(rewriter: &Rewriter, region: &Region) -> Option<Vec<SortKey>> {
    let (pairs, _) = region.parameters.as_chunks::<2>();
    // A comparator that returns one of its parameters depends on more than their order.
    let last = region.body.last()?;
    if last.results != region.results || last.op == Op::Select {
        return None;
    }
    let reading = reading(region, pairs).filter(|reading| !reading.tests_for_nan)?;
    let compared: Vec<_> = reading.compared.iter().map(|compared| compared.pair).collect();
    let has_two_orders = compared.array_windows().any(|[pair, next]| pair == next);
    if has_two_orders || !(1..=MOST_KEYS).contains(&compared.len()) {
        return None;
    }
    let left_goes_first = |orders: &[Ordering]| probe(rewriter, region, pairs, orders)[0];

    // Guess each key's direction from the outcome in which it alone differs.
    let mut keys = Vec::new();
    for Compared {
        pair: operand,
        is_total,
    } in reading.compared
    {
        let mut orders = vec![Ordering::Equal; pairs.len()];
        orders[operand] = Ordering::Greater;
        keys.push(SortKey {
            operand,
            descending: left_goes_first(&orders),
            is_total,
            is_destination: false,
        });
    }
    let agrees = |orders: &Vec<Ordering>| {
        let deciding = keys.iter().find(|key| orders[key.operand].is_ne());
        let by_keys = deciding.is_some_and(|key| orders[key.operand].is_gt() == key.descending);
        left_goes_first(orders) == by_keys
    };
    outcomes(pairs.len(), &compared).iter().all(agrees).then_some(keys)
}

pub(super) fn sort(rewriter: &mut Rewriter, candidate: &Candidate, axis: usize) -> Replacement {
    let Some(keys) = sort_keys(rewriter, &candidate.regions[0]) else {
        return Ok(None);
    };
    let op = Op::Sort { axis, keys: Some(keys) };
    let results = rewriter
        .builder
        .emit(op, &candidate.operands, candidate.regions.clone())?;
    Ok(Some(results))
}

/// Whether `indices` is 0, 1, 2 and so on along `axis`, without wrapping.
fn counts_along(rewriter: &Rewriter, indices: Value, axis: usize) -> bool {
    let is_iota = |value, axis| {
        let definition = rewriter.definition(value);
        definition.is_some_and(|found| matches!(found.op, Op::Iota { axis: along, .. } if along == axis))
    };
    let is_broadcast_iota = rewriter.definition(indices).is_some_and(|found| match &found.op {
        Op::Move(Movement::Broadcast { axes, .. }) => {
            let has_its_length = rewriter.builder.shape(found.operands[0]) == [rewriter.builder.shape(indices)[axis]];
            *axes == [axis] && has_its_length && is_iota(found.operands[0], 0)
        }
        _ => false,
    });
    let element = rewriter.builder.element(indices);
    let last = rewriter.builder.shape(indices)[axis] as i128 - 1;
    let fits = element.is_integer() && last <= element.limits().1;
    fits && (is_iota(indices, axis) || is_broadcast_iota)
}

/// Which extreme a reducer of (value, index) finds, if it gives ties to the lower index.
fn extreme_of(rewriter: &Rewriter, region: &Region) -> Option<Binary> {
    let &[left, left_index, right, right_index] = &region.parameters[..] else {
        return None;
    };
    let pairs = [[left, right], [left_index, right_index]];
    reading(region, &pairs)?;
    // The left index is 0 and the right is 1. So a result says: is the winning value 1, and did the right one win?
    let [left_is_less, tie, left_is_greater] =
        ORDERS.map(|order| probe(rewriter, region, &pairs, &[order, Ordering::Less]));
    if tie != [false, false] {
        None
    } else if left_is_less == [true, true] && left_is_greater == [true, false] {
        Some(Binary::Maximum)
    } else if left_is_less == [false, false] && left_is_greater == [false, true] {
        Some(Binary::Minimum)
    } else {
        None
    }
}

/// Whether a reducer of (value, index) gives the first NaN, as JAX's does.
fn prefers_nan(rewriter: &Rewriter, region: &Region) -> bool {
    let winning_index = |left, right| run(rewriter, region, [left, 0.0, right, 1.0])[1];
    let winners = [
        winning_index(f64::NAN, 0.0),
        winning_index(f64::NAN, f64::NAN),
        winning_index(0.0, f64::NAN),
    ];
    winners == [Some(0.0), Some(0.0), Some(1.0)]
}

/// The reducer that keeps the left pair if `keep_left` holds between the values, or if the left one is NaN.
fn winner_or_nan(
    builder: &mut Builder,
    value: ElementType,
    index: ElementType,
    keep_left: Direction,
) -> Result<Region, Fault> {
    builder.scalar_region(&[value, index, value, index], |builder, pairs| {
        let is_better = builder.compare(keep_left, pairs[0], pairs[2])?;
        let is_nan = builder.unary(Unary::IsNan, pairs[0])?;
        let keep = builder.binary(Binary::Or, is_better, is_nan)?;
        Ok(vec![
            builder.select(keep, pairs[0], pairs[2])?,
            builder.select(keep, pairs[1], pairs[3])?,
        ])
    })
}

/// In a tree that keeps the order of its leaves, the left index is the lower one, so one comparison decides.
pub(super) fn argmax(rewriter: &mut Rewriter, candidate: &Candidate, axes: &[usize]) -> Replacement {
    let (&[values, indices, start, first_index], &[axis]) = (&candidate.operands[..], axes) else {
        return Ok(None);
    };
    if !counts_along(rewriter, indices, axis) || rewriter.uniform(first_index) != Some(0.0) {
        return Ok(None);
    }
    let Some(extreme) = extreme_of(rewriter, &candidate.regions[0]) else {
        return Ok(None);
    };
    let element = rewriter.builder.element(values);
    if rewriter.literal(start).and_then(Literal::uniform_cell) != extreme.neutral(element) {
        return Ok(None);
    }

    let keep_left = match extreme {
        Binary::Maximum => Direction::GreaterOrEqual,
        _ => Direction::LessOrEqual,
    };
    // Where NaN does not win, what it does depends on an order of reduction that XLA leaves open.
    let nan_wins = element.is_float() && prefers_nan(rewriter, &candidate.regions[0]);
    let builder = &mut rewriter.builder;
    let index = builder.element(indices);
    let winner = if nan_wins {
        winner_or_nan(builder, element, index, keep_left)?
    } else {
        builder.winner_region(element, index, keep_left)?
    };
    let op = Op::Reduce {
        axes: vec![axis],
        neutral_start: true,
    };
    builder.emit(op, &candidate.operands, vec![winner]).map(Some)
}
