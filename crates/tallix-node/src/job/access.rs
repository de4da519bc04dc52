//! The stored values that policy lets a job read and write.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tallix_runtime::{Machine, PartyValue, Value};
use tallix_tensor::{ElementType, FixedPoint, Ring};
use tallix_wire::proto::{self, Keep, Version};

use super::error::{JobError, Misfit};
use super::link::GrpcLink;
use super::order::{Kind, Order, reads, stored_arguments};
use super::versions::Agreed;
use crate::grants::Bindings;
use crate::node::{Node, NodeError};
use crate::policy::{self, Permit, Use};
use crate::store::{Claim, Header, Opened, StoreError, TensorHeader};

/// What a value's header takes against a quota besides its note, and what each tensor's entry takes besides its label.
const HEADER_BYTES: u64 = 4096;
const ENTRY_BYTES: u64 = 128;

/// The right to write each value that the job keeps.
pub(super) fn claim<'n>(node: &'n Node, client: &str, order: &Order) -> Result<Vec<Claim<'n>>, NodeError> {
    let claim = |keep: &Keep| {
        let mut bytes = HEADER_BYTES + keep.note.len() as u64;
        for kept in &keep.results {
            let shares = order.format.share_bytes(order.results[kept.result as usize].count());
            bytes += shares + ENTRY_BYTES + kept.label.len() as u64;
        }
        node.claim(&keep.name, client, bytes)
    };
    order.job.keep.iter().map(claim).collect()
}

/// An argument of the job.
pub(super) struct Loaded<R: Ring> {
    pub value: PartyValue<R>,
    /// Whether its bounds hold whatever its owners sent.
    pub is_confined: bool,
}

struct Write<'n> {
    claim: Claim<'n>,
    version: Version,
}

pub(super) struct Access<'n> {
    node: &'n Node,
    client: &'n str,
    /// By name.
    reads: BTreeMap<String, Opened>,
    /// One for each of the job's `keep`.
    writes: Vec<Write<'n>>,
    pub permit: Permit,
    /// Whether values are forced into their bounds.
    pub is_guarded: bool,
}

/// A tensor of a stored value, as an argument takes it.
struct Located {
    index: usize,
    element: ElementType,
}

fn locate(order: &Order, position: usize, header: &Header, label: &str) -> Result<Located, JobError> {
    let unfit = |misfit| JobError::Misfit {
        value: header.name.clone(),
        misfit: Box::new(misfit),
    };
    let format = header.format().checked()?;
    if format != order.format {
        return Err(unfit(Misfit::Format(format)));
    }
    let index = header.tensors.iter().position(|tensor| tensor.label == label);
    let index = index.ok_or_else(|| unfit(Misfit::Label(label.into())))?;

    let stored = header.tensors[index].declared().checked()?;
    let wanted = order.arguments.get(position).unwrap_or(&stored).clone();
    // A float of any width fills any float parameter.
    let are_floats = stored.element.is_float() && wanted.element.is_float();
    if stored.shape != wanted.shape || !(stored.element == wanted.element || are_floats) {
        return Err(unfit(Misfit::Type {
            label: label.into(),
            stored,
            position,
            wanted,
        }));
    }
    Ok(Located {
        index,
        element: stored.element,
    })
}

fn bindings(order: &Order, name: &str) -> Bindings {
    let of_value = stored_arguments(order.job).filter(|(_, stored)| stored.value == name);
    of_value
        .map(|(position, stored)| (position as u32, stored.label.clone()))
        .collect()
}

fn permit(node: &Node, client: &str, order: &Order, reads: &BTreeMap<String, Opened>) -> Result<Permit, JobError> {
    let mut uses = Vec::new();
    for (name, opened) in reads {
        uses.push(Use {
            header: opened.held.sound_header()?,
            bindings: bindings(order, name),
        });
    }
    let Some(digest) = &order.digest else {
        return Ok(policy::permit_get(client, &uses)?);
    };
    let receives = (0..order.results.len()).any(|result| !order.is_kept(result));
    Ok(policy::permit_run(client, digest, &uses, receives, &node.grants)?)
}

