//! StableHLO and MHLO text, in pretty and generic form.

use super::cursor::{Cursor, Parsed, is_word_char};
use super::location::Locations;
use super::{Attribute, Block, Body, Function, Module, Operation, Parameter, Type, Use};
use crate::{Diagnostic, JAX_CONSTANT};

pub(super) fn parse(cursor: Cursor<'_>) -> Parsed<Module<'_>> {
    let mut parser = Parser {
        locations: Locations::new(cursor.text),
        cursor,
        functions: Vec::new(),
    };
    while parser.cursor.peek().is_some() {
        parser.item()?;
    }
    let entry = if let [only] = &parser.functions[..] {
        only.name
    } else {
        "main"
    };
    Ok(Module {
        functions: parser.functions,
        entry,
    })
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    locations: Locations<'a>,
    functions: Vec<Function<'a>>,
}

impl<'a> Cursor<'a> {
    fn value_name(&mut self) -> Parsed<&'a str> {
        self.expect("%")?;
        Ok(self.take_while(|c| is_word_char(c) || c == '-'))
    }

    fn operand(&mut self) -> Parsed<Use<'a>> {
        let offset = self.offset();
        let name = self.value_name()?;
        let has_index = self.touches('#') && self.eat("#");
        let index = if has_index { self.size()? } else { 0 };
        Ok(Use { name, index, offset })
    }

    fn location(&mut self) -> Parsed<&'a str> {
        if self.sees("loc(") && self.eat("loc") {
            self.bracketed()
        } else {
            Ok("")
        }
    }

    fn skip_record(&mut self) -> Parsed<()> {
        if self.sees("{") {
            self.bracketed().map(drop)
        } else {
            Ok(())
        }
    }

    /// Types in parentheses, or with commas between them.
    fn types(&mut self) -> Parsed<Vec<Type>> {
        if self.sees("(") {
            return self.list("(", ")", |cursor| {
                cursor
                    .mlir_type()
                    .and_then(|parsed| cursor.skip_record().map(|()| parsed))
            });
        }
        let mut types = vec![self.mlir_type()?];
        loop {
            let mut ahead = self.clone();
            if !(ahead.eat(",") && ["tensor<", "tuple<", "!"].iter().any(|start| ahead.sees(start))) {
                return Ok(types);
            }
            self.expect(",")?;
            self.mlir_type().and_then(|next| self.push(&mut types, next))?;
        }
    }

    /// The types after the arrow, or all of them if there is none.
    pub fn function_type(&mut self) -> Parsed<Vec<Type>> {
        let types = self.types()?;
        if self.eat("->") { self.types() } else { Ok(types) }
    }

    /// The `[1:5:2, 0:4]` of a slice, or the `[1]` of a tuple element.
    pub fn span(&mut self) -> Parsed<Attribute<'a>> {
        let mut bounds = vec![Attribute::Text(self.word()?)];
        while self.eat(":") {
            self.word()
                .and_then(|bound| self.push(&mut bounds, Attribute::Text(bound)))?;
        }
        Ok(Attribute::List(bounds))
    }
}

impl<'a> Parser<'a> {
    fn item(&mut self) -> Parsed<()> {
        let offset = self.cursor.offset();
        let cursor = &mut self.cursor;
        if cursor.eat("#") || cursor.eat("sdy.mesh") || cursor.eat("\"sdy.mesh\"") {
            cursor.take_while(|c| c != '\n');
        } else if cursor.eat("module") {
            self.pretty_module()?;
        } else if cursor.eat("\"builtin.module\"()") {
            self.generic_module()?;
        } else if cursor.eat("func.func") {
            let function = self.pretty_function(offset)?;
            self.cursor.push(&mut self.functions, function)?;
        } else if cursor.sees("\"func.func\"") {
            let function = self.generic_function(offset)?;
            self.cursor.push(&mut self.functions, function)?;
        } else {
            return Err(
                cursor.expected("`module`, `func.func` or `HloModule`: a program is StableHLO, MHLO or HLO text")
            );
        }
        self.cursor.location().map(drop)
    }

    fn pretty_module(&mut self) -> Parsed<()> {
        if self.cursor.sees("@") {
            self.cursor.symbol()?;
        }
        if self.cursor.eat("attributes") {
            self.cursor.skip_record()?;
        }
        self.items()
    }

    fn generic_module(&mut self) -> Parsed<()> {
        if self.cursor.sees("<") {
            self.cursor.bracketed()?;
        }
        self.cursor.expect("(")?;
        self.items()?;
        self.cursor.expect(")")?;
        self.cursor.skip_record()?;
        self.cursor.expect(":")?;
        self.cursor.function_type().map(drop)
    }

