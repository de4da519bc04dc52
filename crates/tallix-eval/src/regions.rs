//! Ops that call a region on single elements, in the plainest order.

use tallix_ir::{Indexing, Region, Window};
use tallix_tensor::shape::{self, other_axes, pick};
use tallix_tensor::{Cells, ElementType, Literal, Movement, Tensor};

use crate::indexing::{self, axis_last, window_positions};
use crate::{Reference, scalar};

/// Several tensors of one shape, read an element of each at a time.
struct Columns {
    elements: Vec<ElementType>,
    cells: Vec<Vec<u64>>,
}

impl Columns {
    /// Reads the tensors with their axes in this order.
    fn new(tensors: &[Literal], order: &[usize]) -> Self {
        Self {
            elements: tensors.iter().map(|x| x.element).collect(),
            cells: tensors.iter().map(|x| x.cells().transpose(order).to_vec()).collect(),
        }
    }

    fn flat(tensors: &[Literal]) -> Self {
        Self::new(tensors, &other_axes(tensors[0].shape().len(), &[]))
    }

    /// Scalars, repeated to fill a shape.
    fn filled(scalars: &[Literal], shape: &[usize]) -> Self {
        let fill = |scalar: &Literal| Literal::from_cells(scalar.element, scalar.cells().stretch(shape));
        Self::flat(&Vec::from_iter(scalars.iter().map(fill)))
    }

    fn row(&self, at: usize) -> Vec<Literal> {
        let scalar = |(&element, cells): (_, &Vec<u64>)| Literal::new(element, &[], vec![cells[at]]);
        self.elements.iter().zip(&self.cells).map(scalar).collect()
    }

    /// Undoes [`Self::new`] for tensors of this shape.
    fn finish(self, shape: &[usize], order: &[usize]) -> Vec<Literal> {
        let restore = |(element, cells)| {
            let ordered = Tensor::new(&pick(shape, order), cells);
            Literal::from_cells(element, ordered.transpose(&shape::inverse(order)))
        };
        self.elements.into_iter().zip(self.cells).map(restore).collect()
    }

    fn finish_flat(self, shape: &[usize]) -> Vec<Literal> {
        self.finish(shape, &other_axes(shape.len(), &[]))
    }
}

/// The elements in one window.
fn window_size(window: &Window) -> usize {
    window.slides.iter().map(|slide| slide.size).product()
}

impl Reference {
    /// Replaces row `at` of `totals` by its combination with row `from` of `inputs`.
    fn combine(&mut self, region: &Region, totals: &mut Columns, at: usize, inputs: &Columns, from: usize) {
        if let Some(op) = region.as_reorderable() {
            let total = &mut totals.cells[0][at];
            *total = scalar::binary(op, totals.elements[0], *total, inputs.cells[0][from]);
            return;
        }
        let results = self.region(region, [totals.row(at), inputs.row(from)].concat());
        for (cells, result) in totals.cells.iter_mut().zip(results) {
            cells[at] = result.cells().elements()[0];
        }
    }

    /// Runs a comparator on two rows.
    fn holds(&mut self, region: &Region, inputs: &Columns, left: usize, right: usize) -> bool {
        let pairs = std::iter::zip(inputs.row(left), inputs.row(right));
        let arguments = pairs.flat_map(<[_; 2]>::from).collect();
        self.region(region, arguments)[0].integers()[0] != 0
    }

    pub(crate) fn map(&mut self, region: &Region, operands: &[Literal]) -> Literal {
        let inputs = Columns::flat(operands);
        let count = operands[0].cells().count();
        let mut element = None;
        let mut cells = Vec::with_capacity(count);
        for at in 0..count {
            let result = self.region(region, inputs.row(at)).swap_remove(0);
            cells.push(result.cells().elements()[0]);
            element = Some(result.element);
        }
        // With no elements, a run on zeros shows the result's type.
        let zeros = operands.iter().map(|x| Literal::splat(x.element, &[], 0.0));
        let element = element.unwrap_or_else(|| self.region(region, zeros.collect())[0].element);
        Literal::new(element, operands[0].shape(), cells)
    }

