//! Program text as a tree of names and attributes, which all the languages share. Nothing is checked here but syntax.

mod attribute;
mod cursor;
mod dense;
mod hlo;
mod hlo_attribute;
mod location;
mod mlir;
mod types;

use std::sync::Arc;

pub(crate) use attribute::{Attribute, Attributes};
pub(crate) use location::nested_source;
use tallix_tensor::TensorType;

use crate::Diagnostic;

#[derive(Clone, PartialEq)]
pub(crate) enum Type {
    Tensor(TensorType),
    /// With the type of each of its two parts.
    Complex(TensorType),
    /// A token is an empty tuple.
    Tuple(Vec<Type>),
}

impl Type {
    pub fn leaves(&self) -> Vec<TensorType> {
        match self {
            Self::Tensor(tensor) => vec![tensor.clone()],
            Self::Complex(part) => vec![part.clone(); 2],
            Self::Tuple(elements) => elements.iter().flat_map(Self::leaves).collect(),
        }
    }

    /// The types in it that are no tuples.
    pub fn tensors(&self) -> Vec<&Self> {
        match self {
            Self::Tuple(elements) => elements.iter().flat_map(Self::tensors).collect(),
            tensor => vec![tensor],
        }
    }

    pub fn is_complex(&self) -> bool {
        matches!(self, Self::Complex(_))
    }
}

/// Complex numbers as one real tensor, whose last axis has the two parts.
pub(crate) fn in_pairs(part: &TensorType) -> TensorType {
    TensorType::new(part.element, &[&part.shape[..], &[2]].concat())
}

/// A use of `%name#index`.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    pub name: &'a str,
    pub index: usize,
    pub offset: usize,
}

#[derive(Clone)]
pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub declared: Type,
    /// What the user called it.
    pub label: Option<String>,
}

#[derive(Default)]
pub(crate) struct Block<'a> {
    pub parameters: Vec<Parameter<'a>>,
    pub operations: Vec<Operation<'a>>,
    pub results: Vec<Use<'a>>,
}

pub(crate) enum Body<'a> {
    Inline(Block<'a>),
    /// A function by name, as HLO gives its regions.
    Named(&'a str),
}

#[derive(Default)]
pub(crate) struct Operation<'a> {
    /// Without its dialect, and with underscores.
    pub name: String,
    pub offset: usize,
    pub source: Option<Arc<str>>,
    /// The names of the results, and how many each stands for.
    pub bindings: Vec<(&'a str, usize)>,
    pub operands: Vec<Use<'a>>,
    pub attributes: Attributes<'a>,
    pub regions: Vec<Body<'a>>,
    pub types: Vec<Type>,
}

pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub offset: usize,
    /// Of its text.
    pub length: usize,
    pub body: Block<'a>,
    /// HLO declares none.
    pub results: Option<Vec<Type>>,
}

pub(crate) struct Module<'a> {
    pub functions: Vec<Function<'a>>,
    pub entry: &'a str,
}

pub(crate) fn parse(text: &str) -> Result<Module<'_>, Diagnostic> {
    let mut cursor = cursor::Cursor::new(text);
    cursor.eat("\u{feff}");
    if cursor.eat("HloModule") {
        hlo::parse(cursor)
    } else {
        mlir::parse(cursor)
    }
}
