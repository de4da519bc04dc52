//! Joins the other parties of a job, and agrees with them on fresh keys and on the seed of public random numbers.

use bytes::Bytes;
use prost::Message;
use rand_chacha::ChaCha20Rng;
use tallix_mpc::{Key, KeyError, KeyExchange, Party};
use tallix_wire::ID_BYTES;
use tallix_wire::proto::{Hello, Job};

use super::error::JobError;
use super::link::GrpcLink;
use super::session::Session;

pub(super) struct Meeting {
    pub party: Party,
    pub link: GrpcLink,
    pub public_seed: [u8; 32],
    /// For what the job keeps.
    pub version_id: Bytes,
}

#[cfg(not(test))]
fn rng(_: &Session) -> Result<ChaCha20Rng, KeyError> {
    tallix_mpc::fresh_rng()
}

#[cfg(test)]
fn rng(session: &Session) -> Result<ChaCha20Rng, KeyError> {
    Ok(rand::SeedableRng::seed_from_u64(session.node.mesh.index as u64))
}

/// Of the job, its caller and the cluster. Keys are bound to it.
fn job_digest(cluster_digest: &[u8; 32], client: &str, job: &Job) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new_keyed(cluster_digest);
    hasher.update(blake3::hash(client.as_bytes()).as_bytes());
    hasher.update(&job.encode_to_vec());
    hasher.finalize().into()
}

impl Meeting {
    pub fn convene(session: &Session, job: &Job) -> Result<Self, JobError> {
        let mesh = &session.node.mesh;
        let cluster = &session.node.config.cluster;
        let cluster_digest = cluster.digest();
        let digest = job_digest(&cluster_digest, &session.client, job);
        let mut rng = rng(session)?;
        let exchange = KeyExchange::new(&mut rng);
        let hello = Hello {
            job_id: Bytes::copy_from_slice(&job.id),
            job_digest: Bytes::copy_from_slice(&digest),
            point: Bytes::copy_from_slice(&exchange.point()),
            nonce: Bytes::copy_from_slice(Key::draw(&mut rng).bytes()),
            version: tallix_wire::VERSION.into(),
            cluster_digest: Bytes::copy_from_slice(&cluster_digest),
        };
        let connections = session.watch.wait(mesh.join(&hello))??;

        // Every party adds to the seed, so none can choose it.
        let mut seed = blake3::Hasher::new_derive_key("tallix public seed");
        let mut keys = Vec::new();
        for connection in &connections {
            let theirs = connection.as_ref().map(|connection| &connection.hello);
            seed.update(&theirs.unwrap_or(&hello).nonce);
            keys.push(
                theirs
                    .map(|theirs| exchange.agree(&theirs.point, &digest))
                    .transpose()?,
            );
        }
        let public_seed = seed.finalize().into();
        let version_id = Bytes::copy_from_slice(&seed.update(b"version").finalize().as_bytes()[..ID_BYTES]);

        let link = GrpcLink::new(mesh.clone(), session.watch.clone(), connections);
        let party = Party::new(cluster.protocol, mesh.index, &keys, Box::new(link.clone()));
        let party = party.with_threads(session.node.tile_threads);
        Ok(Self {
            party,
            link,
            public_seed,
            version_id,
        })
    }
}
