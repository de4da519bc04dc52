//! What owners have allowed others to do with their values.
//!
//! A grant's file holds its program's text, and the digest is worked out anew at each start. So a grant outlives a
//! change in how programs are represented.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tallix_wire::proto::{self, AllowRequest};
use tonic::Status;

use crate::lock;
use crate::programs::Compiled;
use crate::store::disk::{self, Reader};

/// Even if every character is escaped, they fit a file's header.
const MOST_BINDING_BYTES: usize = 2 << 20;

/// The label of the tensor that goes to each argument position.
pub(crate) type Bindings = BTreeMap<u32, String>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub id: String,
    request: String,
    pub owner: String,
    pub value: String,
    pub client: String,
    pub bindings: Bindings,
    pub recipients: BTreeSet<String>,
    pub runs_left: Option<u64>,
    #[serde(skip)]
    pub digest: String,
    #[serde(skip)]
    bytes: u64,
}

/// The header of the file whose body is the program's text.
#[derive(Serialize, Deserialize)]
struct Approved {
    secret: Vec<bool>,
    extended_rules: bool,
    ring_bits: u32,
    fraction_bits: u32,
    text_checksum: String,
}

impl Grant {
    pub fn new(owner: &str, request: &AllowRequest, compiled: &Compiled) -> Result<Self, Status> {
        crate::store::check_name(&request.value)?;
        let (digest, secret) = (
            compiled.digest(request.format.unwrap_or_default().checked()?),
            request.program.as_ref().map_or(&[][..], |program| &program.secret),
        );
        let bindings: Bindings = request
            .bindings
            .iter()
            .map(|binding| (binding.position, binding.label.clone()))
            .collect();
        if request.request_id.len() != 16
            || bindings.is_empty()
            || !bindings
                .keys()
                .all(|&position| secret.get(position as usize) == Some(&true))
        {
            return Err(Status::invalid_argument(
                "a grant needs a 16-byte id, and binds its value to secret arguments of the program",
            ));
        }
        if bindings.values().map(|label| label.len() + 16).sum::<usize>() > MOST_BINDING_BYTES {
            return Err(Status::invalid_argument("a grant's labels are past the limit of 2 MiB"));
        }
        let identity = serde_json::json!([owner, request.value, request.client, digest, bindings]).to_string();
        Ok(Self {
            id: blake3::hash(identity.as_bytes()).to_hex()[..24].into(),
            request: hex::encode(&request.request_id),
            owner: owner.into(),
            value: request.value.clone(),
            client: request.client.clone(),
            recipients: request.recipients.iter().cloned().collect(),
            runs_left: request.runs,
            bytes: (4096 + identity.len() + request.program.as_ref().map_or(0, |program| program.text.len())) as u64,
            bindings,
            digest,
        })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn listing(&self) -> proto::Grant {
        let Self {
            id,
            owner,
            value,
            client,
            digest,
            recipients,
            runs_left,
            ..
        } = self.clone();
        proto::Grant {
            id,
            owner,
            value,
            client,
            digest,
            recipients: recipients.into_iter().collect(),
            runs_left,
        }
    }

    fn read(path: &Path) -> Result<Self, Status> {
        let ((grant, _), (program, format)): ((Self, _), _) = (
            Reader::open(path)?.header()?,
            Self::read_program(&path.with_extension("program"))?,
        );
        Ok(Self {
            digest: Compiled::new(&program)?.digest(format.checked()?),
            bytes: 4096 + program.text.len() as u64,
            ..grant
        })
    }

    fn read_program(path: &Path) -> Result<(proto::Program, proto::NumberFormat), Status> {
        let mut reader = Reader::open(path)?;
        let (
            Approved {
                secret,
                extended_rules,
                ring_bits,
                fraction_bits,
                text_checksum,
            },
            _,
        ) = reader.header()?;
        let text = reader.read(reader.remaining()? as usize)?;
        let text = String::from_utf8(text)
            .ok()
            .filter(|text| blake3::hash(text.as_bytes()).to_hex()[..] == text_checksum);
        let program = proto::Program {
            text: text.ok_or_else(|| disk::damaged(&reader.path, "a checksum does not match"))?,
            secret,
            extended_rules,
        };
        Ok((
            program,
            proto::NumberFormat {
                ring_bits,
                fraction_bits,
            },
        ))
    }
}

pub(crate) struct Grants {
    folder: PathBuf,
    grants: Mutex<BTreeMap<String, Grant>>,
    /// Why some grant could not be read. Such a grant allows nothing.
    pub damage: Option<Status>,
}

impl Grants {
    pub fn open(store: &Path) -> Result<Self, Status> {
        let (folder, mut grants, mut damage) = (store.join("grants"), BTreeMap::new(), None);
        for path in disk::open_folder(&folder, "grant")? {
            match Grant::read(&path) {
                Ok(grant) => drop(grants.insert(grant.id.clone(), grant)),
                Err(status) => {
                    tracing::error!(?path, reason = status.message(), "a grant cannot be read");
                    damage = Some(status);
                }
            }
        }
        // A crash or a failed write may have left a program with no grant.
        disk::open_folder(&folder, "program")?
            .iter()
            .filter(|path| !path.with_extension("grant").exists())
            .try_for_each(|path| disk::remove(path))?;
        Ok(Self {
            folder,
            grants: Mutex::new(grants),
            damage,
        })
    }

