//! Dot products, cumulative ops and pooling.

use tallix_ir::{Binary, DotAxes, Op, Value, Window};

use tallix_tensor::{Cells, Literal, Movement, Padding, Slide, Tensor};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// A sum of products is a dot product, which is opened and truncated once.
pub(super) fn sum_of_products(rewriter: &mut Rewriter, candidate: &Candidate, axes: &[usize]) -> Replacement {
    let &[products, start] = &candidate.operands[..] else {
        return Ok(None);
    };
    let Some([x, y]) = rewriter.operands(products, &Op::Binary(Binary::Multiply)) else {
        return Ok(None);
    };
    let is_sum = candidate.regions[0].as_reorderable() == Some(Binary::Add) && rewriter.uniform(start) == Some(0.0);
    let are_secret_numbers = rewriter.is_secret(x) && rewriter.is_secret(y) && rewriter.builder.element(x).bits() > 1;
    if !(is_sum && are_secret_numbers && rewriter.has_one_use(products)) {
        return Ok(None);
    }
    let axes = DotAxes::elementwise(rewriter.builder.shape(x).len(), axes);
    replaced_by(rewriter.builder.dot(x, y, axes)?)
}

/// The one axis along which a window is as long as the tensor, and has all but one of its elements in the padding at
/// one end.
fn cumulative_axis(window: &Window, shape: &[usize]) -> Option<usize> {
    let is_active = |&axis: &usize| window.slides[axis] != Slide::NONE || window.padding[axis] != Padding::default();
    let [axis] = Vec::from_iter((0..shape.len()).filter(is_active))[..] else {
        return None;
    };
    let whole_axis = Slide {
        size: shape[axis],
        ..Slide::NONE
    };
    let Padding { low, high, interior } = window.padding[axis];
    let reach = shape[axis] as i64 - 1;
    let is_padded_at_one_end = interior == 0 && [(reach, 0), (0, reach)].contains(&(low, high));
    (window.slides[axis] == whole_axis && is_padded_at_one_end).then_some(axis)
}

/// A window as long as its axis, padded on one side, is a scan: linear work and not quadratic.
pub(super) fn scan(rewriter: &mut Rewriter, candidate: &Candidate, window: &Window) -> Replacement {
    let &[input, start] = &candidate.operands[..] else {
        return Ok(None);
    };
    let Some(axis) = cumulative_axis(window, &rewriter.builder.shape(input)) else {
        return Ok(None);
    };
    let reorderable = candidate.regions[0].as_reorderable();
    let is_neutral = match (reorderable, rewriter.literal(start)) {
        (Some(op), Some(start)) => start.uniform_cell() == op.neutral(start.element),
        // The specification wants an identity there. This is the one of cumlogsumexp.
        (None, Some(start)) => start.uniform() == Some(f64::NEG_INFINITY),
        (_, None) => false,
    };
    // Going backward swaps the region's operands.
    let is_backward = window.padding[axis].high != 0;
    if !is_neutral || (is_backward && reorderable.is_none()) {
        return Ok(None);
    }
    let reverse = Movement::Reverse(if is_backward { vec![axis] } else { Vec::new() });
    let builder = &mut rewriter.builder;
    let input = builder.movement(reverse.clone(), &[input])?;
    let scanned = builder.emit(Op::Scan { axis }, &[input], candidate.regions.clone())?;
    replaced_by(builder.movement(reverse, &scanned)?)
}

/// The x and the cell of c, if `value` is max(x, c) for a constant c.
fn as_ramp(rewriter: &Rewriter, value: Value) -> Option<(Value, u64)> {
    let [a, b] = rewriter.operands(value, &Op::Binary(Binary::Maximum))?;
    let with_floor = |x, floor| Some((x, rewriter.literal(floor)?.uniform_cell()?));
    with_floor(a, b).or_else(|| with_floor(b, a))
}

/// A maximum with a constant commutes with max-pooling, after which it has fewer elements.
pub(super) fn ramp_after_pooling(rewriter: &mut Rewriter, candidate: &Candidate, window: &Window) -> Replacement {
    let &[input, start] = &candidate.operands[..] else {
        return Ok(None);
    };
    let Some((x, floor)) = as_ramp(rewriter, input) else {
        return Ok(None);
    };
    let is_pooling = candidate.regions[0].as_reorderable() == Some(Binary::Maximum);
    // A window of nothing but padding would be raised too.
    let meets_input = window.always_meets_input();
    if !(is_pooling && meets_input && rewriter.has_one_use(input) && rewriter.is_secret(x)) {
        return Ok(None);
    }
    let builder = &mut rewriter.builder;
    let pooled = builder.emit(candidate.op.clone(), &[x, start], candidate.regions.clone())?[0];
    let floor = Tensor::splat(&builder.shape(pooled), floor);
    let floor = builder.constant(Literal::from_cells(builder.element(x), floor))?;
    replaced_by(builder.binary(Binary::Maximum, pooled, floor)?)
}

/// A scatter that subtracts its updates adds their negatives. That is associative, so it can sort its indices.
pub(super) fn scattered_differences(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let region = &candidate.regions[0];
    let (&[operand, indices, updates], [step]) = (&candidate.operands[..], &region.body[..]) else {
        return Ok(None);
    };
    if step.op != Op::Binary(Binary::Subtract) || step.operands != region.parameters || step.results != region.results {
        return Ok(None);
    }
    let builder = &mut rewriter.builder;
    let negatives = builder.unary(tallix_ir::Unary::Negate, updates)?;
    let add = builder.binary_region(Binary::Add, builder.element(operand))?;
    builder
        .emit(candidate.op.clone(), &[operand, indices, negatives], vec![add])
        .map(Some)
}
