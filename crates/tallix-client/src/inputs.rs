//! Sends each party what it may know of the arguments.

use bytes::Bytes;
use tallix_mpc::input::Sharer;
use tallix_mpc::{Protocol, helper_index};
use tallix_tensor::units::encode;
use tallix_tensor::{Cells, Literal, NumberFormat, Ring};
use tallix_wire::PIECE_ELEMENTS;
use tallix_wire::proto::run_request::Kind;
use tallix_wire::proto::{Input, RunRequest};
use tokio::sync::mpsc::Sender;

/// Shares `value` in the format `secret`, or else sends it in the clear. Returns the bytes sent.
pub(crate) async fn send<R: Ring>(
    value: &Literal,
    secret: Option<NumberFormat>,
    protocol: Protocol,
    parties: &[Sender<RunRequest>],
    rng: &mut rand_chacha::ChaCha20Rng,
) -> u64 {
    let mut sharing = secret.map(|format| (Sharer::new(protocol, rng), format));
    let count = value.cells().count();
    let mut sent = 0;
    for first in (0..count.max(1)).step_by(PIECE_ELEMENTS) {
        let range = first..count.min(first + PIECE_ELEMENTS);
        let elements = Bytes::from(match &mut sharing {
            Some((sharer, format)) => sharer.mask(encode::<R>(value, range, *format)),
            None => Literal::new(value.element, &[range.len()], value.cells().read(range).into_owned()).to_bytes(),
        });
        for (index, party) in parties.iter().enumerate() {
            let mut input = Input::default();
            if let Some((sharer, _)) = sharing.as_ref().filter(|_| first == 0) {
                input.seeds = sharer
                    .seeds_for(index)
                    .iter()
                    .map(|seed| Bytes::copy_from_slice(seed.bytes()))
                    .collect();
            }
            // The helper has all the seeds, so it must never see a masked value.
            if secret.is_none() || index != helper_index(protocol) {
                input.elements = elements.clone();
            } else if first > 0 {
                continue;
            }
            let seed_bytes: usize = input.seeds.iter().map(Bytes::len).sum();
            sent += (input.elements.len() + seed_bytes) as u64;
            let request = RunRequest {
                kind: Some(Kind::Input(input)),
            };
            // A party that has stopped reading says why in its events.
            if party.send(request).await.is_err() {
                return sent;
            }
        }
    }
    sent
}
