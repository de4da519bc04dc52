//! The Rust SDK of tallix: runs programs on a cluster, stores secret values there, and grants others their use.
//!
//! Methods call all parties of one lane or of every lane, and need a Tokio runtime.
//! Dropping a future cancels its work.
//!
//! ```no_run
#![doc = include_str!("../examples/vendor_and_hospital.rs")]
//! ```

mod calls;
mod error;
mod grants;
mod inputs;
mod job;
mod lanes;
mod new_lanes;
mod outputs;
mod program;
mod report;
mod status;
mod values;

use std::path::Path;

pub use error::{Error, Refusal};
pub use grants::{Allowance, Grant};
#[doc(hidden)]
pub use inputs::check_range;
pub use job::{Argument, Job, Keep, Outcome, Progress};
pub use program::{Program, Source};
pub use report::{OpReport, PartyReport, Report};
pub use status::{JobStatus, LinkStatus};
pub use tallix_compiler::Rules;
pub use tallix_mpc::Protocol;
pub use tallix_tensor::{ElementType, FloatType, FormatError, Literal, NumberFormat, TensorType};
use tallix_wire::Config;
pub use values::{Put, StoredValue};

/// One client of a cluster. It holds no connection between calls, so it outlives restarts of the parties. Its clones
/// share what it knows of the lanes' load and health.
#[derive(Clone)]
pub struct Client {
    lanes: std::sync::Arc<[lanes::Lane]>,
    #[cfg(feature = "fixed-seed")]
    seed: Option<u64>,
}

impl Client {
    /// Reads a client's TOML file, such as `tallix cluster init` writes.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::from_config(
            Config::load(path.as_ref()).map_err(|error| Error::Config(error.to_string()))?,
        ))
    }

    #[doc(hidden)]
    pub fn from_config(config: Config) -> Self {
        Self {
            lanes: lanes::Lane::all(&config).into(),
            #[cfg(feature = "fixed-seed")]
            seed: None,
        }
    }

    #[cfg(feature = "fixed-seed")]
    #[doc(hidden)]
    pub fn with_fixed_seed(self, seed: u64) -> Self {
        Self {
            seed: Some(seed),
            ..self
        }
    }

    /// What grants and recipients call this client.
    pub fn name(&self) -> &str {
        &self.lanes[0].config.credentials.member.name
    }

    pub fn protocol(&self) -> Protocol {
        self.lanes[0].config.cluster.protocol
    }

    fn rng(&self) -> Result<rand_chacha::ChaCha20Rng, Error> {
        #[cfg(feature = "fixed-seed")]
        if let Some(seed) = self.seed {
            return Ok(rand::SeedableRng::seed_from_u64(seed));
        }
        tallix_mpc::fresh_rng().map_err(|error| Error::Config(error.to_string()))
    }
}
