//! Loops and branches.
//!
//! A loop's condition is always public, so the number of trips shows nothing. With a secret index every branch runs,
//! and secret bits select among their results.

use std::cell::Cell;

use tallix_engine::{Engine, join_all, next_round};
use tallix_ir::Direction;
use tallix_tensor::ElementType;

use super::elementwise::{compare, convert, select_each};
use super::regions::Body;
use super::value::Value;
use crate::arithmetic::Context;

/// A loop that sends nothing still ends a round this often, so that its job can be cancelled.
const TRIPS_BETWEEN_ROUNDS: usize = 4096;

/// Counts the trips of all of a job's loops together.
#[derive(Default)]
pub struct Trips(Cell<usize>);

impl Trips {
    async fn count_one(&self) {
        self.0.update(|trips| trips + 1);
        if self.0.get().is_multiple_of(TRIPS_BETWEEN_ROUNDS) {
            next_round().await;
        }
    }
}

pub async fn repeat<E: Engine>(
    condition: &dyn Body<E>,
    body: &dyn Body<E>,
    mut carried: Vec<Value<E>>,
    trips: &Trips,
) -> Vec<Value<E>> {
    loop {
        let goes_on = condition.call(carried.clone()).await;
        let goes_on = goes_on[0].public().expect("the rules keep a loop's condition public");
        if goes_on.integers()[0] == 0 {
            return carried;
        }
        carried = body.call(carried).await.into_iter().map(Value::compacted).collect();
        trips.count_one().await;
    }
}

/// An index that names no branch takes the last.
pub async fn branch<E: Engine>(cx: &Context<E>, branches: &[&dyn Body<E>], index: &Value<E>) -> Vec<Value<E>> {
    if let Some(index) = index.public() {
        return branches[tallix_eval::branch(index, branches.len())]
            .call(Vec::new())
            .await;
    }
    let mut outcomes = join_all(branches.iter().map(|branch| branch.call(Vec::new()))).await;
    let index = convert(cx, index, ElementType::I64).await;
    let mut results = outcomes.pop().unwrap_or_default();
    for (position, outcome) in (0..).zip(outcomes) {
        let is_taken = compare(cx, Direction::Equal, &index, &Value::scalar(ElementType::I64, position)).await;
        results = select_each(cx, &is_taken, &outcome, &results).await;
    }
    results
}
