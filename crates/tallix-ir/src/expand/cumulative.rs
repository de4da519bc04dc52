//! `chlo.scan`, as JAX emits it for `cumsum` and the like on a GPU.

use tallix_tensor::Movement;
use tallix_tensor::shape::other_axes;

use crate::verify::require;
use crate::{Builder, Fault, Op, Region, Value};

pub(crate) struct Cumulative<'a> {
    pub axis: usize,
    pub is_reverse: bool,
    /// From a slice and the carry to an output and the next carry.
    pub step: &'a Region,
}

/// The running totals, and the last of them.
pub(crate) fn cumulative(builder: &mut Builder, how: &Cumulative, x: Value, start: Value) -> Result<Vec<Value>, Fault> {
    let shape = builder.shape(x);
    let length = shape
        .get(how.axis)
        .copied()
        .filter(|&length| length > 0)
        .ok_or("its axis is missing or empty")?;
    let [output, carry] = how.step.results[..] else {
        return Err("it needs one output and one carry".into());
    };
    require(output == carry, "its output must be its carry")?;
    let combiner = Region {
        results: vec![carry],
        ..how.step.clone()
    };
    let op = combiner
        .as_reorderable()
        .ok_or("its body is more than one associative op; lower it for the CPU")?;

    let reverse = Movement::Reverse(if how.is_reverse { vec![how.axis] } else { Vec::new() });
    let ordered = builder.movement(reverse.clone(), &[x])?;
    let region = builder.binary_region(op, builder.element(x))?;
    let running = builder.emit(Op::Scan { axis: how.axis }, &[ordered], vec![region])?[0];
    let starts = builder.broadcast(start, &shape, &other_axes(shape.len(), &[how.axis]))?;
    let totals = builder.binary(op, running, starts)?;
    let last = builder.slice(totals, how.axis, length - 1, length)?;
    let totals = builder.movement(reverse, &[totals])?;
    let last = builder.reshape(last, &builder.shape(start))?;
    Ok(vec![totals, last])
}
