//! Checks and compiles programs, and remembers the latest.

use std::sync::{Arc, Mutex};

use lru::LruCache;
use tallix_compiler::Rules;
use tallix_tensor::NumberFormat;
use tallix_wire::{MAX_PROGRAM_BYTES, proto};
use tonic::Status;

/// The cache holds this many programs, with at most this much text behind them.
const CACHED_PROGRAMS: usize = 64;
const CACHED_TEXT_BYTES: usize = 64 << 20;

pub(crate) struct Compiled {
    pub program: tallix_ir::Program,
    pub peak_elements: usize,
    /// Of the program as written, its arguments' visibilities and its rules.
    digest: blake3::Hasher,
    text_bytes: usize,
}

impl Compiled {
    pub fn new(source: &proto::Program) -> Result<Self, Status> {
        let refused = |diagnostic: tallix_ir::Diagnostic| {
            Status::invalid_argument(diagnostic.to_string().chars().take(2000).collect::<String>())
        };
        if source.text.len() > MAX_PROGRAM_BYTES {
            return Err(Status::out_of_range(format!(
                "the program is past the limit of {} MiB",
                MAX_PROGRAM_BYTES >> 20
            )));
        }
        let written = tallix_ir::parse(&source.text).map_err(refused)?;
        if source.secret.len() != written.main.parameters.len() {
            return Err(Status::invalid_argument("a program needs a visibility for each argument"));
        }
        let program = tallix_compiler::compile(
            &written,
            &source.secret,
            if source.extended_rules { Rules::Extended } else { Rules::Strict },
        )
        .map_err(refused)?;
        let mut digest = blake3::Hasher::new_derive_key("tallix grant");
        digest.update(&written.digest()).update(&flags(source));
        Ok(Self {
            peak_elements: tallix_compiler::peak_elements(&program),
            program,
            digest,
            text_bytes: source.text.len(),
        })
    }

    /// What a grant approves.
    pub fn digest(&self, format: NumberFormat) -> String {
        self.digest
            .clone()
            .update(&[format.ring_bits() as u8, format.fraction_bits() as u8])
            .finalize()
            .to_hex()
            .to_string()
    }
}

fn flags(source: &proto::Program) -> Vec<u8> {
    source.secret.iter().chain([&source.extended_rules]).map(|&flag| flag.into()).collect()
}

pub(crate) struct Programs(Mutex<LruCache<[blake3::Hash; 2], Arc<Compiled>>>);

impl Default for Programs {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

impl Programs {
    pub fn compile(&self, source: &proto::Program) -> Result<Arc<Compiled>, Status> {
        let key = [source.text.as_bytes(), &flags(source)].map(blake3::hash);
        if let Some(compiled) = crate::lock(&self.0).get(&key) {
            return Ok(compiled.clone());
        }
        let (compiled, mut cache) = (Arc::new(Compiled::new(source)?), crate::lock(&self.0));
        cache.put(key, compiled.clone());
        while cache.len() > CACHED_PROGRAMS
            || cache.iter().map(|(_, compiled)| compiled.text_bytes).sum::<usize>() > CACHED_TEXT_BYTES
        {
            cache.pop_lru();
        }
        Ok(compiled)
    }
}
