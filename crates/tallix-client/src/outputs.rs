//! Reads the parties' events, and adds up their shares of the results.

use std::sync::Mutex;

use tallix_mpc::output::add_message;
use tallix_tensor::units::{decode, result_width};
use tallix_tensor::{Cells, Ring};
use tallix_wire::proto::run_event::Kind as Event;
use tallix_wire::proto::{Finished, Output, RunEvent};
use tonic::Streaming;

use crate::calls::all_or_cause;
use crate::{Error, Literal, NumberFormat, Progress, TensorType};

/// The events of one party's `Run` call.
pub(crate) struct Events {
    pub party: String,
    pub stream: Streaming<RunEvent>,
}

impl Events {
    pub fn lost(&self, reason: &str) -> Error {
        Error::Lost {
            party: self.party.clone(),
            reason: reason.into(),
        }
    }

    pub async fn next(&mut self) -> Result<Event, Error> {
        let event = self
            .stream
            .message()
            .await
            .map_err(|status| Error::from_status(&self.party, &status))?;
        event
            .and_then(|event| event.kind)
            .ok_or_else(|| self.lost("it stopped before the job was done"))
    }
}

pub(crate) struct Received {
    pub results: Vec<Option<Literal>>,
    pub accounts: Vec<Finished>,
    pub bytes: u64,
}

/// One result so far: its public cells, or the sums of its shares.
struct Partial<R> {
    declared: TensorType,
    cells: Vec<u64>,
    sums: Vec<R>,
    may_be_infinite: bool,
}

/// Adds `output` at `first`, if it fits. Returns where the next goes, and whether the result is complete.
fn add<R: Ring>(
    partial: &mut Option<Partial<R>>,
    first: usize,
    output: &Output,
    format: NumberFormat,
) -> Option<(usize, bool)> {
    if first == 0 {
        let declared = output.r#type.as_ref()?.checked().ok()?;
        let start = || Partial {
            declared: declared.clone(),
            cells: Vec::new(),
            sums: Vec::new(),
            may_be_infinite: output.may_be_infinite,
        };
        (partial.get_or_insert_with(start).declared == declared).then_some(())?;
    }
    let Partial {
        declared, cells, sums, ..
    } = partial.as_mut()?;
    let range = Some(first..first + output.count as usize).filter(|range| range.end <= declared.count())?;
    if output.public {
        cells.resize(declared.count(), 0);
        cells[range.clone()].copy_from_slice(
            &Literal::from_bytes(declared.element, &[range.len()], &output.elements)?
                .cells()
                .elements(),
        );
    } else {
        sums.resize(declared.count(), R::ZERO);
        add_message(
            &mut sums[range.clone()],
            result_width(declared.element, format),
            &output.elements,
        )
        .then_some(())?;
    }
    Some((range.end, range.end == declared.count()))
}

async fn listen<R: Ring>(
    mut events: Events,
    expected: Vec<bool>,
    format: NumberFormat,
    partials: &[Mutex<Option<Partial<R>>>],
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<(Finished, u64), Error> {
    let (mut filled, mut bytes): (Vec<_>, _) = (expected.iter().map(|&is_expected| (0, !is_expected)).collect(), 0);
    loop {
        match events.next().await? {
            Event::Progress(news) => progress(news.into()),
            Event::Output(output) if let Some((first, false)) = filled.get(output.result as usize) => {
                let added = partials[output.result as usize]
                    .lock()
                    .ok()
                    .and_then(|mut partial| add(&mut partial, *first, &output, format));
                filled[output.result as usize] =
                    added.ok_or_else(|| events.lost("its output does not fit the result"))?;
                bytes += output.elements.len() as u64;
            }
            Event::Finished(account) if filled.iter().all(|(_, is_complete)| *is_complete) => {
                return Ok((account, bytes));
            }
            _ => return Err(events.lost("its events are out of order")),
        }
    }
}

pub(crate) async fn receive<R: Ring>(
    delivered: &[bool],
    format: NumberFormat,
    parties: Vec<Events>,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Received, Error> {
    let (helper, partials): (_, Vec<_>) = (
        parties.len() - 1,
        delivered.iter().map(|_| Mutex::new(None::<Partial<R>>)).collect(),
    );
    let expected = |index: usize| {
        delivered
            .iter()
            .map(|&is_delivered| is_delivered && index != helper)
            .collect()
    };
    let listeners: Vec<_> = parties
        .into_iter()
        .enumerate()
        .map(|(index, events)| listen(events, expected(index), format, &partials, progress))
        .collect();
    let (accounts, bytes): (Vec<_>, Vec<_>) = all_or_cause(listeners).await?.into_iter().unzip();
    let result = |Partial {
                      declared,
                      cells,
                      sums,
                      may_be_infinite,
                  }: Partial<R>| {
        Literal::new(
            declared.element,
            &declared.shape,
            if sums.is_empty() {
                cells
            } else {
                decode(&sums, declared.element, format, may_be_infinite)
            },
        )
    };
    let results = partials
        .into_iter()
        .map(|partial| partial.into_inner().ok().flatten().map(result))
        .collect();
    Ok(Received {
        results,
        accounts,
        bytes: bytes.iter().sum(),
    })
}
