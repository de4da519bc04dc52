//! Ops that call a region on single elements, in the plainest order.

use tallix_ir::{Indexing, Region, Window};
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{Cells, ElementType, Literal, Movement, Tensor};

use crate::indexing::{self, axis_last, window_positions};
use crate::{Evaluator, scalar};

/// Several tensors of one shape, read an element of each at a time.
struct Columns {
    elements: Vec<ElementType>,
    cells: Vec<Vec<u64>>,
}

impl Columns {
    fn new(tensors: &[Literal], permutation: &[usize]) -> Self {
        let cells = tensors
            .iter()
            .map(|x| x.cells().transpose(permutation).to_vec())
            .collect();
        Self {
            elements: tensors.iter().map(|x| x.element).collect(),
            cells,
        }
    }

    fn flat(tensors: &[Literal]) -> Self {
        Self::new(tensors, &other_axes(tensors[0].shape().len(), &[]))
    }

    fn row(&self, at: usize) -> Vec<Literal> {
        self.elements
            .iter()
            .zip(&self.cells)
            .map(|(&element, cells)| Literal::new(element, &[], vec![cells[at]]))
            .collect()
    }

    /// Undoes [`Self::new`] for tensors of this shape.
    fn finish(self, shape: &[usize], permutation: &[usize]) -> Vec<Literal> {
        let restore = |cells| Tensor::new(&pick(shape, permutation), cells).transpose(&shape::inverse(permutation));
        self.elements
            .into_iter()
            .zip(self.cells)
            .map(|(element, cells)| Literal::from_cells(element, restore(cells)))
            .collect()
    }
}

impl Evaluator {
    /// Replaces row `at` of `totals` by its combination with row `from` of `inputs`.
    fn combine(&mut self, region: &Region, totals: &mut Columns, at: usize, inputs: &Columns, from: usize) {
        if let Some(op) = region.as_reorderable() {
            totals.cells[0][at] = scalar::binary(op, totals.elements[0], totals.cells[0][at], inputs.cells[0][from]);
        } else {
            let results = self.region(region, [totals.row(at), inputs.row(from)].concat());
            totals
                .cells
                .iter_mut()
                .zip(results)
                .for_each(|(cells, result)| cells[at] = result.cells().elements()[0]);
        }
    }

    fn holds(&mut self, region: &Region, inputs: &Columns, left: usize, right: usize) -> bool {
        let pairs = inputs
            .row(left)
            .into_iter()
            .zip(inputs.row(right))
            .flat_map(<[_; 2]>::from);
        self.region(region, pairs.collect())[0].integers()[0] != 0
    }

    pub(crate) fn map(&mut self, region: &Region, operands: &[Literal]) -> Literal {
        let (inputs, count) = (Columns::flat(operands), operands[0].cells().count());
        let mut element = None;
        let mut cells = Vec::with_capacity(count);
        for at in 0..count {
            let result = self.region(region, inputs.row(at)).swap_remove(0);
            cells.push(result.cells().elements()[0]);
            element = Some(result.element);
        }
        let element = element.unwrap_or_else(|| {
            self.region(
                region,
                operands.iter().map(|x| Literal::splat(x.element, &[], 0.0)).collect(),
            )[0]
            .element
        });
        Literal::new(element, operands[0].shape(), cells)
    }

    pub(crate) fn reduce(&mut self, region: &Region, operands: &[Literal], axes: &[usize]) -> Vec<Literal> {
        let (inputs, starts) = operands.split_at(operands.len() / 2);
        let element = inputs[0].element;
        if element.is_float() && element != ElementType::F64 && region.as_reorderable().is_some() {
            // The order of a sum is open, so it is rounded once.
            let wide: Vec<_> = operands
                .iter()
                .map(|operand| operand.convert(ElementType::F64))
                .collect();
            return vec![self.reduce(region, &wide, axes)[0].convert(element)];
        }
        let kept = other_axes(inputs[0].shape().len(), axes);
        let (shape, terms) = (
            pick(inputs[0].shape(), &kept),
            shape::count(&pick(inputs[0].shape(), axes)),
        );
        let starts: Vec<_> = starts
            .iter()
            .map(|start| Literal::from_cells(start.element, start.cells().stretch(&shape)))
            .collect();
        let (mut totals, inputs) = (Columns::flat(&starts), Columns::new(inputs, &[&kept, axes].concat()));
        (0..inputs.cells[0].len()).for_each(|from| self.combine(region, &mut totals, from / terms, &inputs, from));
        totals.finish(&shape, &other_axes(shape.len(), &[]))
    }

