//! From the syntax tree to the IR: resolves names, inlines calls and flattens tuples.

mod bundles;
mod complex;
mod compositions;
mod custom_call;
mod dimensions;
mod ops;

use std::collections::HashMap;
use std::sync::Arc;

use tallix_tensor::{ElementType, TensorType};

use self::bundles::{Bundle, arrange, values};
use self::complex::{ComplexCall, Number, is_about_parts};
use crate::expand::Complex;
use crate::syntax::{Attribute, Attributes, Block, Body, Function, Module, Operation, Type, Use, in_pairs};
use crate::{Builder, Diagnostic, Fault, MAX_INSTRUCTIONS, MAX_NESTING, Op, Program, Region, Site, Unary, Value};

/// Inlining may meet this many ops for each that a program may have, since tuples and calls leave none behind.
const VISITS_PER_INSTRUCTION: usize = 4;
/// This many operands count as one more op.
const OPERANDS_PER_VISIT: usize = 4;

/// The attribute with which `tallix.reveal` marks an `optimization_barrier`.
const REVEAL_MARK: &str = "tallix_reveal";
/// That of `tallix.random`. The barrier's operand is a stand-in for XLA to run, of which only the type counts here.
const RANDOM_MARK: &str = "tallix_random";

/// An error from inside a region already has its place; one from the op itself is about to get it.
enum Failure {
    Placed(Diagnostic),
    Here(Fault),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Placed(diagnostic)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Here(fault)
    }
}

struct Lowering<'m, 'a> {
    functions: HashMap<&'a str, &'m Function<'a>>,
    builder: Builder,
    /// The names of each open block of the current function.
    scopes: Vec<HashMap<&'a str, Vec<Bundle>>>,
    depth: usize,
    /// The ops met so far.
    visited: usize,
    inlined_bytes: usize,
}

pub(crate) fn lower(module: &Module) -> Result<Program, Diagnostic> {
    let mut functions = HashMap::new();
    for function in &module.functions {
        if functions.insert(function.name, function).is_some() {
            return Err(Diagnostic::new(
                function.offset,
                format!("the function `{}` is defined twice", function.name),
            ));
        }
    }
    let entry = *functions
        .get(module.entry)
        .ok_or_else(|| Diagnostic::new(0, "the program has no function `main`"))?;
    let lowering = Lowering {
        functions,
        builder: Builder::default(),
        scopes: Vec::new(),
        depth: 0,
        visited: 0,
        inlined_bytes: 0,
    };
    lowering.main(entry).map_err(|failure| match failure {
        Failure::Placed(diagnostic) => diagnostic,
        Failure::Here(fault) => Diagnostic::new(entry.offset, fault.0),
    })
}

/// The name of a composite that is better lowered whole: its decomposition has coefficients too small for fixed point.
fn known_composite<'a>(attributes: &Attributes<'a>) -> Option<&'a str> {
    let name = attributes.text("name composite.name").ok()?.strip_prefix("chlo.")?;
    (name == "top_k" || Unary::from_name(name).is_some()).then_some(name)
}

impl<'m, 'a> Lowering<'m, 'a> {
    /// A complex argument or result is one real tensor, whose last axis has the two parts.
    fn main(mut self, entry: &'m Function<'a>) -> Result<Program, Failure> {
        let mut names = Vec::new();
        let mut declared = Vec::new();
        for parameter in &entry.body.parameters {
            declared.extend(parameter.declared.tensors());
            let is_tuple = matches!(parameter.declared, Type::Tuple(_));
            names.resize(declared.len(), parameter.label.clone().filter(|_| !is_tuple));
        }
        let as_given = |declared: &&Type| match declared {
            Type::Complex(part) => vec![in_pairs(part)],
            real => real.leaves(),
        };
        let parameters = self.begin_with(declared.iter().flat_map(as_given).collect())?;
        let mut arguments = Vec::new();
        for (declared, parameter) in declared.iter().zip(parameters) {
            match declared {
                Type::Complex(_) => arguments.extend(Complex::from_pairs(&mut self.builder, parameter)?.parts()),
                _ => arguments.push(parameter),
            }
        }

        let numbers = self.call(entry.name, arguments)?;
        let as_returned = |number: &Number| match *number {
            Number::Real(x) => Ok(x),
            Number::Complex(z) => z.to_pairs(&mut self.builder),
        };
        let results = numbers.iter().map(as_returned).collect::<Result<_, _>>()?;
        let main = self.builder.end_region(results);
        Ok(Program {
            complex_arguments: declared.iter().map(|declared| declared.is_complex()).collect(),
            complex_results: numbers.iter().map(|number| number.is_complex()).collect(),
            ..self.builder.finish(main, names)
        })
    }

