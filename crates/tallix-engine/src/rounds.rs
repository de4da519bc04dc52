//! Rounds, and tasks that share them.
//!
//! A task is polled once in each round, and is pending while it waits for its peers' messages. All parties must poll
//! their tasks in one order. General executors do not promise that, so these few functions stand in for one.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// The stack for a thread that drives a whole program. Regions nest, and so do the tasks that run them.
pub const STACK_BYTES: usize = 64 << 20;

/// What tiles on several threads can share. It borrows nothing, since those threads outlive a round.
pub trait Portable: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Portable for T {}

/// Runs `task` on this thread. Whenever all of it waits, `end_round` sends what it has queued.
pub fn drive<T, Error>(
    task: impl Future<Output = T>,
    mut end_round: impl FnMut() -> Result<(), Error>,
) -> Result<T, Error> {
    let mut task = pin!(task);
    let mut context = Context::from_waker(Waker::noop());
    loop {
        match task.as_mut().poll(&mut context) {
            Poll::Ready(result) => return Ok(result),
            Poll::Pending => end_round()?,
        }
    }
}

/// Waits for the round to end.
pub async fn next_round() {
    let mut has_waited = false;
    poll_fn(|_| {
        if has_waited {
            return Poll::Ready(());
        }
        has_waited = true;
        Poll::Pending
    })
    .await;
}

/// Polls `task` unless it has finished, and keeps its result.
fn advance<F: Future>(task: Pin<&mut F>, result: &mut Option<F::Output>, context: &mut Context) {
    if result.is_none()
        && let Poll::Ready(value) = task.poll(context)
    {
        *result = Some(value);
    }
}

/// Runs two tasks in the same rounds.
pub async fn join<A: Future, B: Future>(first: A, second: B) -> (A::Output, B::Output) {
    let mut first = pin!(first);
    let mut second = pin!(second);
    let mut first_result = None;
    let mut second_result = None;
    poll_fn(|context| {
        advance(first.as_mut(), &mut first_result, context);
        advance(second.as_mut(), &mut second_result, context);
        if first_result.is_some() && second_result.is_some() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
    first_result.zip(second_result).expect("both tasks have finished")
}

/// Runs any number of tasks in the same rounds.
pub async fn join_all<F: Future>(tasks: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let mut tasks: Vec<_> = tasks.into_iter().map(|task| (Box::pin(task), None)).collect();
    poll_fn(|context| {
        let mut all_finished = true;
        for (task, result) in &mut tasks {
            advance(task.as_mut(), result, context);
            all_finished &= result.is_some();
        }
        if all_finished { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    tasks.into_iter().filter_map(|(_, result)| result).collect()
}
