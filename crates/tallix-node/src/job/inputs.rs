//! Reads a job's arguments from its client, who is not trusted.

use blake3::Hasher;
use tallix_mpc::Key;
use tallix_mpc::input::{self, EvaluatorInput};
use tallix_tensor::{Literal, Ring, TensorType};
use tallix_wire::proto::run_request::Kind;
use tallix_wire::proto::{Input, InputCheck, peer_message};
use tonic::Status;

use super::{Failure, Session};
use crate::link::GrpcLink;

/// Hashes of what the client sent. With different values for different parties, it could steer a job past its checks.
pub(super) struct Received {
    public: Hasher,
    /// Of m, which every evaluator has. Not even this hash may reach the helper.
    masked: Hasher,
    /// Of each evaluator's seeds.
    seeds: Vec<Hasher>,
}

impl Received {
    pub fn new(evaluators: usize) -> Self {
        Self {
            public: Hasher::new(),
            masked: Hasher::new(),
            seeds: vec![Hasher::new(); evaluators],
        }
    }

    /// Compares with each other party what both should have been sent.
    pub fn cross_check(&self, link: &GrpcLink) -> Result<(), Failure> {
        let (node, helper) = (&link.mesh, self.seeds.len());
        let digest = |peer: usize| {
            let common = if node.index == helper || peer == helper {
                &self.seeds[peer.min(node.index)]
            } else {
                &self.masked
            };
            blake3::keyed_hash(self.public.finalize().as_bytes(), common.finalize().as_bytes())
        };
        node.peers().try_for_each(|peer| {
            link.write(
                peer,
                peer_message::Kind::InputCheck(InputCheck {
                    digest: digest(peer).as_bytes().to_vec().into(),
                }),
            )
        })?;
        for peer in node.peers() {
            if digest(peer)
                != link.read(peer, |kind| {
                    if let peer_message::Kind::InputCheck(check) = kind {
                        Some(check.digest)
                    } else {
                        None
                    }
                })?[..]
            {
                return Err(Status::invalid_argument(format!(
                    "the client's shares are inconsistent: {} was sent others",
                    node.name(peer)
                ))
                .into());
            }
        }
        Ok(())
    }
}

fn unfit() -> Status {
    Status::invalid_argument("an input does not fit its parameter")
}

impl Session {
    fn input(&mut self) -> Result<Input, Failure> {
        if let Kind::Input(input) = self.request()? {
            Ok(input)
        } else {
            Err(Status::invalid_argument("expected an input").into())
        }
    }

    /// Gives `take` the elements of `first` and of the messages after it, until they make `count` of `size` bytes.
    fn elements(
        &mut self,
        first: Input,
        count: usize,
        size: usize,
        mut take: impl FnMut(&[u8]),
    ) -> Result<(), Failure> {
        let (mut elements, mut missing) = (first.elements, count * size);
        loop {
            missing = missing
                .checked_sub(elements.len())
                .filter(|rest| rest % size == 0 && (*rest == 0 || !elements.is_empty()))
                .ok_or_else(unfit)?;
            take(&elements);
            if missing == 0 {
                return Ok(());
            }
            elements = self.input()?.elements;
        }
    }

    pub(super) fn public_argument(
        &mut self,
        declared: &TensorType,
        received: &mut Received,
    ) -> Result<Literal, Failure> {
        let element = declared.element;
        let size = element.bits().div_ceil(8) as usize;
        let first = self.input()?;
        let mut cells = Vec::with_capacity(declared.count());
        self.elements(first, declared.count(), size, |piece| {
            received.public.update(piece);
            let piece = Literal::from_bytes(element, &[piece.len() / size], piece).expect("a piece has whole elements");
            cells.extend_from_slice(&piece.cells.elements());
        })?;
        Ok(Literal::new(element, &declared.shape, cells))
    }

    pub(super) fn secret_argument<R: Ring>(
        &mut self,
        declared: &TensorType,
        received: &mut Received,
    ) -> Result<input::Input<R>, Failure> {
        let (first, is_helper, index) = (self.input()?, self.node.mesh.is_helper(), self.node.mesh.index);
        let hashers = if is_helper {
            &mut received.seeds[..]
        } else {
            &mut received.seeds[index..=index]
        };
        let seeds: Option<Vec<_>> = first.seeds.iter().map(|seed| Key::from_bytes(seed)).collect();
        let seeds = seeds
            .filter(|seeds| seeds.len() == hashers.len())
            .ok_or_else(|| Status::invalid_argument(format!("a secret input needs {} seeds here", hashers.len())))?;
        for (hasher, seed) in hashers.iter_mut().zip(&seeds) {
            hasher.update(seed.bytes());
        }
        if is_helper {
            self.elements(first, 0, 1, |_| ())?;
            return Ok(input::Input::Helper {
                seeds,
                count: declared.count(),
            });
        }
        let mut input = EvaluatorInput::new(&seeds[0], declared.count());
        self.elements(first, declared.count(), size_of::<R>(), |piece| {
            received.masked.update(piece);
            input.extend(piece);
        })?;
        Ok(input::Input::Evaluator(input))
    }
}
