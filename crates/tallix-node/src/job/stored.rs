//! The stored values that a job reads and writes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tallix_mpc::LinkError;
use tallix_runtime::{Machine, PartyValue, Value};
use tallix_tensor::{Ring, TensorType};
use tallix_wire::proto::argument::Source;
use tallix_wire::proto::holdings::Versions;
use tallix_wire::proto::peer_message::Kind;
use tallix_wire::proto::{self, Holdings, Job, Keep, StoredTensor, Version};
use tonic::Status;

use super::plan::{self, Plan};
use crate::link::GrpcLink;
use crate::node::Node;
use crate::policy::{self, Permit, Use};
use crate::store::{Claim, Header, Held, Opened, TensorHeader};

/// A put that lands while the parties look can leave them with no version in common, so they look again.
const LOOKS: usize = 3;

pub(super) fn claim<'n>(node: &'n Node, client: &str, plan: &Plan) -> Result<Vec<Claim<'n>>, Status> {
    let claim = |keep: &Keep| {
        let tensors = keep
            .results
            .iter()
            .map(|kept| plan.share_bytes(plan.results[kept.result as usize].count()) + 128 + kept.label.len() as u64);
        node.claim(&keep.name, client, 4096 + keep.note.len() as u64 + tensors.sum::<u64>())
    };
    Ok(plan.job.keep.iter().map(claim).collect::<Result<_, _>>()?)
}

/// What the parties have found in their stores.
#[derive(Default)]
pub(super) struct Agreed {
    reads: Vec<Result<Opened, Status>>,
    pub writes: Vec<Version>,
    has_other_clients: bool,
}

pub(super) fn agree(node: &Node, meeting: &super::Meeting, job: &Job) -> Result<Agreed, LinkError> {
    let link = &meeting.link;
    let (reads, mut agreed) = (plan::reads(job), Agreed::default());
    let names = [&reads[..], &plan::writes(job)].concat();
    for _ in 0..if names.is_empty() { 0 } else { LOOKS } {
        let opened: Vec<_> = names.iter().map(|name| node.store.open_versions(name)).collect();
        let values = opened.iter().map(|versions| Versions {
            versions: versions.iter().map(|opened| opened.held.version().clone()).collect(),
        });
        let own = Holdings {
            values: values.collect(),
            has_other_clients: node.config.cluster.clients.len() > 1,
        };
        node.mesh
            .peers()
            .try_for_each(|peer| link.write(peer, Kind::Holdings(own.clone())))?;
        let read = |peer| {
            link.read(peer, |kind| {
                if let Kind::Holdings(theirs) = kind
                    && theirs.values.len() == names.len()
                {
                    Some(theirs)
                } else {
                    None
                }
            })
        };
        let mut all = node.mesh.peers().map(read).collect::<Result<Vec<_>, _>>()?;
        all.insert(node.mesh.index, own);

        let held = |value: usize| {
            all.iter()
                .map(|holdings| &holdings.values[value].versions[..])
                .collect::<Vec<_>>()
        };
        let choose = |(value, versions): (usize, Vec<Opened>)| {
            let (held, name) = (held(value), names[value]);
            versions
                .into_iter()
                .find(|opened| Some(opened.held.version()) == Version::latest_common(&held))
                .ok_or_else(
                    || match held.concat().into_iter().max_by_key(|version| version.sequence) {
                        None => Status::not_found(format!("there is no value {name:?}")),
                        Some(latest) => {
                            let lacking: Vec<_> = (0..held.len())
                                .filter(|&party| !held[party].contains(&latest))
                                .map(|party| node.config.cluster.name(party))
                                .collect();
                            Status::not_found(format!(
                                "the value {name:?} is missing at {}; put it again",
                                lacking.join(" and ")
                            ))
                        }
                    },
                )
        };
        let next = |value: usize| Version {
            sequence: held(value)
                .concat()
                .iter()
                .map(|version| version.sequence)
                .max()
                .unwrap_or(0)
                .saturating_add(1),
            id: bytes::Bytes::copy_from_slice(&meeting.version_id),
        };
        agreed = Agreed {
            reads: opened.into_iter().take(reads.len()).enumerate().map(choose).collect(),
            writes: (reads.len()..names.len()).map(next).collect(),
            has_other_clients: all.iter().any(|holdings| holdings.has_other_clients),
        };
        if agreed.reads.iter().all(Result::is_ok) {
            break;
        }
    }
    Ok(agreed)
}

/// The values of a job that policy permits.
pub(super) struct Access<'n> {
    reads: BTreeMap<String, Opened>,
    writes: Vec<(Claim<'n>, Version)>,
    pub permit: Permit,
    pub has_other_clients: bool,
}

fn stored_arguments(job: &Job) -> impl Iterator<Item = (usize, &StoredTensor)> {
    job.arguments.iter().enumerate().filter_map(|(position, argument)| {
        if let Some(Source::Stored(stored)) = &argument.source {
            Some((position, stored))
        } else {
            None
        }
    })
}

fn header(held: &Held) -> Result<&Header, Status> {
    Ok(held.sound_header()?)
}

