//! Variances, lengths and normalisations, which are rounded only at their ends.

use tallix_ir::{Affine, DotAxes};
use tallix_tensor::{Cells, ElementType, Literal};

use crate::dot::dot;

/// In `f64`.
pub(crate) fn moment(operands: &[Literal], axes: &DotAxes, affine: Affine, is_rooted: bool) -> Literal {
    let [x, y] = [&operands[0], &operands[operands.len() - 1]].map(|x| x.convert(ElementType::F64));
    let sums = dot(axes, &x, &y);
    let finish = |sum: f64| {
        let moment = affine.factor() * sum + affine.addend();
        if is_rooted { moment.sqrt() } else { moment }
    };
    Literal::from_floats(ElementType::F64, sums.shape(), sums.floats().into_iter().map(finish))
}

pub(crate) fn normalise(operands: &[Literal], axes: &[usize], affine: Affine) -> Literal {
    let y = &operands[operands.len() - 1];
    let sizes = moment(
        &operands[..1],
        &DotAxes::elementwise(y.shape().len(), axes),
        affine,
        true,
    );
    let spread = sizes
        .cells()
        .reshape(&tallix_tensor::shape::collapsed(y.shape(), axes))
        .stretch(y.shape());
    let sizes = Literal::from_cells(ElementType::F64, spread).floats();
    let quotients = y.floats().into_iter().zip(sizes).map(|(y, size)| y / size);
    Literal::from_floats(y.element, y.shape(), quotients)
}
