//! Matches input files, stored values and `--public` patterns to a program's parameters.

use tallix_client::{Argument, Client, Error, Program, Source, StoredValue};
use tallix_ir::JAX_CONSTANT;
use tallix_tensor::units::check_range;
use tallix_tensor::{CellType, Cells, Literal, NumberFormat, TensorType};
use tallix_text::matches;

use crate::columns::ArgumentColumns;
use crate::failure::Failure;
use crate::files::{self, Expected, Input};
use crate::options::Inputs;

/// A message lists no more arguments.
const MOST_LISTED: usize = 12;

fn names(source: &Source, position: usize) -> impl Iterator<Item = String> {
    std::iter::once(format!("arg{position}")).chain(source.argument_names()[position].clone())
}

pub fn position_of(source: &Source, name: &str) -> Option<usize> {
    (0..source.argument_names().len()).find(|&position| names(source, position).any(|own| own == name))
}

fn list(source: &Source) -> String {
    let count = source.argument_names().len();
    let shown: Vec<_> = (0..count.min(MOST_LISTED))
        .map(|position| source.describe_argument(position))
        .collect();
    let is_unnamed = count > 0 && source.argument_names().iter().all(Option::is_none);
    let hint = if is_unnamed {
        " (for names, save it with debug_info=True)"
    } else {
        ""
    };
    let more = if count > shown.len() { ", …" } else { "" };
    format!(
        "the program has {count}: {}{more}{hint}{}",
        shown.join(", "),
        about_constants(source)
    )
}

/// Lines on the arguments that JAX has put before the function's own, if there are any.
fn about_constants(source: &Source) -> String {
    let names = source.argument_names();
    // HLO text does not mark them, but they alone have no names.
    let is_constant = |name: &&Option<String>| name.as_ref().is_none_or(|name| name.starts_with(JAX_CONSTANT));
    let is_marked = |name: &&Option<String>| name.is_some() && is_constant(name);
    let count = match names.iter().take_while(is_marked).count() {
        0 if names.iter().any(Option::is_some) => names.iter().take_while(is_constant).count(),
        marked => marked,
    };
    if count == 0 {
        return String::new();
    }
    format!(
        "\nnote: the function's own arguments start at arg{count}. Before them, JAX has put the arrays of over 1,024 \
         bytes that the function closes over or builds, and has left their values out of the text (`jax.const`).\
         \nhelp: give each with --input; it is secret unless --public names it. Or, if all parties may see them, call \
         jax.config.update(\"jax_embedded_constants_max_bytes\", -1) and lower the function again"
    )
}

/// Whether each argument is secret.
pub fn secrecy(source: &Source, public: &[String]) -> Result<Vec<bool>, Failure> {
    let mut secret = vec![true; source.argument_names().len()];
    for pattern in public {
        let named: Vec<_> = (0..secret.len())
            .filter(|&position| names(source, position).any(|name| matches(pattern, &name)))
            .collect();
        if named.is_empty() {
            return Err(Failure::Usage(format!(
                "--public {pattern} matches no argument; {}",
                list(source)
            )));
        }
        // A parameter may be called `arg0` without being the first. Guessing could publish the wrong one.
        if named.len() > 1 && !pattern.contains(['*', '?']) {
            return Err(Failure::Usage(format!(
                "--public {pattern} names more than one argument; {}",
                list(source)
            )));
        }
        named.into_iter().for_each(|position| secret[position] = false);
    }
    Ok(secret)
}

