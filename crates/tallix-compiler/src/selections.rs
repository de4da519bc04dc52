//! Sorts of which only the first or the last k results are read, as in `top_k` and `argsort(x)[:k]`.
//!
//! A row is cut into blocks. The k best elements lie in the k blocks whose own best are the best, since k other
//! elements beat all that is in any other block. So only those blocks are gathered and sorted. With blocks of √(n/k),
//! that is one comparison for each element, and two sorts of √(n·k).

use std::collections::HashMap;
use std::ops::Range;

use tallix_ir::{
    Builder, Diagnostic, Direction, Fault, Indexing, Instruction, Op, Program, Region, SortKey, Unary, Value,
};
use tallix_tensor::shape::{count, inverse, other_axes, pick};
use tallix_tensor::{ElementType, Literal, Movement, Padding};

use crate::rewrite::{Candidate, Replacement, Rewriter, rewrite};

/// With shorter blocks, the two sorts cost about as much as the one that they replace.
const SHORTEST_BLOCK: usize = 8;
/// A smaller sort sends so little that the extra rounds would cost more.
const FEWEST_ELEMENTS: usize = 4096;

/// Tensors here are [row, element], or [row, block, element].
const ALONG: usize = 1;

#[derive(Clone, Copy, PartialEq)]
enum End {
    First,
    Last,
}

/// What is read of a sort's rows.
#[derive(Clone, Copy)]
struct Selection {
    end: End,
    kept: usize,
}

pub(crate) fn narrow(program: Program, secret: &[bool]) -> Result<Program, Diagnostic> {
    let selections = selections(&program);
    if selections.is_empty() {
        return Ok(program);
    }
    rewrite(&program, secret, &|rewriter, candidate| match candidate
        .old_results
        .first()
        .and_then(|first| selections.get(first))
    {
        Some(&selection) => select(rewriter, candidate, selection),
        None => Ok(None),
    })
}

/// By the first result of each sort that is worth narrowing.
fn selections(program: &Program) -> HashMap<Value, Selection> {
    let mut sorts = Vec::new();
    program.main.walk(&mut |instruction| {
        if let Op::Sort { axis, keys: Some(keys) } = &instruction.op
            && keys.len() == 1
            && program.type_of(instruction.results[0]).count() >= FEWEST_ELEMENTS
        {
            sorts.push((instruction, *axis));
        }
    });
    if sorts.is_empty() {
        return HashMap::new();
    }
    let readers = Readers::of(program);
    let selection = |(sort, axis): (&Instruction, usize)| {
        let length = program.type_of(sort.results[0]).shape[axis];
        let read = readers.range(&sort.results, axis, length, true)?;
        let ends = [(End::First, read.end), (End::Last, length - read.start)];
        let is_few = |&(_, kept): &(End, usize)| kept > 0 && kept * SHORTEST_BLOCK.pow(2) <= length;
        let (end, kept) = ends.into_iter().find(is_few)?;
        Some((sort.results[0], Selection { end, kept }))
    };
    sorts.into_iter().filter_map(selection).collect()
}

/// For each value, the instructions that read it. `None` stands for the end of a region.
struct Readers<'p>(HashMap<Value, Vec<Option<&'p Instruction>>>);

impl<'p> Readers<'p> {
    fn of(program: &'p Program) -> Self {
        let mut readers = HashMap::<_, Vec<_>>::new();
        let mut note = |values: &[Value], reader| {
            for &value in values {
                readers.entry(value).or_default().push(reader);
            }
        };
        note(&program.main.results, None);
        program.main.walk(&mut |instruction| {
            note(&instruction.operands, Some(instruction));
            for region in &instruction.regions {
                note(&region.results, None);
            }
        });
        Self(readers)
    }

    /// A range along `axis` that holds all that is read of the values, if anything is.
    fn range(&self, values: &[Value], axis: usize, length: usize, follows_reversal: bool) -> Option<Range<usize>> {
        let read_by = |reader: &Option<&Instruction>| match reader.map(|reader| (&reader.op, &reader.results)) {
            Some((Op::Move(Movement::Slice(spans)), _)) => Some(spans[axis].start..spans[axis].limit),
            Some((Op::Move(Movement::Reverse(axes)), results)) if follows_reversal && *axes == [axis] => {
                let reversed = self.range(results, axis, length, false)?;
                Some(length - reversed.end..length - reversed.start)
            }
            _ => Some(0..length),
        };
        let readers = values.iter().filter_map(|value| self.0.get(value)).flatten();
        readers
            .filter_map(read_by)
            .reduce(|one, other| one.start.min(other.start)..one.end.max(other.end))
    }
}

