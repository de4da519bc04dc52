//! Reads the parties' events, and adds up their shares of the results.

use std::cell::RefCell;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tallix_mpc::sharing::{add_released, decode, result_width};
use tallix_tensor::{Literal, Ring};
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::{Finished, Output, Progress};

use crate::{Error, Events, Job};

/// When a party gives up, how long to wait for news of the failure that made it.
const TIME_FOR_THE_CAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Received {
    pub results: Vec<Literal>,
    pub accounts: Vec<Finished>,
    pub bytes: u64,
}

/// One result so far: its public cells, or the sums of its shares.
struct Partial<R> {
    cells: Vec<u64>,
    sums: Vec<R>,
    may_be_infinite: bool,
}

/// Adds `output` at `first`, or says that it does not fit.
fn add<R: Ring>(
    partial: &mut Partial<R>,
    declared: &tallix_tensor::TensorType,
    first: usize,
    output: &Output,
) -> Option<()> {
    let range = Some(first..first + output.count as usize).filter(|range| range.end <= declared.count())?;
    if output.public {
        partial.cells.resize(declared.count(), 0);
        partial.cells[range.clone()].copy_from_slice(
            &Literal::from_bytes(declared.element, &[range.len()], &output.elements)?.cells.elements(),
        );
        return Some(());
    }
    partial.sums.resize(declared.count(), R::ZERO);
    partial.may_be_infinite = output.may_be_infinite;
    add_released(&mut partial.sums[range], result_width::<R>(declared.element), &output.elements).then_some(())
}

pub(crate) async fn receive<R: Ring>(
    job: &Job<'_>,
    parties: Vec<Events>,
    progress: impl Fn(Progress),
) -> Result<Received, Error> {
    let (types, helper) = (job.result_types, parties.len() - 1);
    let partials = RefCell::new(
        types
            .iter()
            .map(|_| Partial::<R> { cells: Vec::new(), sums: Vec::new(), may_be_infinite: false })
            .collect::<Vec<_>>(),
    );
    let listen = async |index: usize, mut events: Events| {
        let (mut filled, mut bytes) = (vec![0; types.len()], 0);
        loop {
            match events.next().await? {
                Event::Progress(news) => progress(news),
                Event::Output(output) if (output.result as usize) < types.len() => {
                    let result = output.result as usize;
                    add(&mut partials.borrow_mut()[result], &types[result], filled[result], &output)
                        .ok_or_else(|| events.lost("its output does not fit the result"))?;
                    filled[result] += output.count as usize;
                    bytes += output.elements.len() as u64;
                }
                Event::Finished(account)
                    if index == helper || filled.iter().copied().eq(types.iter().map(|result| result.count())) =>
                {
                    return Ok((index, account, bytes));
                }
                _ => return Err(events.lost("its events are out of order")),
            }
        }
    };
    let mut listeners: FuturesUnordered<_> =
        parties.into_iter().enumerate().map(|(index, events)| listen(index, events)).collect();
    let (mut accounts, mut total) = (vec![Finished::default(); helper + 1], 0);
    while let Some(outcome) = listeners.next().await {
        match outcome {
            Ok((index, account, bytes)) => (accounts[index], total) = (account, total + bytes),
            Err(hearsay @ Error::Aborted { .. }) => {
                let mut causes = listeners.filter_map(|outcome| {
                    std::future::ready(outcome.err().filter(|error| !matches!(error, Error::Aborted { .. })))
                });
                return Err(tokio::time::timeout(TIME_FOR_THE_CAUSE, causes.next())
                    .await
                    .ok()
                    .flatten()
                    .unwrap_or(hearsay));
            }
            Err(error) => return Err(error),
        }
    }
    let result = |(partial, declared): (Partial<R>, &tallix_tensor::TensorType)| {
        let cells = if partial.sums.is_empty() {
            partial.cells
        } else {
            decode(&partial.sums, declared.element, job.format, partial.may_be_infinite)
        };
        Literal::new(declared.element, &declared.shape, cells)
    };
    Ok(Received { results: partials.take().into_iter().zip(types).map(result).collect(), accounts, bytes: total })
}
