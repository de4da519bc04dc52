//! Types, in both languages.

use tallix_tensor::{ElementType, TensorType};

use super::cursor::{Cursor, Parsed};
use super::{Type, in_pairs};
use crate::Diagnostic;
use crate::verify::check_size;

const DYNAMIC: &str = "dynamic shapes are not supported: a shape is public, and sets what the parties send";

fn tensor(offset: usize, element: &str, shape: Vec<usize>) -> Parsed<Type> {
    let refuse = |message| Diagnostic::new(offset, message);
    let part = |element| TensorType::new(element, &shape);
    let declared = match element {
        "c64" => Type::Complex(part(ElementType::F32)),
        "c128" => Type::Complex(part(ElementType::F64)),
        "index" => Type::Tensor(part(ElementType::I64)),
        name => match ElementType::from_name(name) {
            Some(element) => Type::Tensor(part(element)),
            None => return Err(refuse(format!("the element type `{name}` is not supported"))),
        },
    };
    match &declared {
        Type::Complex(part) => check_size(&in_pairs(part).shape),
        _ => check_size(&shape),
    }
    .map_err(|fault| refuse(fault.0))?;
    Ok(declared)
}

impl Cursor<'_> {
    pub fn mlir_tensor_type(&mut self) -> Parsed<Type> {
        let offset = self.offset();
        let mut shape = Vec::new();
        if !self.eat("tensor<") {
            return Err(self.expected("a tensor type"));
        }
        while self.peek().is_some_and(|c| c.is_ascii_digit()) {
            self.size().and_then(|size| self.push(&mut shape, size))?;
            self.expect("x")?;
        }
        if self.sees("?") || self.sees("*") {
            return Err(self.error(DYNAMIC));
        }
        self.eat("!");
        let element = if self.eat("complex<f32>") {
            "c64"
        } else if self.eat("complex<f64>") {
            "c128"
        } else {
            self.word()?
        };
        let tensor = tensor(offset, element, shape)?;
        self.expect(">").map(|()| tensor)
    }

    pub fn mlir_type(&mut self) -> Parsed<Type> {
        if self.eat("tuple") {
            self.list("<", ">", Self::mlir_type).map(Type::Tuple)
        } else if self.eat("!stablehlo.token") || self.eat("!mhlo.token") {
            Ok(Type::Tuple(Vec::new()))
        } else {
            self.mlir_tensor_type()
        }
    }

    pub fn hlo_type(&mut self) -> Parsed<Type> {
        if self.sees("(") {
            return self.list("(", ")", Self::hlo_type).map(Type::Tuple);
        }
        let offset = self.offset();
        let element = self.word()?;
        let shape = self.list("[", "]", |cursor| {
            if cursor.sees("<=") || cursor.sees("?") {
                Err(cursor.error(DYNAMIC))
            } else {
                cursor.size()
            }
        })?;
        // A layout does not change what a program means.
        if self.touches('{') {
            self.bracketed()?;
        }
        if element == "token" {
            Ok(Type::Tuple(Vec::new()))
        } else {
            tensor(offset, element, shape)
        }
    }
}
