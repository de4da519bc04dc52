//! Knows that a number over the sum of its own row is at most 1. Intervals alone lose that.

use tallix_ir::{Binary, Op, Value};
use tallix_tensor::Movement;
use tallix_tensor::shape::{other_axes, pick};

use super::Walk;
use super::interval::Interval;

/// How far a match looks through broadcasts and reshapes.
const MOST_VIEWS: usize = 8;

impl Walk<'_> {
    fn shape(&self, value: Value) -> &[usize] {
        &self.program.type_of(value).shape
    }

    fn long_axes(&self, value: Value) -> Vec<usize> {
        let shape = self.shape(value);
        (0..shape.len()).filter(|&axis| shape[axis] > 1).collect()
    }

    /// What `value` is a broadcast of, and the axis of `value` for each of its axes that is longer than 1.
    fn before_views(&self, value: Value, most: usize) -> (Value, Vec<usize>) {
        let view = self.definitions.get(&value).filter(|_| most > 0);
        let long_sizes = |value| pick(self.shape(value), &self.long_axes(value));
        match view.map(|view| (&view.op, &view.operands[..])) {
            Some((Op::Move(Movement::Broadcast { axes, .. }), &[input])) => {
                let (source, in_input) = self.before_views(input, most - 1);
                (source, pick(axes, &in_input))
            }
            Some((Op::Move(Movement::Reshape(_)), &[input])) if long_sizes(input) == long_sizes(value) => {
                let (source, in_input) = self.before_views(input, most - 1);
                let moves = std::iter::zip(self.long_axes(input), self.long_axes(value));
                (
                    source,
                    moves
                        .filter(|(from, _)| in_input.contains(from))
                        .map(|(_, to)| to)
                        .collect(),
                )
            }
            _ => (value, self.long_axes(value)),
        }
    }

    /// Whether each element of `divisor` is the sum of the row of x that it stands in.
    pub(super) fn is_share_of_its_sum(&self, x: Value, divisor: Value) -> bool {
        let (sums, varies_along) = self.before_views(divisor, MOST_VIEWS);
        let Some(reduce) = self.definitions.get(&sums) else {
            return false;
        };
        let (Op::Reduce { axes, .. }, &[terms, start]) = (&reduce.op, &reduce.operands[..]) else {
            return false;
        };
        let adds =
            reduce.regions[0].as_reorderable() == Some(Binary::Add) && self.intervals[start.index()] == Interval::ZERO;
        let kept = other_axes(self.shape(terms).len(), axes);
        let long_kept = self.long_axes(terms).into_iter().filter(|axis| kept.contains(axis));
        adds && terms == x && long_kept.eq(varies_along)
    }
}
