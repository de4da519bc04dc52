//! A job that brings a value from another lane. Each party fetches its own shares from its own daemon there.

use serde_json::json;
use tallix_wire::CallFault;
use tallix_wire::proto::peers_client::PeersClient;
use tallix_wire::proto::{Copy, FetchRequest, FilePiece, Finished, Job, Version};
use tonic::{Status, Streaming};

use super::{Failure, Session, stored};
use crate::ledger::Entry;

impl Session {
    /// The first piece of the file from the first sibling that has it, and the rest.
    async fn fetch(&self, copy: &Copy) -> Result<(FilePiece, Streaming<FilePiece>), Status> {
        let (mut config, mut problems) = (tallix_wire::Config::clone(&self.node.config), Vec::new());
        for address in self.node.config.daemon.iter().flat_map(|daemon| &daemon.siblings) {
            config.cluster.parties[self.node.mesh.index].address.clone_from(address);
            let fetch = async {
                let channel = tallix_wire::dial(&config, self.node.mesh.index)
                    .await
                    .map_err(|fault| fault.to_string())?;
                let request = FetchRequest {
                    value: Some(copy.clone()),
                    keeper: self.client.clone(),
                };
                let mut pieces = PeersClient::new(channel)
                    .fetch(request)
                    .await
                    .map_err(|status| CallFault::from(&status).to_string())?
                    .into_inner();
                Ok::<_, String>((
                    pieces
                        .message()
                        .await
                        .map_err(|status| CallFault::from(&status).to_string())?
                        .ok_or("its file is empty")?,
                    pieces,
                ))
            };
            match fetch.await {
                Ok(found) => return Ok(found),
                Err(problem) => problems.push(format!("; {address}: {problem}")),
            }
        }
        Err(Status::not_found(format!(
            "none of its daemons in other lanes (daemon.siblings) gave it {:?}{}",
            copy.name,
            problems.concat()
        )))
    }

    pub(super) fn copy(&self, job: &Job, copy: &Copy, entry: &Entry) -> Result<Finished, Failure> {
        let node = &self.node;
        if job.program.is_some() || !job.arguments.is_empty() || !job.keep.is_empty() || copy.version.len() != 16 {
            return Err(
                Status::invalid_argument("a copy names a version by its 16-byte id, and does nothing else").into(),
            );
        }
        crate::store::check_name(&copy.name)?;
        let (first, mut pieces) = self.watch.wait(self.fetch(copy))??;
        let subject = json!({"job": hex::encode(&job.id), "writes": [copy.name]});
        let claim = node.audit.decide(
            &self.client,
            "copy",
            subject,
            node.claim(&copy.name, &self.client, first.file_bytes),
        )?;
        let meeting = self.meet(job)?;
        let version = Version {
            id: bytes::Bytes::copy_from_slice(&copy.version),
            ..stored::agree(&self.node, &meeting, job)?.writes.swap_remove(0)
        };
        self.accept(entry)?;

        let mut first = Some(first.bytes);
        let lost =
            |status: Status| Status::aborted(format!("lost its daemon in another lane: {}", CallFault::from(&status)));
        claim.adopt::<Failure>(version.clone(), node.mesh.index, || match first.take() {
            None => Ok(self
                .watch
                .wait(pieces.message())?
                .map_err(lost)?
                .map(|piece| piece.bytes)),
            first => Ok(first),
        })?;
        meeting.link.barrier()?;
        meeting.link.close();
        Ok(claim.remove_all_but(Some(&version)).map(|()| Finished::default())?)
    }
}
