//! The TOML file of a party, a dealer or a client.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde::Deserialize;
use tallix_mpc::Protocol;
use thiserror::Error;
use zeroize::Zeroize;

use crate::{Cluster, Credentials, Member, Server};

#[derive(Debug, Error)]
#[error("{}: {problem}", path.display())]
pub struct ConfigError {
    pub path: PathBuf,
    pub problem: String,
}

/// `configs/party.toml` explains each.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub peer_timeout_seconds: u32,
    pub client_timeout_seconds: u32,
    pub queue_seconds: u32,
    pub job_seconds: u32,
    pub drain_seconds: u32,
    pub memory_megabytes: u32,
    pub cache_megabytes: u32,
    pub quota_megabytes: u32,
    pub running_jobs: u32,
    pub jobs_per_client: u32,
    pub requests_per_second: u32,
    pub connections: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            peer_timeout_seconds: 20,
            client_timeout_seconds: 60,
            queue_seconds: 600,
            job_seconds: 86_400,
            drain_seconds: 30,
            memory_megabytes: 16_384,
            cache_megabytes: 2048,
            quota_megabytes: 16_384,
            running_jobs: 16,
            jobs_per_client: 8,
            requests_per_second: 1000,
            connections: 900,
        }
    }
}

impl Limits {
    /// The megabytes to reserve for so many bytes, if they can ever fit.
    pub fn memory_for(&self, bytes: u64) -> Result<u32, String> {
        let (needed, budget) = (bytes.div_ceil(1 << 20), self.memory_megabytes);
        u32::try_from(needed).ok().filter(|&needed| needed <= budget).ok_or_else(|| {
            format!("the job needs about {needed} MiB, which is past the limit of {budget} MiB (limits.memory_megabytes); use smaller batches")
        })
    }