/// The input in the parameter's type. A table fits any shape with the same axes longer than 1.
fn fit(input: Literal, is_table: bool, wanted: &TensorType) -> Result<Literal, String> {
    let long_axes = |shape: &[usize]| shape.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
    if input.shape() != wanted.shape && !(is_table && long_axes(input.shape()) == long_axes(&wanted.shape)) {
        let has_more_columns = is_table && input.shape().len() == 2 && input.shape().last() > wanted.shape.last();
        let advice = if has_more_columns {
            "; pick its columns with --columns"
        } else {
            ""
        };
        return Err(format!(
            "has shape {:?}, but the program takes {wanted}{advice}",
            input.shape()
        ));
    }
    if !wanted.element.is_float() && input.element != wanted.element {
        let (low, high) = wanted.element.limits();
        if input.element.is_float() {
            let has_nan = input.floats().iter().any(|value| value.is_nan());
            let unfit = if has_nan { "a missing cell or a NaN" } else { "floats" };
            return Err(format!("holds {unfit}, but the program takes {wanted}"));
        }
        if let Some(position) = input.integers().iter().position(|value| !(low..=high).contains(value)) {
            return Err(format!(
                "does not fit {} at {:?}",
                wanted.element,
                tallix_tensor::shape::unravel(position, input.shape())
            ));
        }
    }
    let converted = if input.element == wanted.element {
        input
    } else {
        input.convert(wanted.element)
    };
    Ok(Literal::from_cells(
        wanted.element,
        converted.cells().reshape(&wanted.shape),
    ))
}

/// A program's arguments, as they are given one by one.
pub struct Arguments<'a> {
    program: &'a Program,
    given: Vec<Option<Argument>>,
    pub columns: ArgumentColumns<'a>,
    /// Whether to advise floats for an input that is out of range. A plan's runner has no such choice.
    pub may_choose_floats: bool,
}

impl<'a> Arguments<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            given: vec![None; program.secret().len()],
            columns: ArgumentColumns::new(program.source()),
            may_choose_floats: true,
        }
    }

    pub fn give(&mut self, position: usize, argument: Argument, from: &str) -> Result<(), Failure> {
        match self.given[position].replace(argument) {
            Some(_) => Err(Failure::Input(format!(
                "{} from {from} is given twice",
                self.program.source().describe_argument(position)
            ))),
            None => Ok(()),
        }
    }

    fn take_column_flags(&mut self, inputs: &Inputs) -> Result<(), Failure> {
        let source = self.program.source();
        let tables: Vec<_> = inputs
            .input
            .iter()
            .filter_map(|input| files::table_name(input))
            .collect();
        for (position, names) in self.columns.resolve(inputs.columns.get(&tables)?)? {
            if !tables.iter().any(|table| position_of(source, table) == Some(position)) {
                let argument = source.describe_argument(position);
                return Err(Failure::Usage(format!(
                    "--columns is for a .csv, and none gives {argument}"
                )));
            }
            self.columns.replace(position, names);
        }
        Ok(())
    }

    pub fn read(&mut self, inputs: &Inputs, format: NumberFormat) -> Result<(), Failure> {
        self.take_column_flags(inputs)?;
        let source = self.program.source();
        let types = source.argument_types();
        let wanted_elements = types.iter().map(TensorType::count).sum();
        for input in &inputs.input {
            let position = files::table_name(input).and_then(|name| position_of(source, name));
            let table = position.map_or_else(Expected::default, |position| Expected {
                columns: self.columns.of(position),
                may_be_missing: format.is_float(),
                count: Some(types[position].count()),
            });
            let input = files::read_input(input, wanted_elements, table)?;
            input.warn_of_unread_header();
            self.give_file(input, &types, format)?;
        }
        Ok(())
    }

    fn give_file(&mut self, input: Input, types: &[TensorType], format: NumberFormat) -> Result<(), Failure> {
        let source = self.program.source();
        let path = input.path.display().to_string();
        let is_table = input.skipped.is_some();
        let doubt = input.doubt().map(|doubt| format!("; {doubt}")).unwrap_or_default();
        for (name, value) in input.tensors {
            let Some(position) = position_of(source, &name) else {
                let known = list(source);
                return Err(Failure::Input(format!(
                    "{path} gives `{name}`, which is no argument; {known}"
                )));
            };
            let argument = source.describe_argument(position);
            let problem = |problem: String| Failure::Input(format!("{argument} from {path} {problem}"));
            let parts = if source.complex_arguments()[position] {
                "; that argument is complex, so give a complex array, or a last axis with the two parts"
            } else {
                ""
            };
            let misfit = |misfit| problem(format!("{misfit}{parts}{doubt}{}", about_constants(source)));
            let value = fit(value, is_table, &types[position]).map_err(misfit)?;
            // Otherwise the job checks the range itself.
            if self.program.secret()[position] && self.may_choose_floats {
                check_range(&value, format).map_err(|error| problem(format!("{error}, or pass --numbers float")))?;
            }
            self.give(position, Argument::Input(value), &path)?;
        }
        Ok(())
    }

    fn take(&mut self, position: usize) -> Result<Argument, Failure> {
        let source = self.program.source();
        let missing = || {
            Failure::Input(format!(
                "no --input gives {}, a {}{}",
                source.describe_argument(position),
                source.argument_types()[position],
                about_constants(self.program.source())
            ))
        };
        self.given[position].take().ok_or_else(missing)
    }

    /// The inputs of a plan's runner, who must give no other.
    pub fn chosen(self, positions: &[usize]) -> Result<Vec<Literal>, Failure> {
        let is_fixed = |position: &usize| self.given[*position].is_some() && !positions.contains(position);
        if let Some(position) = (0..self.given.len()).find(is_fixed) {
            let argument = self.program.source().describe_argument(position);
            return Err(Failure::Input(format!(
                "the plan itself says where {argument} comes from"
            )));
        }
        Ok(self
            .literals(|position| positions.contains(&position))?
            .into_iter()
            .flatten()
            .collect())
    }

    pub fn all(mut self) -> Result<Vec<Argument>, Failure> {
        (0..self.given.len()).map(|position| self.take(position)).collect()
    }

    /// The inputs at the positions that `is_needed` picks.
    pub fn literals(mut self, is_needed: impl Fn(usize) -> bool) -> Result<Vec<Option<Literal>>, Failure> {
        let mut literals = vec![None; self.given.len()];
        for position in (0..literals.len()).filter(|&position| is_needed(position)) {
            if let Argument::Input(literal) = self.take(position)? {
                literals[position] = Some(literal);
            }
        }
        Ok(literals)
    }
}