    pub(crate) fn reduce_window(&mut self, region: &Region, operands: &[Literal], window: &Window) -> Vec<Literal> {
        let (inputs, starts) = operands.split_at(operands.len() / 2);
        let rank = window.slides.len();
        let windows_of = |input: &Literal, fill: u64| {
            let fill = Literal::new(input.element, &[], vec![fill]);
            let padded = Literal::rearrange(&Movement::Pad(window.padding.clone()), vec![input.clone(), fill]);
            Literal::rearrange(&Movement::Windows(window.slides.clone()), vec![padded])
        };
        if let Some(neutral) = region.as_reorderable().and_then(|op| op.neutral(inputs[0].element)) {
            let windows = windows_of(&inputs[0], neutral);
            return self.reduce(
                region,
                &[windows, starts[0].clone()],
                &(rank..2 * rank).collect::<Vec<_>>(),
            );
        }
        let places = windows_of(&inputs[0], 0).shape()[..rank].to_vec();
        let stretch = |start: &Literal| Literal::from_cells(start.element, start.cells().stretch(&places));
        let mut totals = Columns::flat(&starts.iter().map(stretch).collect::<Vec<_>>());
        let elements = Columns::flat(inputs);
        let size = window.slides.iter().map(|slide| slide.size).product();
        for (place, members) in window_positions(window, inputs[0].shape()).chunks(size).enumerate() {
            members
                .iter()
                .flatten()
                .for_each(|&member| self.combine(region, &mut totals, place, &elements, member));
        }
        totals.finish(&places, &other_axes(rank, &[]))
    }

    pub(crate) fn scan(&mut self, region: &Region, operands: &[Literal], axis: usize) -> Vec<Literal> {
        let (shape, order) = (operands[0].shape(), axis_last(operands[0].shape().len(), axis));
        let (inputs, mut totals) = (Columns::new(operands, &order), Columns::new(operands, &order));
        for at in (0..shape::count(shape)).filter(|at| at % shape[axis] > 0) {
            totals.cells.iter_mut().for_each(|cells| cells[at] = cells[at - 1]);
            self.combine(region, &mut totals, at, &inputs, at);
        }
        totals.finish(shape, &order)
    }

    pub(crate) fn select_and_scatter(&mut self, regions: &[Region], operands: &[Literal], window: &Window) -> Literal {
        let (shape, size) = (
            operands[0].shape(),
            window.slides.iter().map(|slide| slide.size).product(),
        );
        let (inputs, source) = (Columns::flat(&operands[..1]), Columns::flat(&operands[1..2]));
        let mut totals = Columns::flat(&[Literal::from_cells(
            operands[2].element,
            operands[2].cells().stretch(shape),
        )]);
        for (place, members) in window_positions(window, shape).chunks(size).enumerate() {
            let members = members.iter().flatten().copied();
            if let Some(chosen) = members.reduce(|kept, next| {
                if self.holds(&regions[0], &inputs, kept, next) {
                    kept
                } else {
                    next
                }
            }) {
                self.combine(&regions[1], &mut totals, chosen, &source, place);
            }
        }
        totals.finish(shape, &other_axes(shape.len(), &[])).swap_remove(0)
    }

    pub(crate) fn scatter(&mut self, region: &Region, operands: &[Literal], indexing: &Indexing) -> Vec<Literal> {
        let (inputs, rest) = operands.split_at(operands.len() / 2);
        let (shape, mut totals, updates) = (inputs[0].shape(), Columns::flat(inputs), Columns::flat(&rest[1..]));
        for (from, at) in indexing::scatter(indexing, shape, rest[1].shape(), &rest[0]) {
            self.combine(region, &mut totals, at, &updates, from);
        }
        totals.finish(shape, &other_axes(shape.len(), &[]))
    }

    pub(crate) fn sort(&mut self, region: &Region, operands: &[Literal], axis: usize) -> Vec<Literal> {
        let (shape, order) = (operands[0].shape(), axis_last(operands[0].shape().len(), axis));
        let (mut inputs, positions) = (
            Columns::new(operands, &order),
            (0..shape::count(shape)).collect::<Vec<_>>(),
        );
        let sorted: Vec<_> = positions
            .chunks(shape[axis].max(1))
            .flat_map(|row| self.merge_sort(region, &inputs, row))
            .collect();
        inputs.cells.iter_mut().for_each(|cells| *cells = pick(cells, &sorted));
        inputs.finish(shape, &order)
    }

    /// The standard library's sort may panic on a comparator that is not an order.
    fn merge_sort(&mut self, region: &Region, inputs: &Columns, row: &[usize]) -> Vec<usize> {
        if row.len() < 2 {
            return row.to_vec();
        }
        let (left, right) = row.split_at(row.len() / 2);
        let (left, right) = (
            self.merge_sort(region, inputs, left),
            self.merge_sort(region, inputs, right),
        );
        let (mut merged, mut right) = (Vec::new(), right.into_iter().peekable());
        for next in left {
            merged.extend(std::iter::from_fn(|| {
                right.next_if(|&other| self.holds(region, inputs, other, next))
            }));
            merged.push(next);
        }
        merged.extend(right);
        merged
    }
}