    fn function(&self, name: &str) -> Result<&'m Function<'a>, Fault> {
        self.functions
            .get(name)
            .copied()
            .ok_or_else(|| format!("there is no function `{name}`").into())
    }

    fn visit(&mut self, ops: usize) -> Result<(), Fault> {
        self.visited += ops;
        match self.visited <= VISITS_PER_INSTRUCTION * MAX_INSTRUCTIONS {
            true => Ok(()),
            false => Err(format!("inlining takes the program past the limit of {MAX_INSTRUCTIONS} ops").into()),
        }
    }

    fn look_up(&self, used: &Use) -> Result<Bundle, Diagnostic> {
        let bundle = self
            .scopes
            .iter()
            .rev()
            .find_map(|scope| scope.get(used.name))
            .and_then(|bundles| bundles.get(used.index));
        bundle
            .cloned()
            .ok_or_else(|| Diagnostic::new(used.offset, format!("the value `{}` is not defined", used.name)))
    }

    fn look_up_all(&self, uses: &[Use]) -> Result<Vec<Bundle>, Diagnostic> {
        uses.iter().map(|used| self.look_up(used)).collect()
    }

    /// A name may stand for a wide tuple, so this counts as it goes.
    fn numbers(&mut self, bundles: &[Bundle]) -> Result<Vec<Number>, Fault> {
        let mut numbers = Vec::new();
        for bundle in bundles {
            let parts = bundle.add_leaves(&mut numbers);
            self.visit(parts / OPERANDS_PER_VISIT)?;
        }
        self.visit(bundles.len() / OPERANDS_PER_VISIT)?;
        Ok(numbers)
    }

    fn flatten(&mut self, bundles: &[Bundle]) -> Result<Vec<Value>, Fault> {
        Ok(values(&self.numbers(bundles)?))
    }

