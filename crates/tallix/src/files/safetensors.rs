//! `.safetensors`.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tallix_tensor::{ElementType, FloatType, Literal};

use super::format::{Named, Outcome};

const TYPES: [(Dtype, ElementType); 13] = [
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

pub fn read(bytes: &[u8]) -> Outcome<Named> {
    let tensor = |(name, view): (String, TensorView)| {
        let element = TYPES.iter().find(|(dtype, _)| *dtype == view.dtype());
        match element.and_then(|&(_, element)| Literal::from_bytes(element, view.shape(), view.data())) {
            Some(literal) => Ok((name, literal)),
            None => Err(format!("{name}: the type {} is not supported", view.dtype()).into()),
        }
    };
    SafeTensors::deserialize(bytes)?
        .tensors()
        .into_iter()
        .map(tensor)
        .collect()
}

pub fn encode(tensors: &Named) -> Outcome<Vec<u8>> {
    let bytes: Vec<_> = tensors.iter().map(|(_, literal)| literal.to_bytes()).collect();
    let mut views = Vec::new();
    for ((name, literal), bytes) in tensors.iter().zip(&bytes) {
        let (dtype, _) = TYPES
            .iter()
            .find(|(_, element)| *element == literal.element)
            .ok_or("the format lacks a result's type")?;
        views.push((name, TensorView::new(*dtype, literal.shape().to_vec(), bytes)?));
    }
    Ok(safetensors::serialize(views, None)?)
}
