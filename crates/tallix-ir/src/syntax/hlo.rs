//! HLO text.

use std::collections::HashMap;
use std::sync::Arc;

use super::cursor::{Cursor, Parsed, is_word_char};
use super::location::{source_line, unescape};
use super::{Attribute, Block, Body, Function, Module, Operation, Parameter, Type, Use, dense, hlo_attribute};
use crate::Diagnostic;

/// The attributes that name an op's regions, in the order of those regions.
const REGIONS: [&str; 8] = [
    "condition",
    "body",
    "select",
    "scatter",
    "true_computation",
    "false_computation",
    "branch_computations",
    "to_apply",
];
const TABLES: [&str; 4] = ["FileNames", "FunctionNames", "FileLocations", "StackFrames"];

/// Every op may read the same row of a debug table, so longer ones are ignored.
const LONGEST_ROW: usize = 4096;

/// The rows of the debug tables, by table and number.
type Tables<'a> = HashMap<(&'a str, &'a str), &'a str>;

/// Parses what follows `HloModule`.
pub(super) fn parse(mut cursor: Cursor<'_>) -> Parsed<Module<'_>> {
    cursor.hlo_name()?;
    cursor.hlo_attributes()?;
    let mut tables = Tables::new();
    let mut functions = Vec::new();
    let mut entry = None;
    while cursor.peek().is_some() {
        let is_entry = cursor.eat("ENTRY ");
        let offset = cursor.offset();
        let name = cursor.hlo_name()?;
        if TABLES.contains(&name) {
            while cursor.peek().is_some_and(|c| c.is_ascii_digit()) {
                // A row is three strings, in a map that may be half empty.
                cursor.hold::<[&str; 3]>(2)?;
                let number = cursor.word()?;
                let row = if cursor.sees("\"") {
                    cursor.string()?
                } else {
                    cursor.bracketed()?
                };
                tables.insert((name, number), row);
            }
            continue;
        }
        if cursor.sees("(") {
            cursor.bracketed()?;
            cursor.expect("->")?;
            cursor.hlo_type()?;
        }
        let body = cursor.computation(&tables)?;
        let function = Function {
            name,
            offset,
            length: cursor.offset() - offset,
            body,
            results: None,
        };
        cursor.push(&mut functions, function)?;
        cursor.hlo_attributes()?;
        entry = entry.or(is_entry.then_some(name));
    }
    let last = functions.last().map(|function| function.name);
    let entry = entry.or(last).unwrap_or("main");
    Ok(Module { functions, entry })
}

/// The value of `key` in text like `line=3 file="a b"`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut cursor = Cursor::new(text.split_once(&format!("{key}="))?.1);
    if cursor.sees("\"") {
        cursor.string().ok()
    } else {
        cursor.word().ok()
    }
}

fn source(metadata: &str, tables: &Tables) -> Option<Arc<str>> {
    if let Some(path) = field(metadata, "source_file") {
        return Some(source_line(path, field(metadata, "source_line")?));
    }
    let row = |table, text, key| {
        tables
            .get(&(table, field(text, key)?))
            .copied()
            .filter(|row| row.len() <= LONGEST_ROW)
    };
    let frame = row("StackFrames", metadata, "stack_frame_id")?;
    let location = row("FileLocations", frame, "file_location_id")?;
    let path = row("FileNames", location, "file_name_id")?;
    Some(source_line(path, field(location, " line")?))
}

