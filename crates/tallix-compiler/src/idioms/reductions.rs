//! Dot products, cumulative ops and pooling.

use tallix_ir::{Binary, DotAxes, Op, Window};
use tallix_tensor::shape::other_axes;
use tallix_tensor::{Cells, Literal, Movement, Padding, Slide, Tensor};

use crate::rewrite::{Candidate, Replacement, Rewriter};

/// A sum of products is a dot product, which is opened and truncated once.
pub(super) fn sum_of_products(rewriter: &mut Rewriter, candidate: &Candidate, axes: &[usize]) -> Replacement {
    let (products, start) = (candidate.operands[0], candidate.operands[1]);
    let is_sum = candidate.regions[0].as_reorderable() == Some(Binary::Add) && rewriter.uniform(start) == Some(0.0);
    match rewriter.operands(products, &Op::Binary(Binary::Multiply)) {
        Some([x, y])
            if is_sum
                && rewriter.has_one_use(products)
                && rewriter.is_secret(x)
                && rewriter.is_secret(y)
                && rewriter.builder.element(x).bits() > 1 =>
        {
            let batch = other_axes(rewriter.builder.shape(x).len(), axes);
            Ok(Some(vec![rewriter.builder.dot(
                x,
                y,
                DotAxes {
                    batch: [batch.clone(), batch],
                    summed: [axes.to_vec(), axes.to_vec()],
                },
            )?]))
        }
        _ => Ok(None),
    }
}

/// A window as long as its axis, padded on one side, is a scan: linear work and not quadratic.
pub(super) fn scan(rewriter: &mut Rewriter, candidate: &Candidate, window: &Window) -> Replacement {
    let &[input, start] = &candidate.operands[..] else {
        return Ok(None);
    };
    let shape = rewriter.builder.shape(input);
    let mut active = (0..shape.len())
        .filter(|&axis| window.slides[axis] != Slide::NONE || window.padding[axis] != Padding::default());
    let (Some(axis), None) = (active.next(), active.next()) else {
        return Ok(None);
    };
    let (Padding { low, high, interior }, reach) = (window.padding[axis], shape[axis] as i64 - 1);
    let is_cumulative = window.slides[axis]
        == Slide {
            size: shape[axis],
            ..Slide::NONE
        }
        && interior == 0
        && [(reach, 0), (0, reach)].contains(&(low, high));
    let region = &candidate.regions[0];
    let is_neutral = match region.as_reorderable() {
        Some(op) => rewriter
            .literal(start)
            .is_some_and(|start| start.uniform_cell() == op.neutral(start.element)),
        // The specification wants an identity there. This is the one of cumlogsumexp.
        None => rewriter.uniform(start) == Some(f64::NEG_INFINITY),
    };
    if !(is_cumulative && is_neutral && (high == 0 || region.as_reorderable().is_some())) {
        return Ok(None);
    }
    let (builder, reverse) = (
        &mut rewriter.builder,
        Movement::Reverse(if high > 0 { vec![axis] } else { Vec::new() }),
    );
    let input = builder.movement(reverse.clone(), &[input])?;
    let scanned = builder.emit(Op::Scan { axis }, &[input], candidate.regions.clone())?;
    Ok(Some(vec![builder.movement(reverse, &scanned)?]))
}

/// A maximum with a constant commutes with max-pooling, after which it has fewer elements.
pub(super) fn ramp_after_pooling(rewriter: &mut Rewriter, candidate: &Candidate, window: &Window) -> Replacement {
    let &[input, start] = &candidate.operands[..] else {
        return Ok(None);
    };
    let Some([x, y]) = rewriter.operands(input, &Op::Binary(Binary::Maximum)) else {
        return Ok(None);
    };
    let Some((x, floor)) = [(x, y), (y, x)]
        .into_iter()
        .find_map(|(x, floor)| Some((x, rewriter.literal(floor)?.uniform_cell()?)))
    else {
        return Ok(None);
    };
    // A window of nothing but padding would be raised too.
    let meets_input = |(padding, slide): (&Padding, &Slide)| {
        *padding == Padding::default()
            || (padding.interior == 0
                && slide.dilation == 1
                && padding.low.min(padding.high) >= 0
                && padding.low.max(padding.high) < slide.size as i64)
    };
    let is_pooling = candidate.regions[0].as_reorderable() == Some(Binary::Maximum)
        && window.padding.iter().zip(&window.slides).all(meets_input);
    if !(is_pooling && rewriter.has_one_use(input) && rewriter.is_secret(x)) {
        return Ok(None);
    }
    let builder = &mut rewriter.builder;
    let pooled = builder.emit(candidate.op.clone(), &[x, start], candidate.regions.clone())?[0];
    let floor = builder.constant(Literal::from_cells(
        builder.element(x),
        Tensor::splat(&builder.shape(pooled), floor),
    ))?;
    Ok(Some(vec![builder.binary(Binary::Maximum, pooled, floor)?]))
}
