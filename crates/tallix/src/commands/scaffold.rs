//! Writes keys, certificates and the TOML files of a trial cluster. It replaces no file.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tallix_client::Protocol;
use tallix_wire::Credentials;

use crate::failure::Failure;
use crate::print::say;

pub const CERTIFICATE_DAYS: u16 = 730;
const CLIENTS: [&str; 2] = ["owner", "user"];

fn create(path: &Path, mode: u32, text: &str) -> Result<(), Failure> {
    let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| Failure::Job(format!("cannot write {}: {error}", path.display())))
}

pub fn key(folder: &Path, name: &str, days: u16) -> Result<(), Failure> {
    let credentials = Credentials::generate(name, days).map_err(Failure::usage)?;
    let paths = ["key", "crt"].map(|extension| folder.join(name).with_extension(extension));
    if let Some(path) = paths.iter().find(|path| path.exists()) {
        return Err(Failure::Usage(format!("{} exists already", path.display())));
    }
    create(&paths[0], 0o600, &credentials.key_pem)?;
    create(&paths[1], 0o644, &credentials.member.certificate_pem)
}

/// Free ports below those that the system hands to outgoing connections, starting at a place that depends on the process.
fn free_ports(count: usize) -> io::Result<Vec<u16>> {
    const PORTS: std::ops::Range<u32> = 20_000..32_000;
    let candidates = PORTS
        .cycle()
        .skip(std::process::id() as usize * 48 % PORTS.len())
        .take(PORTS.len());
    let free: Vec<_> = candidates
        .map(|port| port as u16)
        .filter(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .take(count)
        .collect();
    if free.len() == count {
        Ok(free)
    } else {
        Err(io::Error::other("no free ports"))
    }
}

/// What a daemon's files are called. `lane` counts from 0.
pub fn daemon_name(party: &str, lane: usize) -> String {
    if lane == 0 {
        party.into()
    } else {
        format!("{party}-lane{}", lane + 1)
    }
}

pub fn cluster(folder: &Path, protocol: Protocol, lanes: usize, first_port: Option<u16>) -> Result<(), Failure> {
    let protocol_name = match protocol {
        Protocol::Aby3 => "aby3",
        Protocol::Semi2k(_) => "semi2k",
        Protocol::Plain => {
            return Err(Failure::usage(
                "a daemon refuses `plain`, which hides nothing; use aby3 or semi2k",
            ));
        }
    };
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::Usage(format!("{} is not empty", folder.display())));
    }
    std::fs::create_dir_all(folder)
        .map_err(|error| Failure::Job(format!("cannot make {}: {error}", folder.display())))?;
    let (count, parties): (_, Vec<_>) = (
        protocol.parties(),
        (0..protocol.parties())
            .map(|index| tallix_mpc::party_name(protocol, index))
            .collect(),
    );
    let ports = first_port
        .map_or_else(
            || free_ports(2 * count * lanes),
            |first| Ok((first..).take(2 * count * lanes).collect()),
        )
        .map_err(Failure::job)?;
    let addresses: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
    // Each lane has its daemons' addresses, and then those of their metrics.
    let lanes: Vec<_> = addresses.chunks(2 * count).collect();

    let write = |file: &str, name: &str, lane: &[String], clients: &[&str], rest: String| {
        let server = |(name, address): (&String, &String)| {
            let table = if name == "dealer" { "[dealer]" } else { "[[parties]]" };
            format!("\n{table}\nname = {name:?}\naddress = {address:?}\ncertificate = \"{name}.crt\"\n")
        };
        let clients = clients
            .iter()
            .map(|name| format!("\n[[clients]]\nname = {name:?}\ncertificate = \"{name}.crt\"\n"));
        let members: String = parties.iter().zip(lane).map(server).chain(clients).collect();
        create(
            &folder.join(format!("{file}.toml")),
            0o644,
            &format!("name = {name:?}\nkey = \"{name}.key\"\nprotocol = {protocol_name:?}\n{members}{rest}"),
        )
    };
    parties
        .iter()
        .map(String::as_str)
        .chain(CLIENTS)
        .try_for_each(|name| key(folder, name, CERTIFICATE_DAYS))?;
    for (number, lane) in lanes.iter().enumerate() {
        for (index, name) in parties.iter().enumerate() {
            let (file, siblings): (_, Vec<_>) = (
                daemon_name(name, number),
                lanes
                    .iter()
                    .filter(|other| *other != lane)
                    .map(|other| &other[index])
                    .collect(),
            );
            let daemon = format!(
                "\n[daemon]\nlisten = {:?}\nmetrics = {:?}\nstore = \"{file}-store\"\nsiblings = {siblings:?}\n",
                lane[index],
                lane[count + index]
            );
            write(&file, name, lane, &CLIENTS, daemon)?;
        }
    }
    let further_lanes: String = lanes[1..]
        .iter()
        .map(|lane| format!("\n[[lanes]]\naddresses = {:?}\n", &lane[..count]))
        .collect();
    CLIENTS
        .into_iter()
        .try_for_each(|name| write(name, name, lanes[0], &[name], further_lanes.clone()))?;
    say(&format!(
        "wrote a cluster for {protocol}; start it with: tallix cluster up {}",
        folder.display()
    ));
    Ok(())
}
