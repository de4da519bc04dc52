//! Many clients at once, with too little room for all of them.

use tallix_client::{Argument, Client, Job, Keep, Put};

use crate::cluster::{Cluster, block_on, compile, eventually, square, vector};
use crate::command::PRODUCT;

const CLIENTS: usize = 16;
/// A daemon has up to 16 idle ones with each of its two peers.
const KEPT_CONNECTIONS: usize = 2 * 16;

async fn one_job(client: &Client, step: usize) {
    let name = client.name();
    let base = (step / 5 % 7) as f64;
    let product = |x| {
        Job::new(
            &compile(PRODUCT, &[true, true]),
            vec![Argument::stored(name, "w"), Argument::Input(vector(&[x; 3]))],
        )
    };
    match step % 5 {
        0 => drop(
            client
                .put(Put::new(name, vec![("w".into(), vector(&[base; 3]))]))
                .await
                .unwrap(),
        ),
        1 => assert_eq!(square(client, name, 2).await.unwrap(), [base.powi(4); 3]),
        2 => assert_eq!(
            client.run(product(3.0), |_| ()).await.unwrap().results[0]
                .as_ref()
                .unwrap()
                .floats(),
            [3.0 * base + 0.5; 3]
        ),
        3 => {
            let mut job = product(2.0);
            job.keep.push(Keep::new(name, vec![(0, "w".into())]));
            client.run(job, |_| ()).await.unwrap();
        }
        _ => assert_eq!(
            client.get(&client.describe(name).await.unwrap()).await.unwrap()[0]
                .1
                .floats(),
            [2.0 * base + 0.5; 3]
        ),
    }
}

/// A daemon's open files, and its resident megabytes.
fn footprint(cluster: &Cluster, party: usize) -> (usize, usize) {
    let process = std::path::PathBuf::from(format!("/proc/{}", cluster.pid(party).as_raw_nonzero()));
    let pages: usize = std::fs::read_to_string(process.join("statm"))
        .unwrap()
        .split(' ')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    (process.join("fd").read_dir().unwrap().count(), pages / 256)
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
fn a_thousand_mixed_jobs_succeed_and_leave_nothing_behind() {
    let cluster = Cluster::prepared("", "running_jobs = 5\nmemory_megabytes = 64", |folder| {
        for name in (0..CLIENTS).map(|client| format!("client{client}")) {
            folder.run(&format!("cluster key {name}"));
            folder.write(
                &format!("c/{name}.toml"),
                folder
                    .read("c/user.toml")
                    .replace("\"user.", &format!("\"../{name}."))
                    .replace("\"user\"", &format!("{name:?}")),
            );
            for party in 0..3 {
                folder.edit(
                    &format!("c/party{party}.toml"),
                    "[limits]",
                    &format!("[[clients]]\nname = {name:?}\ncertificate = \"../{name}.crt\"\n[limits]"),
                );
            }
        }
    });
    let clients: Vec<_> = (0..CLIENTS)
        .map(|client| cluster.client(&format!("client{client}")))
        .collect();
    let run = |steps: std::ops::Range<usize>| {
        block_on(futures::future::join_all(clients.iter().map(async |client| {
            for step in steps.clone() {
                one_job(client, step).await;
            }
        })))
    };
    let idle = [0, 1, 2].map(|party| footprint(&cluster, party));
    run(0..15);
    let warm = [0, 1, 2].map(|party| footprint(&cluster, party));
    run(15..65);
    for party in 0..3 {
        eventually("the files are closed", || {
            footprint(&cluster, party).0 <= idle[party].0 + 2 + KEPT_CONNECTIONS
        });
        let end = footprint(&cluster, party);
        println!(
            "party{party}: files and MiB: {:?} idle, {:?} after 240 jobs, {end:?} after 1040",
            idle[party], warm[party]
        );
        assert!(end.1 <= 2 * warm[party].1);
    }
}