/// Where the tensor is in its value, and its type as the job takes it. A stored float fits any float.
fn locate(plan: &Plan, position: usize, header: &Header, label: &str) -> Result<(usize, TensorType), Status> {
    let unfit = |problem: String| Status::failed_precondition(format!("the value {:?} {problem}", header.name));
    if header.format() != plan.format.into() {
        return Err(unfit(format!(
            "has another number format: --ring {} --fraction-bits {}",
            header.ring_bits, header.fraction_bits
        )));
    }
    let index = header
        .tensors
        .iter()
        .position(|tensor| tensor.label == label)
        .ok_or_else(|| unfit(format!("has no tensor {label:?}")))?;
    let stored = header.tensors[index].declared().checked()?;
    let wanted = plan.arguments.get(position).unwrap_or(&stored);
    let fits = stored.shape == wanted.shape
        && (stored.element == wanted.element || (stored.element.is_float() && wanted.element.is_float()));
    if fits {
        Ok((index, wanted.clone()))
    } else {
        Err(unfit(format!(
            "has a {stored} as {label:?}, but arg{position} is a {wanted}"
        )))
    }
}

/// A stored argument, and whether its bounds hold whatever its owners sent.
pub(super) type Loaded<R> = (PartyValue<R>, bool);

impl<'n> Access<'n> {
    pub fn new(node: &Node, client: &str, plan: &Plan, agreed: Agreed, claims: Vec<Claim<'n>>) -> Result<Self, Status> {
        let named = plan::reads(plan.job)
            .into_iter()
            .zip(agreed.reads)
            .map(|(name, opened)| Ok((name.to_owned(), opened?)));
        let reads: BTreeMap<_, _> = named.collect::<Result<_, Status>>()?;
        let bindings = |name: &str| {
            stored_arguments(plan.job)
                .filter(|(_, stored)| stored.value == name)
                .map(|(position, stored)| (position as u32, stored.label.clone()))
                .collect()
        };
        let uses = reads
            .iter()
            .map(|(name, opened)| {
                Ok(Use {
                    header: header(&opened.held)?,
                    bindings: bindings(name),
                })
            })
            .collect::<Result<Vec<_>, Status>>()?;
        let permit = match &plan.digest {
            Some(digest) => policy::permit_run(
                client,
                digest,
                &uses,
                (0..plan.results.len()).any(|result| !plan.is_kept(result)),
                &node.grants,
            )
            .map_err(|denial| Status::permission_denied(denial.to_string()))?,
            None => {
                policy::permit_get(client, &uses).map_err(|denial| Status::permission_denied(denial.to_string()))?
            }
        };
        for (position, stored) in stored_arguments(plan.job) {
            locate(plan, position, header(&reads[&stored.value].held)?, &stored.label)?;
        }
        Ok(Self {
            reads,
            writes: claims.into_iter().zip(agreed.writes).collect(),
            permit,
            has_other_clients: agreed.has_other_clients,
        })
    }

    pub fn stored_bytes(&self) -> u64 {
        self.reads.values().map(|opened| opened.held.bytes).sum()
    }

    /// The stored arguments, by position.
    pub fn load<R: Ring>(&mut self, node: &Node, plan: &Plan) -> Result<HashMap<usize, Loaded<R>>, Status> {
        let mut arguments = HashMap::new();
        for (name, opened) in std::mem::take(&mut self.reads) {
            let (held, shares) = (Arc::clone(&opened.held), node.store.load::<R>(opened)?);
            for (position, stored) in stored_arguments(plan.job).filter(|(_, stored)| stored.value == name) {
                let header = header(&held)?;
                let (index, declared) = locate(plan, position, header, &stored.label)?;
                let value = Value::from_shares(declared.element, shares[index].clone(), plan.format);
                arguments.insert(
                    position,
                    (value.within(header.tensors[index].bounds()), header.confined),
                );
            }
        }
        Ok(arguments)
    }

    /// Writes the kept results, and retires the versions before them once all parties have.
    pub fn keep<R: Ring>(
        &self,
        link: &GrpcLink,
        client: &str,
        plan: &Plan,
        machine: &Machine<R>,
        results: &[PartyValue<R>],
        confined: bool,
    ) -> Result<(), super::Failure> {
        for (keep, (claim, version)) in plan.job.keep.iter().zip(&self.writes) {
            let tensor = |kept: &proto::KeptResult| {
                let proto::TensorType { element, shape } = (&plan.results[kept.result as usize]).into();
                let (shares, tallix_runtime::Bounds { low, high, infinite }) =
                    machine.to_keep(&results[kept.result as usize]);
                (
                    TensorHeader {
                        label: kept.label.clone(),
                        element,
                        shape,
                        low,
                        high,
                        infinite,
                    },
                    shares,
                )
            };
            let ((tensors, shares), mut custody) =
                (keep.results.iter().map(tensor).unzip(), self.permit.custody.clone());
            custody.insert(client.into(), keep.recipients.iter().cloned().collect());
            let header = Header {
                name: keep.name.clone(),
                version: hex::encode(&version.id),
                party: link.mesh.index,
                evaluators: link.mesh.peers().count(),
                keeper: client.into(),
                custody,
                ring_bits: plan.format.ring_bits(),
                fraction_bits: plan.format.fraction_bits(),
                confined,
                note: keep.note.clone(),
                tensors,
            };
            claim.write::<R>(version.clone(), header, &shares)?;
        }
        if !self.writes.is_empty() {
            link.barrier()?;
        }
        Ok(self
            .writes
            .iter()
            .try_for_each(|(claim, version)| claim.remove_all_but(Some(version)))?)
    }
}
