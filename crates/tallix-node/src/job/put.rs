//! Brings the tensors of a put into compact form.

use tallix_mpc::Party;
use tallix_mpc::compact::{CHUNK_ELEMENTS, Compacted, Compactor};
use tallix_runtime::{Machine, MachineRing, PartyValue, Value};
use tallix_tensor::{Tensor, TensorType};

use super::error::JobError;
use super::inputs::Receiver;
use super::keeping::Kept;
use super::order::{Kind, Order};

/// So many elements share their rounds: 8 MiB of words, which is what a gigabit link carries in 70 ms.
pub(super) const BATCH_ELEMENTS: usize = 32 * CHUNK_ELEMENTS;

/// Whether a job only stores its inputs, so that no party need hold more than a batch of whole shares.
pub(super) fn is_streamed(order: &Order) -> bool {
    let keeps_all = (0..order.results.len()).all(|result| order.is_kept(result));
    Kind::of(order.job) == Kind::Put && order.compiled.is_none() && keeps_all
}

pub(super) struct Putting<'a, R: MachineRing> {
    pub party: &'a Party,
    pub machine: &'a Machine<'a, R>,
}

impl<R: MachineRing> Putting<'_, R> {
    /// The next input, batch by batch as it arrives.
    ///
    /// The parties compare what they were sent only afterwards, before they store it. Until then they compute on this
    /// client's data alone, with kernels that tell nothing whatever their shares are.
    pub fn receive(
        &self,
        receiver: &mut Receiver,
        order: &Order,
        declared: &TensorType,
        is_guarded: bool,
    ) -> Result<Kept<Compacted<R>>, JobError> {
        let mut compactor = Compactor::new(self.party, declared.count());
        let mut bounds = None;
        receiver.secret_in_batches(declared, BATCH_ELEMENTS, |shares| {
            let shares = Tensor::new(&[shares.len()], shares);
            let mut batch = Value::from_shares(declared.element, shares, order.format);
            if is_guarded {
                batch = self.machine.confine(batch)?;
            }
            let (shares, of_batch) = self.machine.to_keep(&batch);
            // They follow from the type, so all batches have the same.
            bounds = Some(of_batch);
            Ok(compactor.push(&shares.elements())?)
        })?;
        Ok(Kept {
            content: compactor.finish(),
            bounds: bounds.expect("even an empty input has a batch"),
        })
    }

    pub fn compact(&self, value: &PartyValue<R>) -> Result<Kept<Compacted<R>>, JobError> {
        let (shares, bounds) = self.machine.to_keep(value);
        let count = shares.count();
        let mut compactor = Compactor::new(self.party, count);
        for first in (0..count).step_by(BATCH_ELEMENTS) {
            compactor.push(&shares.read(first..count.min(first + BATCH_ELEMENTS)))?;
        }
        Ok(Kept {
            content: compactor.finish(),
            bounds,
        })
    }
}