/// A stored value among a program's arguments.
pub struct Bound {
    pub value: String,
    /// The label that goes to each argument position.
    pub bindings: Vec<(usize, String)>,
    pub note: String,
}

/// Reads `[NAME=]VALUE[#LABEL]`. With NAME and no LABEL, a value's one tensor fills that argument, and otherwise NAME
/// is put before each label: `params` and `['w']`.
pub async fn bind(client: &Client, source: &Source, stored: &str) -> Result<Bound, Error> {
    let (name, value) = stored.split_once('=').unwrap_or(("", stored));
    let (value, labels, note): (_, Vec<_>, _) = match value.split_once('#') {
        // The value need not exist yet.
        Some((value, label)) => (value, vec![label.to_owned()], note_of(client, value).await?),
        None => {
            let StoredValue { tensors, note, .. } = client.describe(value).await?;
            (value, tensors.into_iter().map(|(label, _)| label).collect(), note)
        }
    };
    let alone = position_of(source, name).filter(|_| labels.len() == 1);
    let binding = |label: String| match alone.or_else(|| position_of(source, &format!("{name}{label}"))) {
        Some(position) => Ok((position, label)),
        None => Err(Error::Input(format!(
            "the value {value:?} gives `{name}{label}`, which is no argument; {}. Write NAME={value} to put NAME before its labels",
            list(source)
        ))),
    };
    Ok(Bound {
        value: value.into(),
        bindings: labels.into_iter().map(binding).collect::<Result<_, _>>()?,
        note,
    })
}

/// Empty if this client sees no such value.
pub async fn note_of(client: &Client, value: &str) -> Result<String, Error> {
    let found = client.list().await?.into_iter().find(|listed| listed.name == value);
    Ok(found.map(|listed| listed.note).unwrap_or_default())
}