    pub(crate) fn reduce(&mut self, region: &Region, operands: &[Literal], axes: &[usize]) -> Vec<Literal> {
        let (inputs, starts) = operands.split_at(operands.len() / 2);
        let element = inputs[0].element;
        if element.is_float() && element != ElementType::F64 && region.as_reorderable().is_some() {
            // The order of a sum is open, so it is rounded once.
            let wide: Vec<_> = operands.iter().map(|x| x.convert(ElementType::F64)).collect();
            return vec![self.reduce(region, &wide, axes)[0].convert(element)];
        }
        let kept = other_axes(inputs[0].shape().len(), axes);
        let shape = pick(inputs[0].shape(), &kept);
        let terms = shape::count(&pick(inputs[0].shape(), axes));
        let mut totals = Columns::filled(starts, &shape);
        let inputs = Columns::new(inputs, &[&kept, axes].concat());
        for from in 0..inputs.cells[0].len() {
            self.combine(region, &mut totals, from / terms, &inputs, from);
        }
        totals.finish_flat(&shape)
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
            let within_a_window = Vec::from_iter(rank..2 * rank);
            return self.reduce(region, &[windows, starts[0].clone()], &within_a_window);
        }
        let places = windows_of(&inputs[0], 0).shape()[..rank].to_vec();
        let mut totals = Columns::filled(starts, &places);
        let elements = Columns::flat(inputs);
        let positions = window_positions(window, inputs[0].shape());
        for (place, members) in positions.chunks(window_size(window)).enumerate() {
            for &member in members.iter().flatten() {
                self.combine(region, &mut totals, place, &elements, member);
            }
        }
        totals.finish_flat(&places)
    }

    pub(crate) fn scan(&mut self, region: &Region, operands: &[Literal], axis: usize) -> Vec<Literal> {
        let shape = operands[0].shape();
        let order = axis_last(shape.len(), axis);
        let inputs = Columns::new(operands, &order);
        let mut totals = Columns::new(operands, &order);
        for at in (0..shape::count(shape)).filter(|at| at % shape[axis] > 0) {
            totals.cells.iter_mut().for_each(|cells| cells[at] = cells[at - 1]);
            self.combine(region, &mut totals, at, &inputs, at);
        }
        totals.finish(shape, &order)
    }

    /// The operands are the tensor, one value for each window, and the initial value.
    pub(crate) fn select_and_scatter(&mut self, regions: &[Region], operands: &[Literal], window: &Window) -> Literal {
        let select = &regions[0];
        let scatter = &regions[1];
        let shape = operands[0].shape();
        let inputs = Columns::flat(&operands[..1]);
        let source = Columns::flat(&operands[1..2]);
        let mut totals = Columns::filled(&operands[2..], shape);
        for (place, members) in window_positions(window, shape).chunks(window_size(window)).enumerate() {
            let winner = |kept, next| {
                if self.holds(select, &inputs, kept, next) {
                    kept
                } else {
                    next
                }
            };
            if let Some(chosen) = members.iter().flatten().copied().reduce(winner) {
                self.combine(scatter, &mut totals, chosen, &source, place);
            }
        }
        totals.finish_flat(shape).swap_remove(0)
    }

    /// The operands are the tensors, the indices, and the updates for each tensor.
    pub(crate) fn scatter(&mut self, region: &Region, operands: &[Literal], indexing: &Indexing) -> Vec<Literal> {
        let (inputs, rest) = operands.split_at(operands.len() / 2);
        let shape = inputs[0].shape();
        let mut totals = Columns::flat(inputs);
        let updates = Columns::flat(&rest[1..]);
        for (from, at) in indexing::scatter(indexing, shape, rest[1].shape(), &rest[0]) {
            self.combine(region, &mut totals, at, &updates, from);
        }
        totals.finish_flat(shape)
    }

    pub(crate) fn sort(&mut self, region: &Region, operands: &[Literal], axis: usize) -> Vec<Literal> {
        let shape = operands[0].shape();
        let order = axis_last(shape.len(), axis);
        let mut inputs = Columns::new(operands, &order);
        let positions = Vec::from_iter(0..shape::count(shape));
        let mut sorted = Vec::new();
        for row in positions.chunks(shape[axis].max(1)) {
            sorted.extend(self.merge_sort(region, &inputs, row));
        }
        for cells in &mut inputs.cells {
            *cells = pick(cells, &sorted);
        }
        inputs.finish(shape, &order)
    }

    /// The standard library's sort may panic on a comparator that is not an order.
    fn merge_sort(&mut self, region: &Region, inputs: &Columns, row: &[usize]) -> Vec<usize> {
        if row.len() < 2 {
            return row.to_vec();
        }
        let (left, right) = row.split_at(row.len() / 2);
        let left = self.merge_sort(region, inputs, left);
        let mut right = self.merge_sort(region, inputs, right).into_iter().peekable();
        let mut merged = Vec::new();
        for next in left {
            while let Some(earlier) = right.next_if(|&other| self.holds(region, inputs, other, next)) {
                merged.push(earlier);
            }
            merged.push(next);
        }
        merged.extend(right);
        merged
    }
}
