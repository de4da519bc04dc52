//! Convolution as a matrix product with a view of the input's windows. The patches are never copied.

use tallix_tensor::shape::inverse;
use tallix_tensor::{Literal, Movement, Padding, Slide};

use crate::verify::require;
use crate::{Builder, DotAxes, Fault, Value, Window};

pub(crate) struct Convolution {
    /// The batch axis, the feature axis, and then the spatial axes.
    pub input_axes: Vec<usize>,
    /// The output feature axis, the input feature axis, and then the spatial axes.
    pub kernel_axes: Vec<usize>,
    pub output_axes: Vec<usize>,
    pub window: Window,
    pub reversed: Vec<bool>,
    pub feature_groups: usize,
    pub batch_groups: usize,
}

pub(crate) fn convolution(
    builder: &mut Builder,
    how: &Convolution,
    input: Value,
    kernel: Value,
) -> Result<Value, Fault> {
    let spatial = how.reversed.len();
    // Features go last, where the product sums along neighbouring elements.
    let input = builder.transpose(
        input,
        &[&how.input_axes[..1], &how.input_axes[2..], &how.input_axes[1..2]].concat(),
    )?;
    let zero = builder.constant(Literal::splat(builder.element(input), &[], 0.0))?;
    let padding = [&[Padding::default()], &how.window.padding[..], &[Padding::default()]].concat();
    let input = builder.movement(Movement::Pad(padding), &[input, zero])?;
    let kernel = builder.transpose(kernel, &how.kernel_axes)?;
    let kernel = builder.movement(
        Movement::Reverse(
            (0..spatial)
                .filter(|&axis| how.reversed[axis])
                .map(|axis| axis + 2)
                .collect(),
        ),
        &[kernel],
    )?;

    let (input_shape, kernel_shape) = (builder.shape(input), builder.shape(kernel));
    let (batch, features, outputs) = (input_shape[0], input_shape[spatial + 1], kernel_shape[0]);
    let groups = how.feature_groups.max(how.batch_groups);
    require(
        how.feature_groups.min(how.batch_groups) == 1,
        "one of its group counts must be 1, and neither may be 0",
    )?;
    let divides = batch % how.batch_groups == 0
        && outputs % groups == 0
        && kernel_shape[1].checked_mul(how.feature_groups) == Some(features);
    require(divides, "its features or its batch do not divide into its groups")?;

    // The axes: batch group, batch, spatial axes, feature group, feature.
    let (batch, lengths) = (batch / how.batch_groups, &input_shape[1..=spatial]);
    let input = builder.reshape(
        input,
        &[
            &[how.batch_groups, batch],
            lengths,
            &[how.feature_groups, kernel_shape[1]],
        ]
        .concat(),
    )?;
    let windows = builder.movement(
        Movement::Windows([&[Slide::NONE; 2], &how.window.slides[..], &[Slide::NONE; 2]].concat()),
        &[input],
    )?;
    let kernel = builder.reshape(kernel, &[&[groups, outputs / groups], &kernel_shape[1..]].concat())?;
    let axes = DotAxes {
        batch: [vec![if how.batch_groups > 1 { 0 } else { spatial + 2 }], vec![0]],
        summed: [
            (spatial + 6..2 * spatial + 6).chain([spatial + 3]).collect(),
            (3..spatial + 3).chain([2]).collect(),
        ],
    };
    let product = builder.dot(windows, kernel, axes)?;

    let places = builder.shape(windows)[2..spatial + 2].to_vec();
    let product = builder.reshape(product, &[&[groups, batch], &places[..], &[outputs / groups]].concat())?;
    let product = builder.transpose(
        product,
        &[1, 0, spatial + 2]
            .into_iter()
            .chain(2..spatial + 2)
            .collect::<Vec<_>>(),
    )?;
    let product = builder.reshape(product, &[&[batch, outputs], &places[..]].concat())?;
    builder.transpose(product, &inverse(&how.output_axes))
}