    /// Checks `values` against the types that the text declares for them, and arranges them so.
    fn as_declared<'t>(
        &self,
        what: &str,
        values: Vec<Value>,
        declared: impl IntoIterator<Item = &'t Type>,
    ) -> Result<Vec<Bundle>, Fault> {
        let declared: Vec<_> = declared.into_iter().cloned().collect();
        let wanted: Vec<_> = declared.iter().flat_map(Type::leaves).collect();
        let actual: Vec<_> = values
            .iter()
            .map(|&value| self.builder.type_of(value).clone())
            .collect();
        let list = |types: &[TensorType]| types.iter().map(TensorType::to_string).collect::<Vec<_>>().join(", ");
        if actual != wanted {
            let actual = list(&actual);
            let wanted = list(&wanted);
            return Err(format!("the {what} are ({actual}), but the text says ({wanted})").into());
        }
        Ok(arrange(&declared, values))
    }

    fn block(&mut self, block: &'m Block<'a>, arguments: Vec<Value>) -> Result<Vec<Number>, Failure> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let message = format!("calls and regions are recursive, or nest more than {MAX_NESTING} deep");
            return Err(Failure::Here(message.into()));
        }
        let declared = block.parameters.iter().map(|parameter| &parameter.declared);
        let arguments = self.as_declared("arguments", arguments, declared)?;
        let mut scope = HashMap::new();
        for (parameter, bundle) in block.parameters.iter().zip(arguments) {
            scope.insert(parameter.name, vec![bundle]);
        }
        self.scopes.push(scope);

        let outer_site = self.builder.site.clone();
        for operation in &block.operations {
            let site = Arc::new(Site {
                op: operation.name.clone(),
                offset: operation.offset,
                source: crate::syntax::nested_source(operation.source.as_ref(), outer_site.source.as_ref()),
                gives_pivots: false,
            });
            self.builder.site = site.clone();
            self.operation(operation).map_err(|failure| match failure {
                Failure::Placed(diagnostic) => diagnostic,
                Failure::Here(fault) => fault.at(&site),
            })?;
        }
        let results = self.look_up_all(&block.results)?;
        self.scopes.pop();
        self.builder.site = outer_site;
        self.depth -= 1;
        Ok(self.numbers(&results)?)
    }

    fn call(&mut self, name: &str, arguments: Vec<Value>) -> Result<Vec<Number>, Failure> {
        let function = self.function(name)?;
        let callers_scopes = std::mem::take(&mut self.scopes);
        self.inlined_bytes += function.length;
        crate::check_length(self.inlined_bytes)
            .map_err(|fault| Fault(format!("with its calls inlined, {}", fault.0)))?;
        let results = self.block(&function.body, arguments)?;
        self.scopes = callers_scopes;
        if let Some(declared) = &function.results {
            self.as_declared("function's results", values(&results), declared)
                .map_err(|fault| Diagnostic::new(function.offset, fault.0))?;
        }
        Ok(results)
    }

    fn inline(&mut self, body: &'m Body<'a>, arguments: Vec<Value>) -> Result<Vec<Value>, Failure> {
        let results = match body {
            Body::Inline(block) => self.block(block, arguments)?,
            Body::Named(name) => self.call(name, arguments)?,
        };
        Ok(values(&results))
    }

    fn operation(&mut self, operation: &'m Operation<'a>) -> Result<(), Failure> {
        self.visit(1)?;
        let bundles = self.look_up_all(&operation.operands)?;
        let values = self.structural(operation, &bundles)?;
        let mut results = self.as_declared("results", values, &operation.types)?.into_iter();
        let scope = self.scopes.last_mut().expect("a block is open");
        for &(name, count) in &operation.bindings {
            if scope.insert(name, results.by_ref().take(count).collect()).is_some() {
                return Err(Fault::from(format!("the value `{name}` is defined twice")).into());
            }
        }
        Ok(())
    }

    /// Lowers the ops that concern tuples and functions, and hands on the rest.
    fn structural(&mut self, operation: &'m Operation<'a>, bundles: &[Bundle]) -> Result<Vec<Value>, Failure> {
        let attributes = &operation.attributes;
        if let ("get_tuple_element", [Bundle::Tuple(elements)]) = (&operation.name[..], bundles) {
            let index = attributes.size("index slice", None)?;
            let element = elements
                .get(index..=index)
                .ok_or(Fault::from("the tuple has no such element"))?;
            return Ok(self.flatten(element)?);
        }
        let numbers = self.numbers(bundles)?;
        let operands = values(&numbers);
        let gives_complex = operation.types.iter().flat_map(Type::tensors).any(Type::is_complex);
        let is_complex = gives_complex || numbers.iter().any(|number| number.is_complex());

        let mut name = &operation.name[..];
        match name {
            // To XLA it is a barrier like any other.
            "optimization_barrier" | "opt_barrier" if attributes.get(REVEAL_MARK).is_some() => {
                return Ok(self.reveal(operands)?);
            }
            "optimization_barrier" | "opt_barrier" if attributes.get(RANDOM_MARK).is_some() => {
                return Ok(self.draw_secrets(&operands)?);
            }
            "tuple" | "optimization_barrier" | "opt_barrier" | "copy" | "sdy.sharding_constraint" | "sdy.reshard" => {
                return Ok(operands);
            }
            "call" | "composite" => match known_composite(attributes) {
                Some(known) => name = known,
                None => return Ok(values(&self.call(attributes.text("callee decomposition")?, operands)?)),
            },
            "case" | "if" | "conditional" => {
                let index = operands.first().ok_or(Fault::from("it needs a condition"))?;
                return self.branches(operation, *index, &bundles[1..]);
            }
            _ => {}
        }
        let mut regions = Vec::new();
        for body in &operation.regions {
            regions.push(self.region_of(body)?);
        }
        let callees = attributes.get("called_computations").map_or(&[][..], Attribute::items);
        for callee in callees.iter().filter_map(Attribute::text) {
            regions.push(self.named_region(callee)?);
        }
        let call = ops::Call {
            builder: &mut self.builder,
            attributes,
            operands,
            regions,
            results: operation.types.iter().flat_map(Type::leaves).collect(),
        };
        // A loop only carries its values, so two parts are as good as two tensors.
        if (is_complex && name != "while") || is_about_parts(name) {
            return Ok(ComplexCall { call, numbers }.lower(name)?);
        }
        Ok(call.lower(name)?)
    }

    fn name_the_op(&mut self, name: &str) {
        self.builder.site = Arc::new(Site {
            op: name.into(),
            ..Site::clone(&self.builder.site)
        });
    }

    fn reveal(&mut self, operands: Vec<Value>) -> Result<Vec<Value>, Fault> {
        self.name_the_op("tallix.reveal");
        operands
            .into_iter()
            .map(|x| self.builder.op(Op::Reveal, &[x]))
            .collect()
    }

    fn draw_secrets(&mut self, stand_ins: &[Value]) -> Result<Vec<Value>, Fault> {
        self.name_the_op("tallix.random");
        let types = self.builder.types_of(stand_ins);
        types
            .into_iter()
            .map(|result| self.builder.op(Op::SecretRandom(result), &[]))
            .collect()
    }

    /// HLO passes each branch an argument, which here becomes a capture. StableHLO passes none.
    fn branches(
        &mut self,
        operation: &'m Operation<'a>,
        index: Value,
        arguments: &[Bundle],
    ) -> Result<Vec<Value>, Failure> {
        let mut regions = Vec::new();
        for (position, body) in operation.regions.iter().enumerate() {
            self.builder.begin_region([]);
            let argument = self.flatten(arguments.get(position..=position).unwrap_or_default())?;
            let results = self.inline(body, argument)?;
            regions.push(self.builder.end_region(results));
        }
        // The text has the true branch first.
        let is_boolean = self.builder.element(index) == ElementType::Bool;
        if is_boolean {
            regions.reverse();
        }
        self.builder.site = Arc::new(Site {
            op: if is_boolean { "if" } else { "case" }.into(),
            ..Site::clone(&self.builder.site)
        });
        Ok(self.builder.emit(Op::Case, &[index], regions)?)
    }

    fn region_of(&mut self, body: &'m Body<'a>) -> Result<Region, Failure> {
        match body {
            Body::Named(name) => self.named_region(name),
            Body::Inline(block) => {
                let parameters = self.begin_region(block)?;
                self.block(block, parameters)
                    .map(|results| self.builder.end_region(values(&results)))
            }
        }
    }

    fn named_region(&mut self, name: &str) -> Result<Region, Failure> {
        let parameters = self.begin_region(&self.function(name)?.body)?;
        self.call(name, parameters)
            .map(|results| self.builder.end_region(values(&results)))
    }

    fn begin_region(&mut self, block: &Block) -> Result<Vec<Value>, Fault> {
        let types = block
            .parameters
            .iter()
            .flat_map(|parameter| parameter.declared.leaves());
        self.begin_with(types.collect())
    }

    fn begin_with(&mut self, types: Vec<TensorType>) -> Result<Vec<Value>, Fault> {
        // A parameter takes about the memory of two operands, and two of its axes that of one.
        let half_operands: usize = types.iter().map(|declared| 4 + declared.rank()).sum();
        self.visit(1 + half_operands / (2 * OPERANDS_PER_VISIT))?;
        Ok(self.builder.begin_region(types))
    }
}