    pub fn peer_timeout(&self) -> Duration {
        Duration::from_secs(self.peer_timeout_seconds.into())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Daemon {
    pub listen: SocketAddr,
    pub store: PathBuf,
    pub metrics: Option<SocketAddr>,
    /// This party's daemons in other lanes, from which it may copy values.
    #[serde(default)]
    pub siblings: Vec<String>,
}

#[derive(Clone)]
pub struct Config {
    pub cluster: Cluster,
    pub credentials: Credentials,
    pub limits: Limits,
    /// The parties' addresses in each lane after the first.
    pub further_lanes: Vec<Vec<String>>,
    /// A client has none.
    pub daemon: Option<Daemon>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ProtocolName {
    Aby3,
    Semi2k,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ServerEntry {
    name: String,
    address: String,
    certificate: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClientEntry {
    name: String,
    certificate: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: String,
    key: PathBuf,
    protocol: ProtocolName,
    parties: Vec<ServerEntry>,
    dealer: Option<ServerEntry>,
    #[serde(default)]
    clients: Vec<ClientEntry>,
    #[serde(default)]
    lanes: Vec<LaneEntry>,
    daemon: Option<Daemon>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaneEntry {
    addresses: Vec<String>,
}

fn check_address(address: &String) -> Result<(), String> {
    let is_valid = address
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok());
    is_valid
        .then_some(())
        .ok_or_else(|| format!("the address {address:?} is not host:port"))
}

impl File {
    fn protocol(&self) -> Result<Protocol, &'static str> {
        match (&self.protocol, self.parties.len(), &self.dealer) {
            (ProtocolName::Aby3, 3, None) => Ok(Protocol::Aby3),
            (ProtocolName::Aby3, ..) => Err("aby3 takes three [[parties]] and no [dealer]"),
            (ProtocolName::Semi2k, count, Some(_)) if tallix_mpc::SEMI2K_EVALUATORS.contains(&count) => {
                Ok(Protocol::Semi2k(count))
            }
            (ProtocolName::Semi2k, ..) => Err("semi2k takes 2 to 8 [[parties]] and a [dealer]"),
        }
    }

    fn resolve(self, folder: &Path) -> Result<Config, String> {
        let about = |path: &Path, problem: String| format!("{}: {problem}", folder.join(path).display());
        let read =
            |path: &Path| std::fs::read_to_string(folder.join(path)).map_err(|error| about(path, error.to_string()));
        let member = |name: &str, path: &Path| Member::new(name, read(path)?).map_err(|problem| about(path, problem));
        let server = |entry: &ServerEntry| {
            member(&entry.name, &entry.certificate).map(|member| Server {
                member,
                address: entry.address.clone(),
            })
        };
        let cluster = Cluster {
            protocol: self.protocol()?,
            parties: self
                .parties
                .iter()
                .chain(&self.dealer)
                .map(server)
                .collect::<Result<_, _>>()?,
            clients: self
                .clients
                .iter()
                .map(|entry| member(&entry.name, &entry.certificate))
                .collect::<Result<_, _>>()?,
        };
        let further_lanes: Vec<_> = self.lanes.into_iter().map(|lane| lane.addresses).collect();
        if further_lanes
            .iter()
            .any(|addresses| addresses.len() != cluster.parties.len())
        {
            return Err(
                "each of the [[lanes]] needs an address for every party, and then one for the dealer if there is one"
                    .into(),
            );
        }
        let others = further_lanes
            .iter()
            .flatten()
            .chain(self.daemon.iter().flat_map(|daemon| &daemon.siblings));
        cluster
            .parties
            .iter()
            .map(|party| &party.address)
            .chain(others)
            .try_for_each(check_address)?;
        // This also keeps an evaluator from being the dealer, and a client from being a party.
        let members: Vec<_> = cluster
            .parties
            .iter()
            .map(|party| &party.member)
            .chain(&cluster.clients)
            .collect();
        if let Some((_, twice)) = members
            .iter()
            .enumerate()
            .find(|(i, member)| members[..*i].iter().any(|other| other.resembles(member)))
        {
            return Err(format!(
                "{} has the name or the certificate of another member",
                twice.name
            ));
        }
        let own = members.iter().find(|member| member.name == self.name).ok_or_else(|| {
            format!(
                "the name {:?} is not that of a party, the dealer or a client; a client lists itself under [[clients]]",
                self.name
            )
        })?;
        let limits = &self.limits;
        if [
            limits.peer_timeout_seconds,
            limits.client_timeout_seconds,
            limits.running_jobs,
            limits.jobs_per_client,
            limits.requests_per_second,
            limits.connections,
        ]
        .contains(&0)
        {
            return Err(
                "under [limits], time-outs and the numbers of jobs, requests and connections must be at least 1".into(),
            );
        }
        let credentials = Credentials {
            member: (*own).clone(),
            key_pem: read(&self.key)?.into(),
        };
        PrivateKeyDer::from_pem_slice(credentials.key_pem.as_bytes())
            .map_err(|_| about(&self.key, "it holds no private key in PEM form".into()))?
            .zeroize();
        let daemon = self.daemon.map(|daemon| Daemon {
            store: folder.join(daemon.store),
            ..daemon
        });
        Ok(Config {
            cluster,
            credentials,
            limits: self.limits,
            further_lanes,
            daemon,
        })
    }
}

impl Config {
    /// Paths in the file are relative to its folder.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let load = || {
            if path.is_dir() {
                return Err("it is a folder; name a member's file in it, such as user.toml".into());
            }
            let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
            // The message leaves the line out, since the file may be a key that was passed by mistake.
            let place = |error: &toml::de::Error| {
                error.span().map_or(1, |span| {
                    text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1
                })
            };
            let file: File =
                toml::from_str(&text).map_err(|error| format!("line {}: {}", place(&error), error.message()))?;
            file.resolve(path.parent().unwrap_or(path))
        };
        load().map_err(|problem| ConfigError {
            path: path.into(),
            problem,
        })
    }

    /// The configuration for each lane alone.
    pub fn lanes(&self) -> Vec<Self> {
        let lane = |addresses: &[String]| {
            let mut lane = Self {
                further_lanes: Vec::new(),
                ..self.clone()
            };
            lane.cluster
                .parties
                .iter_mut()
                .zip(addresses)
                .for_each(|(party, address)| party.address.clone_from(address));
            lane
        };
        std::iter::once(lane(&[]))
            .chain(self.further_lanes.iter().map(|addresses| lane(addresses)))
            .collect()
    }

    /// Where this member is among the parties.
    pub fn party_index(&self) -> Option<usize> {
        self.cluster
            .parties
            .iter()
            .position(|party| party.member.name == self.credentials.member.name)
    }
}
