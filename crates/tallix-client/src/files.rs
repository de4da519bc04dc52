//! Tensors that stay in a `.safetensors` file, and are read a piece at a time.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tallix_tensor::units::{RangeError, check_range};
use tallix_tensor::{ElementType, FloatType, Literal, NumberFormat, TensorType, shape};
use thiserror::Error;

use crate::error::Error;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// A file begins with the length of its header.
const LENGTH_BYTES: u64 = 8;

/// For the command, and no part of the stable interface.
pub const SAFETENSORS_TYPES: [(Dtype, ElementType); 13] = [
    (Dtype::BOOL, ElementType::Bool),
    (Dtype::I8, ElementType::Signed(8)),
    (Dtype::I16, ElementType::Signed(16)),
    (Dtype::I32, ElementType::I32),
    (Dtype::I64, ElementType::I64),
    (Dtype::U8, ElementType::Unsigned(8)),
    (Dtype::U16, ElementType::Unsigned(16)),
    (Dtype::U32, ElementType::Unsigned(32)),
    (Dtype::U64, ElementType::Unsigned(64)),
    (Dtype::BF16, ElementType::Float(FloatType::BF16)),
    (Dtype::F16, ElementType::Float(FloatType::F16)),
    (Dtype::F32, ElementType::F32),
    (Dtype::F64, ElementType::F64),
];

#[derive(Debug, Error)]
enum Flaw {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is not a regular file")]
    Irregular,
    #[error("it does not begin with the header of a .safetensors file")]
    NoHeader,
    #[error("its header is malformed: {0}")]
    Header(#[from] serde_json::Error),
    #[error("its header describes {described} bytes of tensors, and it has {present}")]
    Length { described: u64, present: u64 },
    #[error("{label:?}: the type {dtype} is not supported")]
    Type { label: String, dtype: Dtype },
}

fn unreadable(path: &Path, reason: impl Display) -> Error {
    Error::Input(format!("cannot read {}: {reason}", path.display()))
}

#[derive(Debug)]
struct OpenFile {
    path: PathBuf,
    file: File,
}

#[derive(Clone, Debug)]
pub(crate) struct FileTensor {
    pub label: String,
    pub of: TensorType,
    source: Arc<OpenFile>,
    /// Of its first element in the file.
    offset: u64,
}

/// Reads only the header. The tensors are in the file's order.
pub(crate) fn open(path: &Path) -> Result<Vec<FileTensor>, Error> {
    tensors_in(path).map_err(|flaw| unreadable(path, flaw))
}

fn tensors_in(path: &Path) -> Result<Vec<FileTensor>, Flaw> {
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(Flaw::Irregular);
    }
    let file = File::open(path)?;
    let (header, data_offset) = read_header(&file)?;
    let path = path.to_owned();
    let source = Arc::new(OpenFile { path, file });

    let tensor = |(label, info): (String, &TensorInfo)| {
        let dtype = info.dtype;
        let Some(&(_, element)) = SAFETENSORS_TYPES.iter().find(|(known, _)| *known == dtype) else {
            return Err(Flaw::Type { label, dtype });
        };
        Ok(FileTensor {
            label,
            of: TensorType::new(element, &info.shape),
            source: source.clone(),
            offset: data_offset + info.data_offsets.0 as u64,
        })
    };
    let mut tensors: Vec<_> = header.tensors().into_iter().map(tensor).collect::<Result<_, _>>()?;
    tensors.sort_by_key(|tensor| (tensor.offset, tensor.label.clone()));
    Ok(tensors)
}

/// The header, and where it ends. Parsing it checks that the tensors' shapes fill their offsets, with no gaps.
fn read_header(mut file: &File) -> Result<(Metadata, u64), Flaw> {
    let file_bytes = file.metadata()?.len();
    let after_length = file_bytes.checked_sub(LENGTH_BYTES).ok_or(Flaw::NoHeader)?;
    let mut length = [0; LENGTH_BYTES as usize];
    file.read_exact(&mut length)?;
    let header_bytes = u64::from_le_bytes(length);
    if header_bytes > after_length.min(MAX_HEADER_BYTES) {
        return Err(Flaw::NoHeader);
    }

    let mut text = vec![0; header_bytes as usize];
    file.read_exact(&mut text)?;
    let header: Metadata = serde_json::from_slice(&text)?;
    let described = header.data_len() as u64;
    let present = after_length - header_bytes;
    if described != present {
        return Err(Flaw::Length { described, present });
    }
    Ok((header, LENGTH_BYTES + header_bytes))
}

impl FileTensor {
    pub fn count(&self) -> usize {
        shape::count(&self.of.shape)
    }

    /// These elements, as a vector.
    pub fn read(&self, range: Range<usize>) -> Result<Literal, Error> {
        let OpenFile { path, file } = &*self.source;
        let size = self.of.element.bits().div_ceil(8) as usize;
        let mut bytes = vec![0; range.len() * size];
        file.read_exact_at(&mut bytes, self.offset + (range.start * size) as u64)
            .map_err(|error| unreadable(path, error))?;
        Ok(Literal::from_bytes(self.of.element, &[range.len()], &bytes).expect("the bytes fill the shape"))
    }

    /// For a piece that begins at the element `first`.
    pub fn check_range(&self, piece: &Literal, first: usize, format: NumberFormat) -> Result<(), RangeError> {
        check_range(piece, format).map_err(|problem| problem.within(&self.of.shape, first))
    }
}
