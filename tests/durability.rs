//! Results that the parties keep in memory alone.

use rustix::process::Signal;
use tallix_client::{Argument, Client, ElementType, Error, Job, Keep, Literal, Put, Refusal};

use crate::cluster::{Cluster, block_on, compile};

const COUNT: usize = 40_000;
const SHARE_BYTES: u64 = 16 * COUNT as u64;
const DOUBLE: &str = "func.func @main(%x: tensor<40000xf32>) -> tensor<40000xf32> {
    %0 = stablehlo.add %x, %x : tensor<40000xf32>
    return %0 : tensor<40000xf32>
}";

fn put_ones(client: &Client) {
    let ones = Literal::splat(ElementType::F32, &[COUNT], 1.0);
    block_on(client.put(Put::new("state", vec![("x".into(), ones)]))).unwrap();
}

fn double(client: &Client, is_durable: bool) -> Result<(), Error> {
    let mut job = Job::new(&compile(DOUBLE, &[true]), vec![Argument::stored("state", "x")]);
    job.keep.push(Keep::new("state", vec![(0, "x".into())]));
    job.keep[0].is_durable = is_durable;
    block_on(client.run(job, |_| ())).map(drop)
}

fn state(client: &Client) -> f64 {
    let got = block_on(async { client.get(&client.describe("state").await?).await }).unwrap();
    got[0].1.floats()[COUNT - 1]
}

fn bytes_on_disk(cluster: &Cluster) -> u64 {
    let [file] = &cluster.stored_files(0)[..] else {
        panic!("a value has one file");
    };
    file.metadata().unwrap().len()
}

#[test]
fn steps_write_nothing_until_one_is_durable() {
    let mut cluster = Cluster::new("", "");
    let client = cluster.client("owner");
    put_ones(&client);
    double(&client, false).unwrap();
    let stub = cluster.stored_files(0);
    for _ in 0..3 {
        double(&client, false).unwrap();
    }
    assert_eq!(cluster.stored_files(0), stub);
    assert!(bytes_on_disk(&cluster) < 4096);
    assert_eq!(state(&client), 16.0);

    double(&client, true).unwrap();
    assert!(bytes_on_disk(&cluster) > SHARE_BYTES);
    cluster.crash_and_restart_all();
    assert_eq!(state(&client), 32.0);
}

#[test]
fn a_restart_is_an_error_that_names_the_party_and_never_an_older_state() {
    let mut cluster = Cluster::new("", "");
    let client = cluster.client("owner");
    // After one step the stub has the version that the others hold.
    for (steps, restarted) in [(1, &[1][..]), (3, &[2]), (1, &[0, 1, 2])] {
        put_ones(&client);
        for _ in 0..steps {
            double(&client, false).unwrap();
        }
        for &party in restarted {
            cluster.stop(party, Signal::KILL);
            cluster.start(party);
        }
        let error = double(&client, false).unwrap_err();
        let names = Vec::from_iter(restarted.iter().map(|&party| &cluster.names[party][..])).join(" and ");
        let reason = format!("\"state\" was not durable, and was lost in a restart of {names};");
        assert!(error.to_string().contains(&reason), "{error}");
        assert_eq!(error.refusal(), Some(Refusal::NotFound));
        assert!(!block_on(client.describe("state")).unwrap().is_complete);
    }
    block_on(client.remove("state")).unwrap();
    assert!(cluster.stored_files(0).is_empty());
}

#[test]
fn what_the_cache_has_no_room_for_goes_to_disk() {
    let mut cluster = Cluster::new("", "cache_megabytes = 1");
    let client = cluster.client("owner");
    put_ones(&client);
    double(&client, false).unwrap();
    cluster.crash_and_restart_all();
    assert_eq!(state(&client), 2.0);
}

#[test]
fn another_lane_gets_a_copy() {
    let mut cluster = Cluster::new("--lanes 2", "");
    let client = cluster.client("owner");
    put_ones(&client);
    for _ in 0..4 {
        double(&client, false).unwrap();
    }
    for stopped in [0, 3] {
        cluster.stop(stopped, Signal::KILL);
        assert_eq!(state(&cluster.client("owner")), 16.0);
        cluster.start(stopped);
        put_ones(&client);
        for _ in 0..4 {
            double(&client, false).unwrap();
        }
    }
}

/// As if the job that replaced it had failed at its very end, before the old file was removed.
#[test]
fn a_version_that_was_left_on_disk_does_not_stand_in_for_a_lost_one() {
    let mut cluster = Cluster::new("", "");
    let client = cluster.client("owner");
    put_ones(&client);
    let paths = (0..3).flat_map(|party| cluster.stored_files(party));
    let old_files = Vec::from_iter(paths.map(|path| (std::fs::read(&path).unwrap(), path)));
    double(&client, false).unwrap();
    for (content, path) in old_files {
        std::fs::write(path, content).unwrap();
    }
    cluster.crash_and_restart_all();
    let error = double(&client, false).unwrap_err();
    assert!(error.to_string().contains("was not durable"), "{error}");
    assert!(!block_on(client.describe("state")).unwrap().is_complete);
}

#[test]
fn a_kept_broadcast_is_the_same_from_memory_and_from_disk() {
    let mut cluster = Cluster::new("", "");
    cluster.write("x.csv", "3");
    cluster.write(
        "spread.mlir",
        "func.func @main(%x: tensor<f32>) -> tensor<3xf32> {
    %0 = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<f32>) -> tensor<3xf32>
    return %0 : tensor<3xf32>
}",
    );
    cluster.write(
        "square.mlir",
        "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
    %0 = stablehlo.multiply %x, %x : tensor<3xf32>
    return %0 : tensor<3xf32>
}",
    );
    cluster.run("run spread.mlir --input arg0=x.csv --keep threes --cluster c/owner.toml");
    cluster.stop(1, Signal::KILL);
    cluster.start(1);
    let squares = cluster.run("run square.mlir --stored arg0=threes --cluster c/owner.toml");
    assert_eq!(squares, "[9.0 9.0 9.0]");
}
