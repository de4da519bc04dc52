//! Reads a job's arguments from its client, who is not trusted.

use tallix_mpc::Key;
use tallix_mpc::sharing::InputMasks;
use tallix_tensor::{Literal, NumberFormat, Ring, TensorType};
use tallix_vm::Value;
use tallix_wire::proto::Input;
use tallix_wire::proto::run_request::Kind;
use tonic::Status;

use crate::job::Session;

impl Session {
    fn input(&mut self) -> Result<Input, Status> {
        if let Kind::Input(input) = self.request()? {
            Ok(input)
        } else {
            Err(Status::invalid_argument("expected an input"))
        }
    }

    /// Gives `take` the elements of `first` and of the messages after it, until they make `count` of `size` bytes.
    fn elements(&mut self, first: Input, count: usize, size: usize, mut take: impl FnMut(&[u8])) -> Result<(), Status> {
        let (mut elements, mut missing) = (first.elements, count * size);
        loop {
            let rest = missing
                .checked_sub(elements.len())
                .filter(|rest| rest % size == 0 && (*rest == 0 || !elements.is_empty()));
            missing = rest.ok_or_else(|| Status::invalid_argument("an input does not fit its parameter"))?;
            take(&elements);
            if missing == 0 {
                return Ok(());
            }
            elements = self.input()?.elements;
        }
    }

    /// A public argument also goes into the job's digest.
    pub fn public_argument(&mut self, declared: &TensorType, digest: &mut blake3::Hasher) -> Result<Literal, Status> {
        let (first, mut bytes) = (self.input()?, Vec::new());
        self.elements(first, declared.count(), declared.element.bits().div_ceil(8) as usize, |piece| {
            bytes.extend_from_slice(piece)
        })?;
        digest.update(&bytes);
        Literal::from_bytes(declared.element, &declared.shape, &bytes)
            .ok_or_else(|| Status::invalid_argument("an input does not fit its parameter"))
    }

    pub fn secret_argument<R: Ring>(
        &mut self,
        declared: &TensorType,
        format: NumberFormat,
    ) -> Result<Value<R>, Status> {
        let (first, is_helper) = (self.input()?, self.node.is_helper());
        let wanted = if is_helper { self.node.cluster.protocol.evaluators() } else { 1 };
        let seeds: Option<Vec<_>> = first.seeds.iter().map(|seed| Key::from_bytes(seed)).collect();
        let seeds = seeds
            .filter(|seeds| seeds.len() == wanted)
            .ok_or_else(|| Status::invalid_argument(format!("a secret input needs {wanted} seeds here")))?;
        let (mut masks, mut shares) = (InputMasks::new(&seeds), Vec::new());
        if is_helper {
            self.elements(first, 0, 1, |_| ())?;
            shares = masks.helper_shares(declared.count());
        } else {
            shares.reserve_exact(declared.count());
            self.elements(first, declared.count(), size_of::<R>(), |piece| masks.extend_evaluator(&mut shares, piece))?;
        }
        Ok(Value::secret(declared, shares, format))
    }
}
