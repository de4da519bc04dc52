//! The files of a store, which parties open and use. The input's lines are a value's header and shares, a grant, and
//! its program's header and text. They get checksums that hold, and then the first line says what to damage.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tallix_client::{Argument, Client, Job, Rules, Source};
use tallix_fuzz::{PROGRAM, block_on, mutate};
use tallix_wire::Config;

const VERSION: &str = "00112233445566778899aabbccddeeff";

static CONFIG: LazyLock<Config> = LazyLock::new(|| tallix_fuzz::cluster(tempfile::tempdir().unwrap()).client.clone());

static SAMPLE: LazyLock<String> = LazyLock::new(|| {
    let format = r#""ring_bits":64,"fraction_bits":18"#;
    let tensor = r#"{"label":"w","element":"f32","shape":[4],"low":-99,"high":99,"infinite":false}"#;
    [
        "",
        &format!(r#"{{"name":"v","version":"ID","party":PARTY,"evaluators":2,"keeper":"client","custody":{{"client":[]}},{format},"confined":true,"note":"","tensors":[{tensor}]}}"#),
        &"s".repeat(64),
        r#"{"id":"g","request":"00","owner":"client","value":"v","client":"client","bindings":{"0":"w"},"recipients":[],"runs_left":1}"#,
        &format!(r#"{{"secret":[true,true],"extended_rules":false,{format},"text_checksum":"SUM"}}"#),
        PROGRAM,
    ]
    .join("\n")
});

/// A file as `docs/store.md` describes it, and its header's hash.
fn file(header: &str, body: &str) -> (Vec<u8>, blake3::Hash) {
    let start = [
        b"\x89tallix\n\x01\0\0\0",
        &(header.len() as u32).to_le_bytes()[..],
        header.as_bytes(),
    ]
    .concat();
    let hash = blake3::hash(&start);
    ([&start, &hash.as_bytes()[..], body.as_bytes()].concat(), hash)
}

fn write_store(folder: &std::path::Path, party: usize, [damage, value, shares, grant, program, text]: [&str; 6]) {
    let (mut value, hash) = file(
        &value.replace("ID", VERSION).replace("PARTY", &party.to_string()),
        shares,
    );
    value.extend(blake3::keyed_hash(hash.as_bytes(), shares.as_bytes()).as_bytes());
    let program = file(&program.replace("SUM", &blake3::hash(text.as_bytes()).to_hex()), text).0;
    let mut files = [value, file(grant, "").0, program];
    for &[which, place, byte] in damage.as_bytes().as_chunks().0 {
        let file = &mut files[usize::from(which % 3)];
        let place = usize::from(place) << (which / 3 % 3);
        match file.get_mut(place) {
            Some(old) if byte != 0 => *old ^= byte,
            _ => file.resize(place, 0),
        }
    }
    let value_name = format!("values/{}_1_{VERSION}_client.value", &blake3::hash(b"v").to_hex()[..32]);
    for (name, bytes) in [&value_name, "grants/g.grant", "grants/g.program"]
        .into_iter()
        .zip(files)
    {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), bytes).unwrap();
    }
}

fuzz_target!(|input: &str| {
    let Ok(parts) = input.splitn(6, '\n').collect::<Vec<_>>().try_into() else {
        return;
    };
    let stores = tempfile::tempdir().unwrap();
    let write = |party: usize| write_store(&stores.path().join(party.to_string()), party, parts);
    write(0);
    let is_whole = tallix_node::fuzzing::read_value(CONFIG.clone(), 0, &stores.path().join("0"), "v").is_ok();
    // A cluster takes a hundred times as long, so it gets one input in sixteen.
    let is_picked = blake3::hash(input.as_bytes()).as_bytes()[0] < 16;
    if input != *SAMPLE && !(is_whole && is_picked) {
        return;
    }
    (1..3).for_each(write);
    let trial = tallix_fuzz::cluster(stores);
    let client = Client::for_tests(trial.client.clone(), None);
    let used = block_on(async {
        let value = client.describe("v").await?;
        client.get(&value).await?;
        let text = PROGRAM.replace(
            "tensor<4xf32>",
            &value.tensors.first().map(|(_, of)| of.to_string()).unwrap_or_default(),
        );
        let program = Source::parse(text, "fuzz")?.compile(&[true; 2], Rules::Strict)?;
        let mut job = Job::new(&program, vec![Argument::stored("v", "w"); 2]);
        job.format = value.format;
        client.run(job, |_| ()).await.and(client.grants().await)
    });
    assert!(
        input != *SAMPLE || used.unwrap().len() == 1,
        "the sample is a whole store"
    );
});
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::mutate(data, size, most, seed, &[&*SAMPLE], mutate::text)
});
