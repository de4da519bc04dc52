//! The `Jobs` service.

use tallix_wire::proto::jobs_server::Jobs;
use tallix_wire::proto::{Empty, JobId, JobList, RunEvent, RunRequest};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::Routes;
use super::callers::Caller;

#[tonic::async_trait]
impl Jobs for Routes {
    type RunStream = ReceiverStream<Result<RunEvent, Status>>;

    async fn run(&self, request: Request<Streaming<RunRequest>>) -> Result<Response<Self::RunStream>, Status> {
        let (caller, limit) = (Caller::of(&request)?, self.node.config.limits.jobs_per_client);
        let client = caller.name.clone();
        let full = |_| {
            Status::resource_exhausted(format!(
                "{client} is past the limit of {limit} jobs at once (limits.jobs_per_client)"
            ))
        };
        let (place, (events, stream)) = (caller.jobs.clone().try_acquire_owned().map_err(full)?, mpsc::channel(8));
        crate::job::spawn(self.node.clone(), client, place, request.into_inner(), events)?;
        Ok(Response::new(stream.into()))
    }

    async fn list(&self, request: Request<Empty>) -> Result<Response<JobList>, Status> {
        Ok(Response::new(JobList {
            jobs: self.node.ledger.list(&Caller::of(&request)?.name),
        }))
    }

    async fn cancel(&self, request: Request<JobId>) -> Result<Response<Empty>, Status> {
        self.node
            .ledger
            .cancel(&Caller::of(&request)?.name, &request.get_ref().id)
            .map(|()| Response::new(Empty {}))
            .map_err(Status::from)
    }
}
