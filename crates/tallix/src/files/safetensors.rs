//! `.safetensors`.

use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use tallix_client::{Literal, SAFETENSORS_TYPES as TYPES};

use super::format::{Named, Outcome};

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
