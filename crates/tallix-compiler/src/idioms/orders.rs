//! Regions that only compare. Running one on every outcome of its comparisons proves what order it is.

use std::cmp::Ordering;

use tallix_eval::Evaluator;
use tallix_ir::{Binary, Direction, Op, Region, SortKey, Unary, Value};
use tallix_tensor::{CellType, Cells, Literal, Movement};

use crate::rewrite::{Candidate, Replacement, Rewriter};

/// Each extra key triples the outcomes to try.
const MOST_KEYS: usize = 6;
/// A region is run for each outcome, so larger ones are left as they are.
const MOST_OPS: usize = 256;

/// The pairs that `region` compares, if it looks at its parameters only by comparing a pair or selecting within one.
fn compared_pairs(region: &Region, pairs: &[[Value; 2]]) -> Option<Vec<usize>> {
    let (mut booleans, mut compared) = (Vec::new(), Vec::new());
    let pair_of = |values: &[Value]| pairs.iter().position(|&[a, b]| values == [a, b] || values == [b, a]);
    for instruction in Some(&region.body).filter(|body| body.len().max(pairs.len()) <= MOST_OPS)? {
        match instruction.op {
            Op::Compare { .. } => compared.push(pair_of(&instruction.operands)?),
            Op::Binary(Binary::And | Binary::Or) | Op::Unary(Unary::Not)
                if instruction.operands.iter().all(|x| booleans.contains(x)) => {}
            Op::Select
                if booleans.contains(&instruction.operands[0]) && pair_of(&instruction.operands[1..]).is_some() =>
            {
                continue;
            }
            _ => return None,
        }
        booleans.extend(&instruction.results);
    }
    compared.sort_unstable();
    compared.dedup();
    region.captures().is_empty().then_some(compared)
}

impl Rewriter {
    /// Runs `region` with each pair in the given order, as zeros and ones.
    fn probe(&self, region: &Region, pairs: &[[Value; 2]], orders: &[Ordering]) -> Vec<bool> {
        let argument = |parameter: &Value| {
            let is_larger = pairs
                .iter()
                .zip(orders)
                .any(|(&[a, b], order)| (a == *parameter && order.is_gt()) || (b == *parameter && order.is_lt()));
            Literal::splat(self.builder.element(*parameter), &[], u8::from(is_larger).into())
        };
        let results = Evaluator::new([0; 32]).region(region, region.parameters.iter().map(argument).collect());
        results.iter().map(|result| result.uniform() == Some(1.0)).collect()
    }
}

pub(super) fn sort(rewriter: &mut Rewriter, candidate: &Candidate, axis: usize) -> Replacement {
    let region = &candidate.regions[0];
    let pairs = region.parameters.as_chunks::<2>().0;
    let is_computed = region
        .body
        .last()
        .is_some_and(|last| last.results == region.results && last.op != Op::Select);
    let Some(compared) =
        compared_pairs(region, pairs).filter(|compared| is_computed && (1..=MOST_KEYS).contains(&compared.len()))
    else {
        return Ok(None);
    };
    let outcome = |number: usize| {
        let mut orders = vec![Ordering::Equal; pairs.len()];
        compared
            .iter()
            .zip(0..)
            .for_each(|(&pair, digit)| orders[pair] = (number / 3usize.pow(digit) % 3 + 1).rem_euclid(3).cmp(&1));
        orders
    };
    let goes_first = |orders: &[Ordering]| rewriter.probe(region, pairs, orders)[0];
    let key = |(&operand, digit): (&usize, u32)| SortKey {
        operand,
        descending: goes_first(&outcome(3usize.pow(digit))),
    };
    let keys: Vec<_> = compared.iter().zip(0..).map(key).collect();
    let is_lexicographic = (0..3usize.pow(keys.len() as u32)).map(outcome).all(|orders| {
        let deciding = keys.iter().find(|key| orders[key.operand].is_ne());
        goes_first(&orders) == deciding.is_some_and(|key| orders[key.operand].is_gt() == key.descending)
    });
    is_lexicographic
        .then(|| {
            rewriter.builder.emit(
                Op::Sort { axis, keys: Some(keys) },
                &candidate.operands,
                candidate.regions.clone(),
            )
        })
        .transpose()
}

/// In a tree that keeps the order of its leaves, the left index is the lower one, so one comparison decides.
pub(super) fn argmax(rewriter: &mut Rewriter, candidate: &Candidate, axes: &[usize]) -> Replacement {
    let region = &candidate.regions[0];
    let (&[values, indices, start, first_index], &[a, i, b, j], &[axis]) =
        (&candidate.operands[..], &region.parameters[..], axes)
    else {
        return Ok(None);
    };
    let counts_along = |value: Value, axis: usize| {
        rewriter
            .definition(value)
            .is_some_and(|iota| matches!(iota.op, Op::Iota { axis: along, .. } if along == axis))
    };
    let is_broadcast_iota = rewriter.definition(indices).is_some_and(|spread| {
        matches!(&spread.op, Op::Move(Movement::Broadcast { axes, .. }) if *axes == [axis])
            && counts_along(spread.operands[0], 0)
    });
    let (pairs, element, index) = (
        [[a, b], [i, j]],
        rewriter.builder.element(values),
        rewriter.builder.element(indices),
    );
    let ascends = (counts_along(indices, axis) || is_broadcast_iota)
        && index.is_integer()
        && rewriter.builder.shape(values)[axis] as i128 <= index.limits().1 + 1;
    if !ascends || rewriter.uniform(first_index) != Some(0.0) || compared_pairs(region, &pairs).is_none() {
        return Ok(None);
    }
    let outcomes = [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .map(|order| rewriter.probe(region, &pairs, &[order, Ordering::Less]));
    let (extreme, keep_left) = match outcomes.concat()[..] {
        [true, true, false, false, true, false] => (Binary::Maximum, Direction::GreaterOrEqual),
        [false, false, false, false, false, true] => (Binary::Minimum, Direction::LessOrEqual),
        _ => return Ok(None),
    };
    if rewriter.literal(start).and_then(Literal::uniform_cell) != extreme.neutral(element) {
        return Ok(None);
    }
    let winner = rewriter.builder.winner_region(element, index, keep_left)?;
    rewriter
        .builder
        .emit(
            Op::Reduce {
                axes: vec![axis],
                neutral_start: true,
            },
            &candidate.operands,
            vec![winner],
        )
        .map(Some)
}