    fn pretty_function(&mut self, offset: usize) -> Parsed<Function<'a>> {
        // `public` or `private`.
        self.cursor.take_while(is_word_char);
        let name = self.cursor.symbol()?;
        let parameters = self.parameters()?;
        let results = if self.cursor.eat("->") {
            self.cursor.types()?
        } else {
            Vec::new()
        };
        if self.cursor.eat("attributes") {
            self.cursor.skip_record()?;
        }
        let body = self.block(parameters)?;
        Ok(Function {
            name,
            offset,
            length: self.cursor.offset() - offset,
            body,
            results: Some(results),
        })
    }

    fn generic_function(&mut self, offset: usize) -> Parsed<Function<'a>> {
        let mut function = self.operation()?;
        let (Ok(name), Some(Body::Inline(body))) = (function.attributes.text("sym_name"), function.regions.pop())
        else {
            return Err(Diagnostic::new(offset, "a function needs a name and a body"));
        };
        Ok(Function {
            name,
            offset,
            length: self.cursor.offset() - offset,
            body,
            results: None,
        })
    }

    fn items(&mut self) -> Parsed<()> {
        self.cursor.expect("{")?;
        self.cursor.enter()?;
        while !self.cursor.eat("}") {
            self.item()?;
        }
        self.cursor.leave();
        Ok(())
    }

    fn parameters(&mut self) -> Parsed<Vec<Parameter<'a>>> {
        let mut constant_names = (0..).map(|number: usize| format!("{JAX_CONSTANT}{number}"));
        self.cursor.list("(", ")", |cursor| {
            let name = cursor.value_name()?;
            cursor.expect(":")?;
            let declared = cursor.mlir_type()?;
            let attributes = if cursor.sees("{") { cursor.bracketed()? } else { "" };
            let is_constant = attributes
                .split(',')
                .any(|attribute| attribute.trim() == "jax.const = true");
            let location = cursor.location()?;
            let label = if is_constant {
                constant_names.next()
            } else {
                self.locations.label(location)
            };
            cursor
                .hold::<u8>(label.as_ref().map_or(0, String::len))
                .map(|()| Parameter { name, declared, label })
        })
    }

    /// A block in braces. If it has a header, that gives its parameters.
    fn block(&mut self, parameters: Vec<Parameter<'a>>) -> Parsed<Block<'a>> {
        let mut block = Block {
            parameters,
            ..Block::default()
        };
        self.cursor.expect("{")?;
        self.cursor.enter()?;
        if self.cursor.eat("^") {
            self.cursor.word()?;
            if self.cursor.sees("(") {
                block.parameters = self.parameters()?;
            }
            self.cursor.expect(":")?;
        }
        loop {
            let operation = self.operation()?;
            if operation.name == "return" {
                self.cursor.leave();
                return self.cursor.expect("}").map(|()| Block {
                    results: operation.operands,
                    ..block
                });
            }
            self.cursor.push(&mut block.operations, operation)?;
        }
    }

    fn operation(&mut self) -> Parsed<Operation<'a>> {
        let mut operation = Operation::default();
        let cursor = &mut self.cursor;
        while cursor.sees("%") {
            let binding = (cursor.value_name()?, if cursor.eat(":") { cursor.size()? } else { 1 });
            cursor.push(&mut operation.bindings, binding)?;
            if !cursor.eat(",") {
                cursor.expect("=")?;
                break;
            }
        }
        operation.offset = cursor.offset();
        let is_generic = cursor.sees("\"");
        let name = if is_generic {
            cursor.string()?
        } else {
            cursor.word().map_err(|_| cursor.expected("an op or `return`"))?
        };
        let dialects = ["stablehlo.", "mhlo.", "chlo.", "func."];
        operation.name = dialects
            .iter()
            .find_map(|dialect| name.strip_prefix(dialect))
            .unwrap_or(name)
            .into();
        match &operation.name[..] {
            _ if is_generic => self.generic_form(&mut operation)?,
            "while" => self.loop_form(&mut operation)?,
            "reduce" => self.reduce_form(&mut operation)?,
            "scan" => self.scan_form(&mut operation)?,
            _ => self.pretty_form(&mut operation)?,
        }
        operation.source = self.locations.source(self.cursor.location()?);
        Ok(operation)
    }

    fn generic_form(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        operation.operands = self.cursor.list("(", ")", Cursor::operand)?;
        if self.cursor.eat("<") {
            operation.attributes = self.cursor.record("{", "}")?;
            self.cursor.expect(">")?;
        }
        if self.cursor.eat("(") {
            while !self.cursor.eat(")") {
                self.block(Vec::new())
                    .and_then(|block| self.cursor.push(&mut operation.regions, Body::Inline(block)))?;
                self.cursor.eat(",");
            }
        }
        if self.cursor.sees("{") {
            operation.attributes.0.extend(self.cursor.record("{", "}")?.0);
        }
        self.cursor.expect(":")?;
        operation.types = self.cursor.function_type()?;
        Ok(())
    }

    /// What nearly all pretty forms share: operands, keywords and `name = value` in any order, and then types.
    fn pretty_form(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        let cursor = &mut self.cursor;
        let attributes = &mut operation.attributes;
        while !cursor.eat(":") {
            let known = attributes.0.len();
            match cursor.peek() {
                Some('}') => return Ok(()),
                _ if cursor.sees("loc(") => return Ok(()),
                Some('%') => cursor
                    .operand()
                    .and_then(|operand| cursor.push(&mut operation.operands, operand))?,
                Some('(' | ')' | ',') => drop(cursor.take_while(|c| "(),".contains(c))),
                Some('@') => attributes.push("callee", cursor.attribute()?),
                Some('"') => attributes.push("name", cursor.attribute()?),
                Some('[') => attributes.push("slice", Attribute::List(cursor.list("[", "]", Cursor::span)?)),
                Some('{') => attributes.0.extend(cursor.record("{", "}")?.0),
                Some('<') => drop(cursor.bracketed()?),
                _ if cursor.sees("dense") => {
                    attributes.push("value", cursor.attribute()?);
                    operation
                        .types
                        .extend(attributes.get("value").and_then(Attribute::declared));
                    return Ok(());
                }
                _ => {
                    let name = cursor
                        .word()
                        .map_err(|_| cursor.expected("an operand, an attribute or `:`"))?;
                    let value = if cursor.eat("=") {
                        cursor.attribute()?
                    } else {
                        Attribute::Skipped
                    };
                    attributes.push(name, value);
                }
            }
            cursor.hold::<(&str, Attribute)>(attributes.0.len() - known)?;
        }
        attributes.0.shrink_to_fit();
        // Without an arrow, the results have the last types of the list.
        let mut types = cursor.function_type()?;
        let results = operation
            .bindings
            .iter()
            .fold(0usize, |sum, (_, count)| sum.saturating_add(*count));
        operation.types = types.split_off(types.len().saturating_sub(results));
        Ok(())
    }

    fn loop_form(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        let carried = self.cursor.list("(", ")", |cursor| {
            let name = cursor.value_name()?;
            cursor.expect("=")?;
            Ok((name, cursor.operand()?))
        })?;
        if self.cursor.eat(":") {
            operation.types = self.cursor.types()?;
        }
        if self.cursor.eat("attributes") {
            self.cursor.skip_record()?;
        }
        operation.operands = carried.iter().map(|&(_, start)| start).collect();
        let parameter = |(&(name, _), declared): (&(&'a str, Use), &Type)| Parameter {
            name,
            declared: declared.clone(),
            label: None,
        };
        let parameters: Vec<_> = carried.iter().zip(&operation.types).map(parameter).collect();
        for keyword in ["cond", "do"] {
            self.cursor.expect(keyword)?;
            operation.regions.push(Body::Inline(self.block(parameters.clone())?));
        }
        Ok(())
    }

    /// `(%x) inits (%start) dimension=1 attributes {…} { body } : types`
    fn scan_form(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        operation.operands = self.cursor.list("(", ")", Cursor::operand)?;
        self.cursor.expect("inits")?;
        operation.operands.extend(self.cursor.list("(", ")", Cursor::operand)?);
        self.cursor.expect("dimension")?;
        self.cursor.expect("=")?;
        operation.attributes.push("dimension", self.cursor.attribute()?);
        if self.cursor.eat("attributes") {
            operation.attributes.0.extend(self.cursor.record("{", "}")?.0);
        }
        operation.regions.push(Body::Inline(self.block(Vec::new())?));
        self.cursor.expect(":")?;
        operation.types = self.cursor.function_type()?;
        Ok(())
    }

    fn reduce_form(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        let mut starts = Vec::new();
        while self.cursor.eat("(") {
            operation.operands.push(self.cursor.operand()?);
            self.cursor.hold::<Use>(2)?;
            self.cursor.expect("init:")?;
            starts.push(self.cursor.operand()?);
            self.cursor.expect(")")?;
            self.cursor.eat(",");
        }
        operation.operands.extend(starts);
        if self.cursor.eat("applies") {
            let name = self.cursor.word()?;
            operation
                .attributes
                .push("applies", Attribute::Text(name.rsplit('.').next().unwrap_or(name)));
        }
        self.pretty_form(operation)?;
        if self.cursor.eat("reducer") {
            // The parameters are printed in pairs, one pair for each operand.
            let mut left = Vec::new();
            let mut right = Vec::new();
            while self.cursor.sees("(") {
                let mut pair = self.parameters()?;
                right.extend(pair.pop());
                left.extend(pair);
            }
            operation
                .regions
                .push(Body::Inline(self.block([left, right].concat())?));
        }
        Ok(())
    }
}
