//! Matches input files and `--public` patterns to a program's parameters.

use std::path::Path;

use tallix_client::{Argument, check_range};
use tallix_ir::Program;
use tallix_tensor::{Literal, NumberFormat, TensorType};

use crate::failure::Failure;
use crate::files;

fn names(program: &Program, position: usize) -> impl Iterator<Item = String> {
    std::iter::once(format!("arg{position}")).chain(program.argument_names[position].clone())
}

fn list(program: &Program) -> String {
    let count = program.argument_names.len();
    let shown: Vec<_> = (0..count.min(12)).map(|position| program.describe_argument(position)).collect();
    format!("the program has {count}: {}{}", shown.join(", "), if count > shown.len() { ", …" } else { "" })
}

/// Only `*` and `?` are special, since names hold brackets and quotes.
fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<_> = name.chars().collect();
    // Entry i says whether the pattern so far matches the first i characters.
    let start = (0..=name.len()).map(|length| length == 0).collect();
    let step = |before: Vec<bool>, symbol| {
        let matched = |i: usize| {
            if symbol == '*' {
                before[..=i].contains(&true)
            } else {
                i > 0 && before[i - 1] && (symbol == '?' || symbol == name[i - 1])
            }
        };
        (0..=name.len()).map(matched).collect()
    };
    pattern.chars().fold(start, step)[name.len()]
}

/// Whether each argument is secret.
pub fn secrecy(program: &Program, public: &[String]) -> Result<Vec<bool>, Failure> {
    let mut secret = vec![true; program.argument_names.len()];
    for pattern in public {
        let named: Vec<_> = (0..secret.len())
            .filter(|&position| names(program, position).any(|name| matches(pattern, &name)))
            .collect();
        if named.is_empty() {
            return Err(Failure::Usage(format!("--public {pattern} matches no argument; {}", list(program))));
        }
        // A parameter may be called `arg0` without being the first. Guessing could publish the wrong one.
        if named.len() > 1 && !pattern.contains(['*', '?']) {
            return Err(Failure::Usage(format!("--public {pattern} names more than one argument; {}", list(program))));
        }
        named.into_iter().for_each(|position| secret[position] = false);
    }
    Ok(secret)
}

/// The input in the parameter's type. A table fits any shape with the same axes longer than 1.
fn fit(input: Literal, is_table: bool, wanted: &TensorType) -> Result<Literal, String> {
    let long_axes = |shape: &[usize]| shape.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
    if input.shape() != wanted.shape && !(is_table && long_axes(input.shape()) == long_axes(&wanted.shape)) {
        return Err(format!("has shape {:?}, but the program takes {wanted}", input.shape()));
    }
    if !wanted.element.is_float() && input.element != wanted.element {
        let (low, high) = wanted.element.limits();
        if input.element.is_float() {
            return Err(format!("holds floats, but the program takes {wanted}"));
        }
        if let Some(position) = input.integers().iter().position(|value| !(low..=high).contains(value)) {
            return Err(format!(
                "does not fit {} at {:?}",
                wanted.element,
                tallix_tensor::shape::unravel(position, input.shape())
            ));
        }
    }
    let Literal { element, cells }: Literal =
        if input.element == wanted.element { input } else { input.convert(wanted.element) };

    Ok(Literal { element, cells: cells.reshape(&wanted.shape) })
}

pub fn load(
    program: &Program,
    inputs: &[String],
    secret: &[bool],
    format: NumberFormat,
) -> Result<Vec<Argument>, String> {
    let (types, mut values) = (program.argument_types(), vec![None; secret.len()]);
    for input in inputs {
        let (name, path) = match input.split_once('=') {
            Some((name, path)) if !Path::new(input).exists() => (Some(name), Path::new(path)),
            _ => (None, Path::new(input)),
        };
        for (name, value) in
            files::read(path, name).map_err(|reason| format!("cannot read {}: {reason}", path.display()))?
        {
            let position = (0..secret.len()).find(|&position| names(program, position).any(|own| own == name));
            let position = position
                .ok_or_else(|| format!("{} gives `{name}`, which is no argument; {}", path.display(), list(program)))?;
            let problem =
                |problem: String| format!("{} from {} {problem}", program.describe_argument(position), path.display());
            let value = fit(value, files::is_table(path), &types[position]).map_err(problem)?;
            if secret[position] {
                check_range(&value, format).map_err(problem)?;
            }
            if values[position].replace(value).is_some() {
                return Err(problem("is given twice".into()));
            }
        }
    }
    let argument = |(position, value): (usize, Option<Literal>)| match value {
        Some(value) => Ok(Argument { value, is_secret: secret[position] }),
        None => Err(format!("no input gives {}, a {}", program.describe_argument(position), types[position])),
    };
    values.into_iter().enumerate().map(argument).collect()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn only_star_and_question_mark_are_special() {
        assert!(matches("params['*']", "params['w']") && matches("arg?", "arg1") && matches("*", ""));
        assert!(!matches("arg[01]", "arg1") && !matches("arg?", "arg10") && !matches("arg", "arg1"));
    }
}
