//! What the formats have in common. A file's extension tells its format.

use std::path::Path;

use tallix_tensor::Literal;

/// Each format's library has errors of its own, which are only ever shown.
pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;
pub type Named = Vec<(String, Literal)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npz,
    Safetensors,
    Npy,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, String> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        match extension.to_lowercase().as_str() {
            "npz" => Ok(Self::Npz),
            "safetensors" => Ok(Self::Safetensors),
            "npy" => Ok(Self::Npy),
            "csv" => Ok(Self::Csv),
            _ => Err("its name does not end in .npz, .safetensors, .npy or .csv".into()),
        }
    }
}
