//! The loop of `jnp.searchsorted`, which would gather from the whole table on every trip.
//!
//! ```text
//! low, high = 0, n
//! once for each bit of n:
//!     middle = (low + high) / 2
//!     low, high = query ≤ table[middle] ? (low, middle) : (middle, high)
//! ```

use tallix_ir::{Binary, Direction, Op, Region, Side, Unary, Value};
use tallix_tensor::shape::count;
use tallix_tensor::{ElementType, Movement};

use super::permutations::before_wrapping;
use crate::rewrite::{Candidate, Replacement, Rewriter};

struct Search {
    /// Both are from outside the loop.
    table: Value,
    queries: Value,
    side: Side,
    /// Where `high` is among the carried values.
    answer: usize,
}

/// The loop stays for its other results, and so is dropped unless something uses them.
pub(super) fn rewrite(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let looped = Loop {
        rewriter,
        starts: &candidate.operands,
        condition: &candidate.regions[0],
        body: &candidate.regions[1],
    };
    let Some(search) = (0..candidate.operands.len()).find_map(|answer| looped.search(answer)) else {
        return Ok(None);
    };
    if !rewriter.is_secret(search.table) && !rewriter.is_secret(search.queries) {
        return Ok(None);
    }
    let builder = &mut rewriter.builder;
    let mut results = builder.emit(Op::While, &candidate.operands, candidate.regions.clone())?;
    let wanted = builder.type_of(results[search.answer]).clone();
    let table_shape = builder.shape(search.table);
    let (batch, length) = table_shape.split_at(table_shape.len() - 1);
    let batches = count(batch);
    let table = builder.reshape(search.table, &[batches, length[0]])?;
    let queries = builder.reshape(search.queries, &[batches, wanted.count() / batches.max(1)])?;
    let ends = builder.op(Op::Bisect(search.side), &[table, queries])?;
    let ends = builder.reshape(ends, &wanted.shape)?;
    results[search.answer] = builder.convert(ends, wanted.element)?;
    Ok(Some(results))
}

struct Loop<'a> {
    rewriter: &'a Rewriter,
    starts: &'a [Value],
    condition: &'a Region,
    body: &'a Region,
}

