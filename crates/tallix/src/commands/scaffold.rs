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
    let credentials = Credentials::generate(name, days).map_err(Failure::Usage)?;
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
    let candidates = PORTS.cycle().skip(std::process::id() as usize * 32 % PORTS.len()).take(PORTS.len());
    let free: Vec<_> = candidates
        .map(|port| port as u16)
        .filter(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .take(count)
        .collect();
    if free.len() == count { Ok(free) } else { Err(io::Error::other("no free ports")) }
}

pub fn cluster(folder: &Path, protocol: Protocol, first_port: Option<u16>) -> Result<(), Failure> {
    let protocol_name = match protocol {
        Protocol::Aby3 => "aby3",
        Protocol::Semi2k(_) => "semi2k",
        Protocol::Plain => {
            return Err(Failure::usage("a daemon refuses `plain`, which hides nothing; use aby3 or semi2k"));
        }
    };
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::Usage(format!("{} is not empty", folder.display())));
    }
    std::fs::create_dir_all(folder)
        .map_err(|error| Failure::Job(format!("cannot make {}: {error}", folder.display())))?;
    let (count, parties): (_, Vec<_>) =
        (protocol.parties(), (0..protocol.parties()).map(|index| protocol.party_name(index)).collect());
    let ports = first_port
        .map_or_else(|| free_ports(2 * count), |first| Ok((first..).take(2 * count).collect()))
        .map_err(Failure::job)?;

    let server = |(name, port): (&String, &u16)| {
        let table = if name == "dealer" { "[dealer]" } else { "[[parties]]" };
        format!("\n{table}\nname = \"{name}\"\naddress = \"127.0.0.1:{port}\"\ncertificate = \"{name}.crt\"\n")
    };
    let servers: String = parties.iter().zip(&ports).map(server).collect();
    let member = |name: &str, daemon: String, clients: &[&str]| {
        let clients: String = clients
            .iter()
            .map(|name| format!("\n[[clients]]\nname = \"{name}\"\ncertificate = \"{name}.crt\"\n"))
            .collect();
        key(folder, name, CERTIFICATE_DAYS)?;
        create(
            &folder.join(format!("{name}.toml")),
            0o644,
            &format!(
                "name = \"{name}\"\nkey = \"{name}.key\"\nprotocol = \"{protocol_name}\"\n{daemon}{servers}{clients}"
            ),
        )
    };
    for (index, name) in parties.iter().enumerate() {
        let (listen, metrics) = (ports[index], ports[count + index]);
        member(
            name,
            format!(
                "\n[daemon]\nlisten = \"127.0.0.1:{listen}\"\nmetrics = \"127.0.0.1:{metrics}\"\nstore = \"{name}-store\"\n"
            ),
            &CLIENTS,
        )?;
    }
    CLIENTS.into_iter().try_for_each(|name| member(name, String::new(), &[name]))?;
    say(&format!("wrote a cluster for {protocol}; start it with: tallix cluster up {}", folder.display()));
    Ok(())
}
