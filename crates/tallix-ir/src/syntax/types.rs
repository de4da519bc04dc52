//! Types, in both languages.

use tallix_tensor::{ElementType, TensorType};

use super::Type;
use super::cursor::{Cursor, Parsed};
use crate::Diagnostic;
use crate::verify::check_size;

const DYNAMIC: &str = "dynamic shapes are not supported: a shape is public, and sets what the parties send";

fn tensor(offset: usize, element: &str, shape: Vec<usize>) -> Parsed<TensorType> {
    let refuse = |message| Diagnostic::new(offset, message);
    let element = match element {
        "complex" | "c64" | "c128" => {
            return Err(refuse(
                "complex numbers are not supported: pass their parts as real arrays".into(),
            ));
        }
        "index" => ElementType::I64,
        name => {
            ElementType::from_name(name).ok_or_else(|| refuse(format!("the element type `{name}` is not supported")))?
        }
    };
    check_size(&shape).map_err(|fault| refuse(fault.0))?;
    Ok(TensorType { element, shape })
}

impl Cursor<'_> {
    pub fn mlir_tensor_type(&mut self) -> Parsed<TensorType> {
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
        let tensor = tensor(offset, self.word()?, shape)?;
        self.expect(">").map(|()| tensor)
    }

    pub fn mlir_type(&mut self) -> Parsed<Type> {
        if self.eat("tuple") {
            self.list("<", ">", Self::mlir_type).map(Type::Tuple)
        } else if self.eat("!stablehlo.token") || self.eat("!mhlo.token") {
            Ok(Type::Tuple(Vec::new()))
        } else {
            self.mlir_tensor_type().map(Type::Tensor)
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
            tensor(offset, element, shape).map(Type::Tensor)
        }
    }
}
