//! One grant, and its two files.
//!
//! One file holds the program's text, and the digest is worked out anew at each start. So a grant outlives a change in
//! how programs are represented.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tallix_wire::ID_BYTES;
use tallix_wire::proto::{self, AllowRequest};

use super::error::{GrantError, MOST_BINDING_BYTES};
use crate::programs::Compiled;
use crate::store::disk::{self, Reader};
use crate::store::{Damage, StoreError, check_name};

/// What a binding takes in a header besides its label.
const BINDING_BYTES: usize = 16;
/// What a grant counts against its owner's quota besides its texts: one block of the disk.
const BASE_BYTES: usize = 4096;
/// 96 bits of a hash: short enough to type, and too long to collide.
const ID_DIGITS: usize = 24;

/// The label of the tensor that goes to each argument position.
pub(crate) type Bindings = BTreeMap<u32, String>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub id: String,
    /// The id of the request that gave it, which tells a replacement from a repeat.
    pub(super) request: String,
    pub owner: String,
    pub value: String,
    pub client: String,
    pub bindings: Bindings,
    pub recipients: BTreeSet<String>,
    pub runs_left: Option<u64>,
    #[serde(skip)]
    pub digest: String,
    #[serde(skip)]
    pub bytes: u64,
}

/// What a grant lets its client run.
pub(crate) struct Approved {
    pub program: proto::Program,
    pub format: proto::NumberFormat,
}

/// The header of the file whose body is the program's text.
#[derive(Serialize, Deserialize)]
struct ProgramHeader {
    secret: Vec<bool>,
    extended_rules: bool,
    ring_bits: u32,
    fraction_bits: u32,
    text_checksum: String,
}

fn checksum(text: &[u8]) -> String {
    blake3::hash(text).to_hex().to_string()
}

impl Approved {
    pub fn take_from(request: &mut AllowRequest) -> Result<Self, GrantError> {
        Ok(Self {
            program: request.program.take().ok_or(GrantError::NoProgram)?,
            format: request.format.unwrap_or_default(),
        })
    }

    pub(super) fn read(path: &Path) -> Result<Self, StoreError> {
        let mut reader = Reader::open(path)?;
        let (header, _): (ProgramHeader, _) = reader.header()?;
        let text = reader.read(reader.remaining()? as usize)?;
        let text = String::from_utf8(text)
            .ok()
            .filter(|text| checksum(text.as_bytes()) == header.text_checksum);
        let text = text.ok_or_else(|| Damage::Checksum.of(path))?;
        Ok(Self {
            program: proto::Program {
                text,
                secret: header.secret,
                extended_rules: header.extended_rules,
            },
            format: proto::NumberFormat::from_parts(header.ring_bits, header.fraction_bits),
        })
    }

    pub(super) fn write(&self, path: &Path) -> Result<(), StoreError> {
        let Self { program, format } = self;
        let header = ProgramHeader {
            secret: program.secret.clone(),
            extended_rules: program.extended_rules,
            ring_bits: format.ring_bits,
            fraction_bits: format.fraction_bits,
            text_checksum: checksum(program.text.as_bytes()),
        };
        disk::write(path, &header, |file, _| file.write_all(program.text.as_bytes())).map(drop)
    }
}

impl Grant {
    pub fn new(
        owner: &str,
        request: &AllowRequest,
        approved: &Approved,
        compiled: &Compiled,
    ) -> Result<Self, GrantError> {
        check_name(&request.value)?;
        let digest = compiled.digest(approved.format.checked()?);
        let bindings: Bindings = request
            .bindings
            .iter()
            .map(|binding| (binding.position, binding.label.clone()))
            .collect();
        let is_secret = |&position: &u32| approved.program.secret.get(position as usize) == Some(&true);
        if request.request_id.len() != ID_BYTES || bindings.is_empty() || !bindings.keys().all(is_secret) {
            return Err(GrantError::Malformed);
        }
        if bindings
            .values()
            .map(|label| BINDING_BYTES + label.len())
            .sum::<usize>()
            > MOST_BINDING_BYTES
        {
            return Err(GrantError::LongLabels);
        }

        // A grant with the same identity replaces this one.
        let identity = serde_json::json!([owner, request.value, request.client, digest, bindings]).to_string();
        Ok(Self {
            id: checksum(identity.as_bytes())[..ID_DIGITS].into(),
            request: hex::encode(&request.request_id),
            owner: owner.into(),
            value: request.value.clone(),
            client: request.client.clone(),
            recipients: request.recipients.iter().cloned().collect(),
            runs_left: request.runs,
            bytes: (BASE_BYTES + identity.len() + approved.program.text.len()) as u64,
            bindings,
            digest,
        })
    }

    pub(super) fn read(path: &Path) -> Result<Self, GrantError> {
        let (grant, _): (Self, _) = Reader::open(path)?.header()?;
        let Approved { program, format } = Approved::read(&path.with_extension("program"))?;
        let digest = Compiled::new(&program)?.digest(format.checked()?);
        Ok(Self {
            digest,
            bytes: (BASE_BYTES + program.text.len()) as u64,
            ..grant
        })
    }

    pub(super) fn write(&self, path: &Path) -> Result<(), StoreError> {
        disk::write(path, self, |_, _| Ok(())).map(drop)
    }

    pub fn listing(&self) -> proto::Grant {
        let grant = self.clone();
        proto::Grant {
            id: grant.id,
            owner: grant.owner,
            value: grant.value,
            client: grant.client,
            digest: grant.digest,
            recipients: grant.recipients.into_iter().collect(),
            runs_left: grant.runs_left,
        }
    }

    /// The request that gives the same grant, with so many `runs`.
    pub(super) fn request_for(&self, approved: Approved, runs: Option<u64>) -> AllowRequest {
        let grant = self.clone();
        AllowRequest {
            request_id: Default::default(),
            value: grant.value,
            client: grant.client,
            program: Some(approved.program),
            format: Some(approved.format),
            bindings: grant
                .bindings
                .into_iter()
                .map(|(position, label)| proto::Binding { position, label })
                .collect(),
            recipients: grant.recipients.into_iter().collect(),
            runs,
        }
    }
}
