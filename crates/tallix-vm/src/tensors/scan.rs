//! Running reductions, with twice the work of a loop, at logarithmic depth. The steps follow from the length alone.
//!
//! **Source.** Brent and Kung, "A Regular Layout for Parallel Adders" (IEEE Transactions on Computers, 1982).

use tallix_engine::Engine;
use tallix_tensor::{Span, shape};

use super::positions::Positions;
use super::rearrange::concatenate_each;
use super::reduce::{alternate, combine};
use super::regions::{Body, Task};
use super::value::{Value, slice_each};
use crate::arithmetic::Context;

/// Takes the earlier elements of all values, and then the later ones.
type Joiner<'a, E> = dyn Fn(Vec<Value<E>>, Vec<Value<E>>) -> Task<'a, E> + 'a;

/// Element i of the result combines elements 0 to i along `axis`. `values` have one shape, and are scanned together.
/// `body` must be associative, and need not commute.
pub async fn scan<E: Engine>(cx: &Context<E>, body: &dyn Body<E>, values: Vec<Value<E>>, axis: usize) -> Vec<Value<E>> {
    scan_with(
        cx,
        &|left, right| Box::pin(combine(cx, body, left, right)),
        values,
        axis,
    )
    .await
}

/// [`scan`] with any associative function.
pub fn scan_with<'a, 'j: 'a, E: Engine>(
    cx: &'a Context<E>,
    joiner: &'a Joiner<'j, E>,
    values: Vec<Value<E>>,
    axis: usize,
) -> Task<'a, E> {
    Box::pin(async move {
        let shape = values[0].shape();
        let length = shape[axis];
        if length < 2 {
            return values;
        }
        let part = |span| slice_each(&values, axis, span);

        // The scan of neighbouring pairs gives the results at odd indices. `alternate` takes every second index.
        let pairs = joiner(part(alternate(0, length - 1)), part(alternate(1, length))).await;
        let odd = scan_with(cx, joiner, pairs, axis).await;
        // Each later even index follows an odd one. With none, this does nothing.
        let before_even = slice_each(&odd, axis, Span::new(0, (length - 1) / 2));
        let later_even = joiner(before_even, part(alternate(2, length))).await;
        let even = concatenate_each(cx, part(Span::new(0, 1)), later_even, axis);

        let even_then_odd = concatenate_each(cx, even, odd, axis);
        let positions = interleaved(shape, axis);
        even_then_odd
            .iter()
            .map(|x| x.take(&positions).reshape(shape))
            .collect()
    })
}

/// Where each element is, in a tensor that has all even indices of `axis` before the odd ones.
fn interleaved(shape: &[usize], axis: usize) -> Positions<'static> {
    let count = shape::count(shape);
    let length = shape[axis];
    let stride = shape::count(&shape[axis + 1..]);
    let source = move |position: usize| {
        let index = position / stride % length;
        let source_index = index / 2 + index % 2 * length.div_ceil(2);
        position - index * stride + source_index * stride
    };
    Positions::lazy(count, move || (0..count).map(source).collect())
}