    fn path(&self, grant: &Grant, extension: &str) -> PathBuf {
        self.folder.join(&grant.id).with_extension(extension)
    }

    pub fn matching(&self, is_wanted: impl Fn(&Grant) -> bool) -> Vec<Grant> {
        lock(&self.grants)
            .values()
            .filter(|grant| is_wanted(grant))
            .cloned()
            .collect()
    }

    pub fn bytes_of(&self, owner: &str) -> u64 {
        lock(&self.grants)
            .values()
            .filter(|grant| grant.owner == owner)
            .map(|grant| grant.bytes)
            .sum()
    }

    pub fn add(&self, grant: Grant, request: &AllowRequest) -> Result<proto::Grant, Status> {
        let mut grants = lock(&self.grants);
        if let Some(repeated) = grants.get(&grant.id).filter(|known| known.request == grant.request) {
            return Ok(repeated.listing());
        }
        let (
            proto::Program {
                text,
                secret,
                extended_rules,
            },
            proto::NumberFormat {
                ring_bits,
                fraction_bits,
            },
        ) = (
            request.program.clone().unwrap_or_default(),
            request.format.unwrap_or_default(),
        );
        let approved = Approved {
            secret,
            extended_rules,
            ring_bits,
            fraction_bits,
            text_checksum: blake3::hash(text.as_bytes()).to_hex().to_string(),
        };
        disk::write(&self.path(&grant, "program"), &approved, |file, _| {
            file.write_all(text.as_bytes())
        })?;
        disk::write(&self.path(&grant, "grant"), &grant, |_, _| Ok(()))?;
        grants.insert(grant.id.clone(), grant.clone());
        Ok(grant.listing())
    }

    /// Returns how many there were.
    pub fn revoke(&self, is_wanted: impl Fn(&Grant) -> bool) -> Result<usize, Status> {
        let mut grants = lock(&self.grants);
        let revoked: Vec<_> = grants.values().filter(|grant| is_wanted(grant)).cloned().collect();
        for grant in &revoked {
            disk::remove(&self.path(grant, "grant"))?;
            grants.remove(&grant.id);
            disk::remove(&self.path(grant, "program"))?;
        }
        Ok(revoked.len())
    }

    /// The request that gives another lane the same grant, with up to `runs` that this one no longer has.
    pub fn give_up(&self, owner: &str, id: &str, runs: u64) -> Result<AllowRequest, Status> {
        let mut grants = lock(&self.grants);
        let grant = grants
            .get_mut(id)
            .filter(|grant| grant.owner == owner)
            .ok_or_else(|| Status::not_found(format!("{owner} has given no such grant")))?;
        let ((program, format), given) = (
            Grant::read_program(&self.path(grant, "program"))?,
            grant.runs_left.map(|left| left.min(runs)),
        );
        grant.runs_left = grant.runs_left.map(|left| left.saturating_sub(runs));
        disk::write(&self.path(grant, "grant"), grant, |_, _| Ok(()))?;
        let Grant {
            value,
            client,
            bindings,
            recipients,
            ..
        } = grant.clone();
        let (bindings, recipients) = (
            bindings
                .into_iter()
                .map(|(position, label)| proto::Binding { position, label })
                .collect(),
            recipients.into_iter().collect(),
        );
        Ok(AllowRequest {
            request_id: Default::default(),
            value,
            client,
            program: Some(program),
            format: Some(format),
            bindings,
            recipients,
            runs: given,
        })
    }

    /// Takes a run from each grant, if all are still as they were given and have one left.
    pub fn charge(&self, used: &[Grant]) -> Result<(), Status> {
        let mut grants = lock(&self.grants);
        for Grant {
            id,
            request,
            owner,
            value,
            ..
        } in used
        {
            match grants.get(id).filter(|grant| grant.request == *request) {
                None => {
                    return Err(Status::permission_denied(format!(
                        "{owner}'s grant on {value:?} has been revoked or replaced"
                    )));
                }
                Some(Grant { runs_left: Some(0), .. }) => {
                    return Err(Status::permission_denied(format!(
                        "{owner}'s grant on {value:?} has no runs left"
                    )));
                }
                Some(_) => {}
            }
        }
        for grant in used {
            if let Some(grant) = grants.get_mut(&grant.id)
                && let Some(runs) = &mut grant.runs_left
            {
                *runs -= 1;
                disk::write(&self.path(grant, "grant"), grant, |_, _| Ok(()))?;
            }
        }
        Ok(())
    }
}