impl Loop<'_> {
    fn search(&self, answer: usize) -> Option<Search> {
        let rewriter = self.rewriter;
        let high = self.body.parameters[answer];
        let [goes_left, middle, kept_high] = rewriter.operands(self.body.results[answer], &Op::Select)?;
        let low = self.low_end(middle, high)?;
        let low_position = self.position(low)?;
        let next_low = rewriter.operands(self.body.results[low_position], &Op::Select)?;
        if kept_high != high || next_low != [goes_left, low, middle] {
            return None;
        }
        let (query, entry, side) = self.test(goes_left)?;
        let table = self.outside(self.table(entry, middle)?)?;

        let length = *rewriter.builder.shape(table).last()?;
        let starts_at = |position: usize, start: usize| rewriter.uniform(self.starts[position]) == Some(start as f64);
        let bits = usize::BITS - length.leading_zeros();
        // No table is long enough for the sum of two positions to wrap in 32 bits.
        let position_type = rewriter.builder.element(high);
        let has_room = position_type.is_integer() && position_type.bits() >= i32::BITS;
        let is_whole = starts_at(low_position, 0) && starts_at(answer, length) && self.trips() == Some(bits.into());
        (has_room && is_whole).then_some(Search {
            table,
            queries: self.outside(query)?,
            side,
            answer,
        })
    }

    fn position(&self, carried: Value) -> Option<usize> {
        self.body.parameters.iter().position(|&parameter| parameter == carried)
    }

    /// What a value of the body is outside it, if no trip changes it.
    fn outside(&self, value: Value) -> Option<Value> {
        match self.position(value) {
            Some(position) => (self.body.results[position] == value).then(|| self.starts[position]),
            None => self.body.captures().contains(&value).then_some(value),
        }
    }

    /// Of a loop that counts up from 0.
    fn trips(&self) -> Option<f64> {
        let [counter, limit] = self.rewriter.compared(self.condition.results[0], Direction::Less)?;
        let position = self
            .condition
            .parameters
            .iter()
            .position(|&parameter| parameter == counter)?;
        let stepped = self.rewriter.beside(self.body.results[position], Binary::Add, 1.0)?;
        let counts_up =
            stepped == self.body.parameters[position] && self.rewriter.uniform(self.starts[position])? == 0.0;
        self.rewriter.uniform(limit).filter(|_| counts_up)
    }

    /// `low`, if `middle` is (low + high) / 2 or low + (high − low) / 2.
    fn low_end(&self, middle: Value, high: Value) -> Option<Value> {
        let operands = |value, op| self.rewriter.operands::<2>(value, &Op::Binary(op));
        if let Some(sum) = self.halved(middle) {
            let [low, other] = operands(sum, Binary::Add)?;
            return (other == high).then_some(low);
        }
        let [low, half] = operands(middle, Binary::Add)?;
        (operands(self.halved(half)?, Binary::Subtract)? == [high, low]).then_some(low)
    }

    /// The x of x / 2. JAX may correct that if x is odd and not positive, which no position is.
    fn halved(&self, half: Value) -> Option<Value> {
        let rewriter = self.rewriter;
        let is = |value, constant| rewriter.uniform(value) == Some(constant);
        let by_two = |value, op| {
            let [x, two] = rewriter.operands(value, &Op::Binary(op))?;
            is(two, 2.0).then_some(x)
        };
        let Some([is_corrected, _, quotient]) = rewriter.operands(half, &Op::Select) else {
            return by_two(half, Binary::Divide);
        };
        let x = by_two(quotient, Binary::Divide)?;
        let [is_not_positive, is_odd] = rewriter.operands(is_corrected, &Op::Binary(Binary::And))?;
        let [sign, one] = rewriter.compared(is_not_positive, Direction::NotEqual)?;
        let [remainder, zero] = rewriter.compared(is_odd, Direction::NotEqual)?;
        let tests_x =
            rewriter.argument(sign, Unary::Sign) == Some(x) && by_two(remainder, Binary::Remainder) == Some(x);
        (tests_x && is(one, 1.0) && is(zero, 0.0)).then_some(x)
    }

    /// The query and the entry that a step compares, in the order of a sort.
    fn test(&self, goes_left: Value) -> Option<(Value, Value, Side)> {
        let definition = self.rewriter.definition(goes_left)?;
        let (&Op::Compare { direction, total_order }, &[query, entry]) = (&definition.op, &definition.operands[..])
        else {
            return None;
        };
        let side = match direction {
            Direction::LessOrEqual => Side::Left,
            Direction::Less => Side::Right,
            _ => return None,
        };
        let before_canonical = |value| self.rewriter.argument(value, Unary::Canonical);
        match self.rewriter.builder.element(query) {
            ElementType::Bool => None,
            ElementType::Float(_) if !total_order => None,
            ElementType::Float(_) => Some((before_canonical(query)?, before_canonical(entry)?, side)),
            _ => Some((query, entry, side)),
        }
    }

    /// The table, if `entry` is its last axis at `middle`. Its other axes are the queries' first.
    fn table(&self, entry: Value, middle: Value) -> Option<Value> {
        let rewriter = self.rewriter;
        let mut definition = rewriter.definition(entry)?;
        if matches!(definition.op, Op::Move(Movement::Reshape(_))) {
            definition = rewriter.definition(definition.operands[0])?;
        }
        let (Op::Gather { indexing, sizes }, &[table, indices]) = (&definition.op, &definition.operands[..]) else {
            return None;
        };
        let (index, places) = rewriter.before_broadcast(indices);
        let shape = rewriter.builder.shape(middle);
        let batch_axes = Vec::from_iter(0..sizes.len().checked_sub(1)?);
        let takes_middle = before_wrapping(rewriter, index).unwrap_or(index) == middle
            && places == rewriter.long_axes(middle)
            && indexing.places(&rewriter.builder.shape(indices)) == shape
            && indexing.component_axis == shape.len();
        let takes_one_entry = sizes.iter().all(|&size| size == 1)
            && indexing.indexed_axes == [batch_axes.len()]
            && indexing.operand_batch_axes == batch_axes
            && indexing.index_batch_axes == batch_axes;
        (takes_middle && takes_one_entry).then_some(table)
    }
}
