//! Running tasks in the same rounds. All parties must poll in one order, which general executors do not promise.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

fn advance<F: Future>(task: Pin<&mut F>, result: &mut Option<F::Output>, context: &mut Context) -> bool {
    if result.is_none()
        && let Poll::Ready(value) = task.poll(context)
    {
        *result = Some(value);
    }
    result.is_some()
}

pub async fn join<A: Future, B: Future>(a: A, b: B) -> (A::Output, B::Output) {
    let (mut a, mut b, mut results) = (pin!(a), pin!(b), (None, None));
    poll_fn(|context| {
        let done = advance(a.as_mut(), &mut results.0, context) & advance(b.as_mut(), &mut results.1, context);
        if done {
            results
                .0
                .take()
                .zip(results.1.take())
                .map_or(Poll::Pending, Poll::Ready)
        } else {
            Poll::Pending
        }
    })
    .await
}

pub async fn join_all<F: Future>(tasks: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let mut tasks: Vec<_> = tasks.into_iter().map(|task| (Box::pin(task), None)).collect();
    poll_fn(|context| {
        let waiting = tasks
            .iter_mut()
            .map(|(task, result)| advance(task.as_mut(), result, context))
            .filter(|done| !done);
        if waiting.count() == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
    tasks.into_iter().filter_map(|(_, result)| result).collect()
}