/// The results keep their shape, with zeros where nothing reads them.
fn select(rewriter: &mut Rewriter, candidate: &Candidate, selection: Selection) -> Replacement {
    let Op::Sort { axis, keys: Some(keys) } = candidate.op else {
        return Ok(None);
    };
    let key = keys[0];
    if !rewriter.is_secret(candidate.operands[key.operand]) {
        return Ok(None);
    }
    let builder = &mut rewriter.builder;
    let shape = builder.shape(candidate.operands[0]);
    let length = shape[*axis];
    let axis_last = [other_axes(shape.len(), &[*axis]), vec![*axis]].concat();
    let mut columns = Vec::new();
    for &operand in &candidate.operands {
        let transposed = builder.transpose(operand, &axis_last)?;
        columns.push(builder.reshape(transposed, &[count(&shape) / length, length])?);
    }

    let candidates = selection.candidates(builder, &columns, key)?;
    let sorted = sort(builder, &candidates, key)?;
    let dropped = (length - selection.kept) as i64;
    let (low, high) = match selection.end {
        End::First => (0, dropped),
        End::Last => (dropped, 0),
    };
    let padding = vec![Padding::default(), Padding { low, high, interior: 0 }];
    let mut results = Vec::new();
    for column in sorted {
        let kept = selection.cut(builder, column)?;
        let zero = builder.constant(Literal::splat(builder.element(kept), &[], 0.0))?;
        let padded = builder.movement(Movement::Pad(padding.clone()), &[kept, zero])?;
        let padded = builder.reshape(padded, &pick(&shape, &axis_last))?;
        results.push(builder.transpose(padded, &inverse(&axis_last))?);
    }
    Ok(Some(results))
}

impl Selection {
    fn cut(self, builder: &mut Builder, sorted: Value) -> Result<Value, Fault> {
        let start = match self.end {
            End::First => 0,
            End::Last => builder.shape(sorted)[ALONG] - self.kept,
        };
        builder.slice(sorted, ALONG, start, start + self.kept)
    }

    /// Of each column, the best blocks and what fills no whole block. They keep their order, which decides ties.
    fn candidates(self, builder: &mut Builder, columns: &[Value], key: SortKey) -> Result<Vec<Value>, Fault> {
        let [rows, length] = builder.shape(columns[0])[..] else {
            return Err("its columns are not matrices".into());
        };
        let block = (length / self.kept).isqrt();
        let blocks = length / block;
        let mut in_blocks = Vec::new();
        for &column in columns {
            let whole = builder.slice(column, ALONG, 0, blocks * block)?;
            in_blocks.push(builder.reshape(whole, &[rows, blocks, block])?);
        }

        let best = self.best_of_each_block(builder, in_blocks[key.operand], key)?;
        let numbers = builder.iota(&[rows, blocks], ALONG)?;
        let ranked = sort(builder, &[best, numbers], SortKey { operand: 0, ..key })?[1];
        let chosen = self.cut(builder, ranked)?;
        let ascending = SortKey {
            operand: 0,
            descending: false,
            is_total: false,
            is_destination: false,
        };
        let chosen = sort(builder, &[chosen], ascending)?[0];

        let whole_blocks = Op::Gather {
            indexing: Indexing {
                window_axes: vec![2],
                collapsed_axes: vec![ALONG],
                operand_batch_axes: vec![0],
                index_batch_axes: vec![0],
                indexed_axes: vec![ALONG],
                component_axis: 2,
            },
            sizes: vec![1, 1, block],
        };
        let mut candidates = Vec::new();
        for (&column, in_blocks) in columns.iter().zip(in_blocks) {
            let gathered = builder.op(whole_blocks.clone(), &[in_blocks, chosen])?;
            let gathered = builder.reshape(gathered, &[rows, self.kept * block])?;
            let rest = builder.slice(column, ALONG, blocks * block, length)?;
            candidates.push(builder.concatenate(&[gathered, rest], ALONG)?);
        }
        Ok(candidates)
    }

    /// A tree of comparisons, each of which keeps the better half of what is left.
    fn best_of_each_block(self, builder: &mut Builder, mut keys: Value, key: SortKey) -> Result<Value, Fault> {
        const WITHIN: usize = 2;
        if builder.element(keys).is_float() && !key.is_total {
            keys = builder.unary(Unary::Canonical, keys)?;
        }
        let wants_largest = key.descending == (self.end == End::First);
        while let width @ 2.. = builder.shape(keys)[WITHIN] {
            // If the width is odd, the middle is in both halves.
            let left = builder.slice(keys, WITHIN, 0, width.div_ceil(2))?;
            let right = builder.slice(keys, WITHIN, width / 2, width)?;
            let is_better = in_order(builder, left, right, wants_largest)?;
            keys = builder.select(is_better, left, right)?;
        }
        builder.reshape(keys, &builder.shape(keys)[..WITHIN])
    }
}

/// Whether x goes strictly before y, in the total order.
fn in_order(builder: &mut Builder, x: Value, y: Value, descending: bool) -> Result<Value, Fault> {
    let op = Op::Compare {
        direction: if descending {
            Direction::Greater
        } else {
            Direction::Less
        },
        total_order: builder.element(x).is_float(),
    };
    builder.op(op, &[x, y])
}

fn comparator(builder: &mut Builder, columns: &[Value], key: SortKey) -> Result<Region, Fault> {
    let pairs: Vec<ElementType> = columns
        .iter()
        .flat_map(|&column| [builder.element(column); 2])
        .collect();
    builder.scalar_region(&pairs, |builder, pairs| {
        let mut x = pairs[2 * key.operand];
        let mut y = pairs[2 * key.operand + 1];
        if builder.element(x).is_float() && !key.is_total {
            x = builder.unary(Unary::Canonical, x)?;
            y = builder.unary(Unary::Canonical, y)?;
        }
        Ok(vec![in_order(builder, x, y, key.descending)?])
    })
}

fn sort(builder: &mut Builder, columns: &[Value], key: SortKey) -> Result<Vec<Value>, Fault> {
    let comparator = comparator(builder, columns, key)?;
    let op = Op::Sort {
        axis: ALONG,
        keys: Some(vec![key]),
    };
    builder.emit(op, columns, vec![comparator])
}