impl<'a> Cursor<'a> {
    pub fn hlo_name(&mut self) -> Parsed<&'a str> {
        self.eat("%");
        Some(self.take_while(|c| is_word_char(c) || c == '-'))
            .filter(|name| !name.is_empty())
            .ok_or_else(|| self.expected("a name"))
    }

    /// Each `, key=value`, with the value's text inside any quotes or braces.
    fn hlo_attributes(&mut self) -> Parsed<Vec<(&'a str, &'a str)>> {
        let mut attributes = Vec::new();
        while self.eat(",") {
            let key = self.hlo_name()?;
            self.expect("=")?;
            let value = match self.peek() {
                Some('"') => self.string()?,
                Some('{') => self.bracketed()?,
                _ => self.take_while(|c| !c.is_whitespace() && c != ',' && c != '}'),
            };
            self.push(&mut attributes, (key, value))?;
        }
        Ok(attributes)
    }

    fn hlo_operand(&mut self) -> Parsed<Use<'a>> {
        let mut ahead = self.clone();
        if ahead.sees("(") || (ahead.word().is_ok() && ahead.touches('[')) {
            self.hlo_type()?;
        }
        Ok(Use {
            offset: self.offset(),
            name: self.hlo_name()?,
            index: 0,
        })
    }

    /// What follows `parameter(`. Returns the parameter's position too.
    fn hlo_parameter(&mut self, name: &'a str, declared: Type) -> Parsed<(usize, Parameter<'a>)> {
        let position = self.size()?;
        self.expect(")")?;
        let metadata = self.hlo_attributes()?.into_iter().find(|(key, _)| *key == "metadata");
        let traced_name = metadata.and_then(|(_, metadata)| field(metadata, "op_name"));
        let unnumbered = name.rsplit_once('.').map_or(name, |(name, _)| name);
        let label = traced_name.unwrap_or(unnumbered);
        // XLA makes up such names.
        let label = (!label.starts_with("Arg_")).then(|| unescape(label));
        Ok((position, Parameter { name, declared, label }))
    }

    fn computation(&mut self, tables: &Tables) -> Parsed<Block<'a>> {
        let start = self.offset();
        self.expect("{")?;
        let mut parameters = Vec::new();
        let mut operations = Vec::new();
        let mut root = None;
        let mut last = None;
        while !self.eat("}") {
            let is_root = self.eat("ROOT ");
            let result = Use {
                offset: self.offset(),
                name: self.hlo_name()?,
                index: 0,
            };
            root = root.or(is_root.then_some(result));
            last = Some(result);
            self.expect("=")?;
            let declared = self.hlo_type()?;
            if self.eat("parameter(") {
                let numbered = self.hlo_parameter(result.name, declared)?;
                self.push(&mut parameters, numbered)?;
            } else {
                let operation = self.instruction(result.name, declared, tables)?;
                self.push(&mut operations, operation)?;
            }
        }
        parameters.sort_by_key(|(position, _)| *position);
        if !parameters.iter().map(|(position, _)| *position).eq(0..parameters.len()) {
            return Err(Diagnostic::new(
                start,
                "the parameters of this computation are not numbered 0, 1, 2, …",
            ));
        }
        let result = root
            .or(last)
            .ok_or_else(|| Diagnostic::new(start, "this computation is empty"))?;
        Ok(Block {
            parameters: parameters.into_iter().map(|(_, parameter)| parameter).collect(),
            operations,
            results: vec![result],
        })
    }

    fn instruction(&mut self, result: &'a str, declared: Type, tables: &Tables) -> Parsed<Operation<'a>> {
        let offset = self.offset();
        let name = self.hlo_name()?;
        let name = match name {
            "broadcast" => "broadcast_in_dim".into(),
            "dot" => "dot_general".into(),
            "topk" => "top_k".into(),
            "fusion" => "call".into(),
            _ => name.replace('-', "_"),
        };
        let mut operation = Operation {
            name,
            offset,
            bindings: vec![(result, 1)],
            ..Operation::default()
        };
        match &declared {
            Type::Tensor(_) | Type::Complex(_) if operation.name == "constant" => {
                let value = dense::parse(self.bracketed()?, offset, &declared)?;
                operation.attributes.push("value", value);
            }
            _ => operation.operands = self.list("(", ")", Self::hlo_operand)?,
        }
        operation.types = vec![declared];
        let mut attributes = self.hlo_attributes()?;
        attributes.sort_by_key(|(key, _)| REGIONS.iter().position(|region| region == key));
        for (key, value) in attributes {
            let callee = |name: &'a str| name.trim().trim_start_matches('%');
            if key != "metadata" {
                self.hold::<(&str, Attribute)>(hlo_attribute::most_parts(key, value))?;
            }
            match key {
                "metadata" => operation.source = source(value, tables),
                "to_apply" | "calls" if operation.name == "call" => {
                    operation.attributes.push("callee", Attribute::Text(callee(value)))
                }
                _ if REGIONS.contains(&key) => operation
                    .regions
                    .extend(value.split(',').map(|name| Body::Named(callee(name)))),
                _ => hlo_attribute::add(&mut operation.attributes, key, value),
            }
        }
        Ok(operation)
    }
}
