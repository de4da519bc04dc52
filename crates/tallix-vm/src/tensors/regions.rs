//! The regions of an op, such as a reduction's combiner or a loop's body.
//!
//! Which calls are made depends only on shapes and on the program.

use tallix_engine::{Engine, join_all};
use tallix_tensor::{Literal, Span};

use super::rearrange::concatenate;
use super::value::Value;
use crate::arithmetic::Context;
use crate::plan::Plan;
use crate::support::Boxed;

pub type Task<'a, E> = Boxed<'a, Vec<Value<E>>>;

/// A region, with the values that it captures, which the interpreter will run on request.
pub trait Body<E: Engine> {
    fn plan(&self) -> &Plan<'_>;
    fn call(&self, arguments: Vec<Value<E>>) -> Task<'_, E>;
}

/// Applies a region over scalars to every element of tensors of one shape.
pub async fn map<E: Engine>(cx: &Context<E>, body: &dyn Body<E>, arguments: Vec<Value<E>>) -> Vec<Value<E>> {
    let shape = arguments[0].shape().to_vec();
    let plan = body.plan();
    if shape.contains(&0) {
        let empty = |&element| Value::Public(Literal::splat(element, &shape, 0.0));
        return plan.result_elements.iter().map(empty).collect();
    }
    if !plan.is_elementwise {
        return element_by_element(cx, body, &arguments).await;
    }
    // Every op of the region works on whole tensors as it does on scalars. A result that reads no argument is still a
    // scalar.
    let results = body.call(arguments).await;
    results.iter().map(|result| result.stretch(&shape)).collect()
}

/// The calls of a batch share their rounds. Memory limits a batch, which has at least one call.
async fn element_by_element<E: Engine>(cx: &Context<E>, body: &dyn Body<E>, arguments: &[Value<E>]) -> Vec<Value<E>> {
    let count = arguments[0].count();
    let vectors: Vec<_> = arguments.iter().map(|x| x.reshape(&[count])).collect();
    let call = |i: usize| {
        let scalar = |x: &Value<E>| x.slice(0, Span::new(i, i + 1)).reshape(&[]);
        body.call(vectors.iter().map(scalar).collect())
    };

    // For each result, a piece from each batch of calls.
    let mut pieces = vec![Vec::new(); body.plan().results.len()];
    let at_once = body.plan().needs.calls_at_once;
    for start in (0..count).step_by(at_once) {
        let calls = join_all((start..count.min(start + at_once)).map(call)).await;
        for (result, pieces) in pieces.iter_mut().enumerate() {
            let elements = calls.iter().map(|results| results[result].reshape(&[1])).collect();
            pieces.push(concatenate(cx, elements, 0));
        }
    }
    pieces
        .into_iter()
        .map(|pieces| concatenate(cx, pieces, 0).reshape(arguments[0].shape()))
        .collect()
}
