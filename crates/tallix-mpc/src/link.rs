//! What the engine needs of a network.

use std::fmt;

use bytes::Bytes;
use thiserror::Error;

/// Messages of one strand, in the order in which it sent them.
#[derive(Clone, PartialEq)]
pub struct Parcel {
    pub strand: u64,
    /// A digest of the steps and sizes of the messages, which shows a party that has fallen out of step.
    pub digest: u64,
    pub payload: Bytes,
}

/// What one party sends to another at a time.
#[derive(Clone)]
pub struct Frame {
    /// The length of the longest chain of frames, each waiting for the last, that ends with this one.
    pub round: u64,
    pub parcels: Vec<Parcel>,
}

impl Frame {
    pub fn payload_bytes(&self) -> usize {
        self.parcels.iter().map(|parcel| parcel.payload.len()).sum()
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Frame(round {}, {} bytes)", self.round, self.payload_bytes())
    }
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum LinkError {
    #[error("lost {party}: {reason}")]
    Lost { party: String, reason: String },
    /// It ended the job in good order, and has its own reason.
    #[error("lost {party}: it left the job")]
    Left { party: String },
    #[error("{party} is out of step: it sent something other than what this round expects")]
    OutOfStep { party: String },
    #[error("the job was cancelled")]
    Cancelled,
    #[error("the job is past the limit of {seconds} s (limits.job_seconds)")]
    TimedOut { seconds: u64 },
}

/// Ordered, private and authenticated channels to the other parties of one job. One thread at a time uses them.
pub trait Link: Send {
    /// What messages call a party.
    fn name(&self, party: usize) -> String;

    /// An evaluator's sends must not block. The helper's may, which bounds how far it runs ahead.
    fn send(&mut self, to: usize, frame: Frame) -> Result<(), LinkError>;

    /// Blocks until the next frame arrives.
    fn receive(&mut self, from: usize) -> Result<Frame, LinkError>;

    /// Whether the job should go on. Called once a round.
    fn check(&mut self) -> Result<(), LinkError> {
        Ok(())
    }
}
