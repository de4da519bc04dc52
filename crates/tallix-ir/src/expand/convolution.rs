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

/// The input with the axes batch, spatial axes, feature. With features last, the product sums neighbouring elements.
fn padded_input(builder: &mut Builder, how: &Convolution, input: Value) -> Result<Value, Fault> {
    let axes = &how.input_axes;
    let input = builder.transpose(input, &[&axes[..1], &axes[2..], &axes[1..2]].concat())?;
    let zero = builder.constant(Literal::splat(builder.element(input), &[], 0.0))?;
    let padding = [&[Padding::default()], &how.window.padding[..], &[Padding::default()]].concat();
    builder.movement(Movement::Pad(padding), &[input, zero])
}

/// The kernel with the axes output feature, input feature, spatial axes.
fn ordered_kernel(builder: &mut Builder, how: &Convolution, kernel: Value) -> Result<Value, Fault> {
    let kernel = builder.transpose(kernel, &how.kernel_axes)?;
    let reversed = (0..how.reversed.len()).filter(|&axis| how.reversed[axis]);
    builder.movement(Movement::Reverse(reversed.map(|axis| axis + 2).collect()), &[kernel])
}

pub(crate) fn convolution(
    builder: &mut Builder,
    how: &Convolution,
    input: Value,
    kernel: Value,
) -> Result<Value, Fault> {
    let Convolution {
        feature_groups,
        batch_groups,
        ..
    } = *how;
    let input = padded_input(builder, how, input)?;
    let kernel = ordered_kernel(builder, how, kernel)?;

    let spatial = how.reversed.len();
    let input_shape = builder.shape(input);
    let kernel_shape = builder.shape(kernel);
    let outputs = kernel_shape[0];
    let features_per_group = kernel_shape[1];
    let groups = feature_groups.max(batch_groups);
    require(
        feature_groups.min(batch_groups) == 1,
        "one of its group counts must be 1, and neither may be 0",
    )?;
    let divides = input_shape[0].is_multiple_of(batch_groups)
        && outputs.is_multiple_of(groups)
        && features_per_group.checked_mul(feature_groups) == Some(input_shape[spatial + 1]);
    require(divides, "its features or its batch do not divide into its groups")?;
    let batch = input_shape[0] / batch_groups;

    // The input gets the axes batch group, batch, spatial axes, feature group, feature. Its windows have each of those
    // twice: first to place a window, and then within it.
    let grouped = [
        &[batch_groups, batch],
        &input_shape[1..=spatial],
        &[feature_groups, features_per_group],
    ]
    .concat();
    let input = builder.reshape(input, &grouped)?;
    let slides = [&[Slide::NONE; 2], &how.window.slides[..], &[Slide::NONE; 2]].concat();
    let windows = builder.movement(Movement::Windows(slides), &[input])?;
    let place_axes = 2..spatial + 2;
    let group_axis = if batch_groups > 1 { 0 } else { place_axes.end };
    let feature_axis = place_axes.end + 1;
    let within_axes = place_axes.clone().map(|axis| axis + grouped.len());

    // The kernel gets the axes group, output feature, input feature, spatial axes.
    let kernel = builder.reshape(kernel, &[&[groups, outputs / groups], &kernel_shape[1..]].concat())?;
    let axes = DotAxes {
        batch: [vec![group_axis], vec![0]],
        summed: [
            within_axes.chain([feature_axis]).collect(),
            (3..spatial + 3).chain([2]).collect(),
        ],
    };
    let product = builder.dot(windows, kernel, axes)?;

    // From group, batch, places, output feature to batch, all output features, places.
    let places = builder.shape(windows)[place_axes.clone()].to_vec();
    let product = builder.reshape(product, &[&[groups, batch], &places[..], &[outputs / groups]].concat())?;
    let order: Vec<_> = [1, 0, place_axes.end].into_iter().chain(place_axes).collect();
    let product = builder.transpose(product, &order)?;
    let product = builder.reshape(product, &[&[batch, outputs], &places[..]].concat())?;
    builder.transpose(product, &inverse(&how.output_axes))
}
