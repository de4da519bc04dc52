//! The attributes that describe axes and windows, under all the names that the languages give them.

use tallix_tensor::{Padding, Slide, Span};

use crate::expand::Convolution;
use crate::syntax::{Attribute, Attributes};
use crate::verify::require;
use crate::{DotAxes, Fault, Indexing, Window};

pub(super) fn spans(attributes: &Attributes) -> Result<Vec<Span>, Fault> {
    if attributes.get("slice").is_some() {
        let span = |bounds: &Attribute| match bounds.sizes()?[..] {
            [start, limit] => Some(Span::new(start, limit)),
            [start, limit, step] => Some(Span { start, limit, step }),
            _ => None,
        };
        return attributes.read("slice", None, |spans| spans.items().iter().map(span).collect());
    }
    let starts = attributes.sizes("start_indices")?;
    let limits = attributes.sizes("limit_indices")?;
    let steps = positive(attributes, "strides", starts.len())?;
    Ok(starts
        .into_iter()
        .zip(limits)
        .zip(steps)
        .map(|((start, limit), step)| Span { start, limit, step })
        .collect())
}

/// One positive number for each axis, 1 by default.
fn positive(attributes: &Attributes, names: &str, rank: usize) -> Result<Vec<usize>, Fault> {
    let values = attributes.integers_or(names, rank, 1)?;
    require(
        values.iter().all(|&value| value > 0),
        "its strides, dilations and window sizes must be positive",
    )?;
    Ok(values.into_iter().map(|value| value as usize).collect())
}

pub(super) fn padding(attributes: &Attributes, rank: usize) -> Result<Vec<Padding>, Fault> {
    let amounts = |names| attributes.integers_or(names, rank, 0);
    let low = amounts("edge_padding_low low")?;
    let high = amounts("edge_padding_high high")?;
    let interior = amounts("interior_padding interior")?;
    require(
        interior.iter().all(|&interior| interior >= 0),
        "its interior padding is negative",
    )?;
    Ok((0..rank)
        .map(|axis| Padding {
            low: low[axis],
            high: high[axis],
            interior: interior[axis] as usize,
        })
        .collect())
}

fn window_of_sizes(attributes: &Attributes, sizes: &[usize]) -> Result<Window, Fault> {
    let rank = sizes.len();
    let edges = attributes.integers_or("padding pad", 2 * rank, 0)?;
    let spread = positive(attributes, "base_dilations lhs_dilation lhs_dilate", rank)?;
    let strides = positive(attributes, "window_strides stride", rank)?;
    let dilations = positive(attributes, "window_dilations rhs_dilation rhs_dilate", rank)?;
    let padding = |axis: usize| Padding {
        low: edges[2 * axis],
        high: edges[2 * axis + 1],
        interior: spread[axis] - 1,
    };
    let slide = |axis: usize| Slide {
        size: sizes[axis],
        stride: strides[axis],
        dilation: dilations[axis],
    };
    Ok(Window {
        padding: (0..rank).map(padding).collect(),
        slides: (0..rank).map(slide).collect(),
    })
}

pub(super) fn window(attributes: &Attributes, rank: usize) -> Result<Window, Fault> {
    window_of_sizes(attributes, &positive(attributes, "window_dimensions size", rank)?)
}

pub(super) fn dot_axes(attributes: &Attributes) -> Result<DotAxes, Fault> {
    let sides = |pretty, left, right| {
        let apart = [attributes.sizes(left)?, attributes.sizes(right)?];
        attributes.read(pretty, Some(apart), |pair| {
            Some([pair.items().first()?.sizes()?, pair.items().get(1)?.sizes()?])
        })
    };
    Ok(DotAxes {
        batch: sides(
            "batching_dims",
            "lhs_batching_dimensions lhs_batch_dims",
            "rhs_batching_dimensions rhs_batch_dims",
        )?,
        summed: sides(
            "contracting_dims",
            "lhs_contracting_dimensions lhs_contracting_dims",
            "rhs_contracting_dimensions rhs_contracting_dims",
        )?,
    })
}

pub(super) fn indexing(attributes: &Attributes) -> Result<Indexing, Fault> {
    Ok(Indexing {
        window_axes: attributes.sizes("offset_dims update_window_dims")?,
        collapsed_axes: attributes.sizes("collapsed_slice_dims inserted_window_dims")?,
        operand_batch_axes: attributes.sizes("operand_batching_dims input_batching_dims")?,
        index_batch_axes: attributes.sizes("start_indices_batching_dims scatter_indices_batching_dims")?,
        indexed_axes: attributes.sizes("start_index_map scatter_dims_to_operand_dims")?,
        component_axis: attributes.size("index_vector_dim", Some(0))?,
    })
}

pub(super) fn convolution(attributes: &Attributes, kernel: &[usize]) -> Result<Convolution, Fault> {
    let rank = kernel.len();
    require(rank >= 2, "its kernel needs input and output features")?;
    // The axes of a layout such as `[b, 0, 1, f]`: those of two letters, and then the spatial ones.
    let axes = |layout: &Attribute, letters: [&str; 2]| {
        if layout.items().len() != rank {
            return None;
        }
        let digits = (0..rank - 2).map(|axis| axis.to_string());
        let labels = letters.map(String::from).into_iter().chain(digits);
        let position = |label: String| layout.items().iter().position(|item| item.text() == Some(&label));
        labels.map(position).collect::<Option<Vec<_>>>()
    };
    let [input_axes, kernel_axes, output_axes] =
        attributes.read("dimension_numbers dim_numbers dim_labels", None, |layouts| {
            let [input, kernel, output] = layouts.items() else {
                return None;
            };
            Some([
                axes(input, ["b", "f"])?,
                axes(kernel, ["o", "i"])?,
                axes(output, ["b", "f"])?,
            ])
        })?;
    Ok(Convolution {
        window: window_of_sizes(attributes, &tallix_tensor::shape::pick(kernel, &kernel_axes[2..]))?,
        reversed: attributes
            .integers_or("window_reversal reverse rhs_reversal", rank - 2, 0)?
            .iter()
            .map(|&flag| flag != 0)
            .collect(),
        feature_groups: attributes.size("feature_group_count", Some(1))?,
        batch_groups: attributes.size("batch_group_count", Some(1))?,
        input_axes,
        kernel_axes,
        output_axes,
    })
}