impl<'n> Access<'n> {
    pub fn new(
        node: &'n Node,
        client: &'n str,
        order: &Order,
        agreed: Agreed,
        claims: Vec<Claim<'n>>,
    ) -> Result<Self, JobError> {
        let mut opened = BTreeMap::new();
        for (name, version) in reads(order.job).into_iter().zip(agreed.reads) {
            opened.insert(name.to_owned(), version?);
        }
        // Policy comes first, so that a client who may not use a value learns nothing of its tensors.
        let permit = permit(node, client, order, &opened)?;
        for (position, stored) in stored_arguments(order.job) {
            locate(
                order,
                position,
                opened[&stored.value].held.sound_header()?,
                &stored.label,
            )?;
        }

        // A put confines its tensors once, so that later jobs with other owners need not.
        let mixes_owners = !permit.custody.is_empty();
        let may_be_shared = Kind::of(order.job) == Kind::Put && agreed.has_other_clients;
        let writes = claims
            .into_iter()
            .zip(agreed.writes)
            .map(|(claim, version)| Write { claim, version });
        Ok(Self {
            node,
            client,
            reads: opened,
            writes: writes.collect(),
            permit,
            is_guarded: mixes_owners || may_be_shared,
        })
    }

    pub fn stored_bytes(&self) -> u64 {
        self.reads.values().map(|opened| opened.held.bytes).sum()
    }

    /// The stored arguments, by position.
    pub fn load<R: Ring>(&mut self, order: &Order) -> Result<HashMap<usize, Loaded<R>>, JobError> {
        let mut arguments = HashMap::new();
        for (name, opened) in std::mem::take(&mut self.reads) {
            let held = Arc::clone(&opened.held);
            let header = held.sound_header()?;
            let shares = self.node.store.load::<R>(opened)?;
            for (position, stored) in stored_arguments(order.job).filter(|(_, stored)| stored.value == name) {
                let Located { index, element } = locate(order, position, header, &stored.label)?;
                let value = Value::from_shares(element, shares[index].clone(), order.format);
                let value = value.within(header.tensors[index].bounds());
                arguments.insert(
                    position,
                    Loaded {
                        value,
                        is_confined: header.confined,
                    },
                );
            }
        }
        Ok(arguments)
    }

    /// Writes the kept results, and retires the versions before them once all parties have.
    pub fn keep<R: Ring>(
        &self,
        link: &GrpcLink,
        order: &Order,
        machine: &Machine<R>,
        results: &[PartyValue<R>],
    ) -> Result<(), JobError> {
        if self.writes.is_empty() {
            return Ok(());
        }
        for (keep, write) in order.job.keep.iter().zip(&self.writes) {
            self.write(order, keep, write, machine, results)?;
        }
        link.barrier()?;
        for Write { claim, version } in &self.writes {
            claim.remove_all_but(Some(version))?;
        }
        Ok(())
    }

    fn write<R: Ring>(
        &self,
        order: &Order,
        keep: &Keep,
        write: &Write,
        machine: &Machine<R>,
        results: &[PartyValue<R>],
    ) -> Result<(), StoreError> {
        let mut tensors = Vec::new();
        let mut all_shares = Vec::new();
        for kept in &keep.results {
            let proto::TensorType { element, shape } = (&order.results[kept.result as usize]).into();
            let (shares, bounds) = machine.to_keep(&results[kept.result as usize]);
            let stand_ins = bounds.stand_ins.unwrap_or_default();
            tensors.push(TensorHeader {
                label: kept.label.clone(),
                element,
                shape,
                low: bounds.low,
                high: bounds.high,
                infinite: stand_ins.has_infinity(),
                nan: stand_ins.has_nan,
            });
            all_shares.push(shares);
        }
        // The value belongs to the client, and to every owner whose data went into the job.
        let mut custody = self.permit.custody.clone();
        custody.insert(self.client.into(), keep.recipients.iter().cloned().collect());
        let header = Header {
            name: keep.name.clone(),
            version: hex::encode(&write.version.id),
            party: self.node.mesh.index,
            evaluators: self.node.config.cluster.protocol.evaluators(),
            keeper: self.client.into(),
            custody,
            ring_bits: order.format.ring_bits(),
            fraction_bits: order.format.fraction_bits(),
            confined: self.is_guarded,
            note: keep.note.clone(),
            tensors,
        };
        write.claim.write::<R>(write.version.clone(), header, &all_shares)
    }
}
