//! Past a limit, the refusal names it.

use tallix_client::{Put, Refusal};
use tallix_wire::proto::jobs_client::JobsClient;

use crate::cluster::{Cluster, block_on, eventually, square, vector};
use crate::command::Folder;

fn splat(shape: &str) -> String {
    format!(
        "func.func @main() -> tensor<{shape}xf32> {{\n%0 = stablehlo.constant dense<1.0> : tensor<{shape}xf32>\nreturn %0 : tensor<{shape}xf32>\n}}"
    )
}

fn put(cluster: &Cluster, client: &str, name: &str, count: usize) -> Result<(), tallix_client::Error> {
    block_on(cluster.client(client).put(Put::new(name, vec![("w".into(), vector(&vec![1.0; count]))]))).map(drop)
}

#[test]
fn programs_past_a_limit_have_status_3() {
    let folder = Folder::new();
    folder.write("huge.mlir", splat("100000x100000"));
    folder.fails("run huge.mlir", 3, &["limit of 268435456 elements"]);
    folder.write("deep.mlir", format!("func.func @main(%x: {}", "tuple<".repeat(100_000)));
    folder.fails("run deep.mlir", 3, &["64"]);
    std::fs::File::create(folder.path("long.mlir")).unwrap().set_len(1 << 32).unwrap();
    folder.fails("run long.mlir", 3, &["limit of 256 MiB"]);
}

#[test]
fn memory_job_time_and_quota_are_limited() {
    let cluster = Cluster::new("", "memory_megabytes = 64\njob_seconds = 5\nquota_megabytes = 1");
    cluster.write("large.mlir", splat("10000x10000"));
    cluster.fails("run large.mlir --cluster c/user.toml", 3, &["limits.memory_megabytes"]);

    put(&cluster, "owner", "three", 3).unwrap();
    assert!(
        block_on(square(&cluster.client("owner"), "three", 1 << 30))
            .unwrap_err()
            .to_string()
            .contains("limits.job_seconds")
    );

    put(&cluster, "owner", "first", 40_000).unwrap();
    put(&cluster, "owner", "first", 40_000).unwrap();
    assert!(put(&cluster, "owner", "second", 40_000).unwrap_err().to_string().contains("limits.quota_megabytes"));
    put(&cluster, "user", "second", 40_000).unwrap();
}

#[test]
fn a_stalled_client_harms_only_itself() {
    let cluster = Cluster::new("", "jobs_per_client = 1\nclient_timeout_seconds = 5");
    block_on(async {
        let mut jobs = JobsClient::new(tallix_wire::dial(&cluster.config("user"), 0).await.unwrap());
        let mut stalled = jobs.run(tokio_stream::pending()).await.unwrap().into_inner();
        assert!(jobs.run(tokio_stream::pending()).await.unwrap_err().message().contains("limits.jobs_per_client"));
        cluster.client("owner").put(Put::new("w", vec![("w".into(), vector(&[1.0]))])).await.unwrap();
        assert!(stalled.message().await.unwrap_err().message().contains("limits.client_timeout_seconds"));
    });
    put(&cluster, "user", "mine", 3).unwrap();
}

#[test]
fn a_job_waits_for_room_only_so_long() {
    let cluster = Cluster::new("", "running_jobs = 1\nqueue_seconds = 1");
    put(&cluster, "owner", "three", 3).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| block_on(square(&cluster.client("owner"), "three", 1 << 30)));
        let (id, waited) = (cluster.await_job("owner", "running"), put(&cluster, "user", "w", 3));
        block_on(cluster.client("owner").cancel(&id)).unwrap();
        assert!(waited.unwrap_err().to_string().contains("limits.queue_seconds"));
    });
}

#[test]
fn requests_and_connections_are_limited() {
    let cluster = Cluster::new("", "requests_per_second = 1\nconnections = 8");
    let client = cluster.client("user");
    eventually("a request is refused", || {
        block_on(client.jobs()).is_err_and(|error| error.refusal() == Some(Refusal::Exhausted))
    });
    assert!(block_on(cluster.client("owner").jobs()).is_ok());

    let idle: Vec<_> = (0..9)
        .map(|_| std::net::TcpStream::connect(&cluster.config("user").cluster.parties[0].address).unwrap())
        .collect();
    eventually("a connection is closed", || cluster.read("party0.log").contains("limits.connections"));
    drop(idle);
    eventually("the party answers again", || block_on(cluster.client("owner").jobs()).is_ok());
}
