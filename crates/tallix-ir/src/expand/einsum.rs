//! `einsum` and `unary_einsum`.

use crate::verify::require;
use crate::{Builder, Direction, DotAxes, Fault, Value};

/// A tensor with a letter for each axis.
struct Term {
    value: Value,
    letters: Vec<char>,
}

impl Term {
    fn axes(&self, letters: &[char]) -> Vec<usize> {
        letters
            .iter()
            .filter_map(|letter| self.letters.iter().position(|own| own == letter))
            .collect()
    }

    /// Takes the diagonal wherever a letter repeats, and sums over the letters that nothing else `needs`.
    fn reduced(mut self, builder: &mut Builder, needs: impl Fn(char) -> bool) -> Result<Self, Fault> {
        let mut summed = Vec::new();
        for (axis, &letter) in self.letters.iter().enumerate() {
            let first = self.axes(&[letter])[0];
            if first != axis {
                let shape = builder.shape(self.value);
                let (here, there) = (builder.iota(&shape, axis)?, builder.iota(&shape, first)?);
                let (on_diagonal, zero) = (
                    builder.compare(Direction::Equal, here, there)?,
                    builder.full(self.value, 0.0)?,
                );
                self.value = builder.select(on_diagonal, self.value, zero)?;
            }
            summed.extend((first != axis || !needs(letter)).then_some(axis));
        }
        let letters = tallix_tensor::shape::pick(
            &self.letters,
            &tallix_tensor::shape::other_axes(self.letters.len(), &summed),
        );
        Ok(Self {
            value: if summed.is_empty() {
                self.value
            } else {
                builder.sum(self.value, &summed)?
            },
            letters,
        })
    }
}

pub(crate) fn einsum(builder: &mut Builder, equation: &str, operands: &[Value]) -> Result<Value, Fault> {
    let (inputs, output) = equation.split_once("->").ok_or("its equation has no `->`")?;
    let (inputs, output): (Vec<_>, Vec<_>) = (
        inputs.split(',').map(str::trim).collect(),
        output.trim().chars().collect(),
    );
    let fits = |(input, &operand): (&&str, &Value)| {
        input.chars().all(char::is_alphabetic) && input.chars().count() == builder.type_of(operand).rank()
    };
    require(
        inputs.len() == operands.len() && inputs.iter().zip(operands).all(fits),
        "its equation needs a letter for each axis",
    )?;
    let mut terms = Vec::new();
    for (position, (input, &value)) in inputs.iter().zip(operands).enumerate() {
        let needs = |letter| {
            output.contains(&letter)
                || inputs
                    .iter()
                    .enumerate()
                    .any(|(i, other)| i != position && other.contains(letter))
        };
        terms.push(
            Term {
                value,
                letters: input.chars().collect(),
            }
            .reduced(builder, needs)?,
        );
    }
    let mut result = terms.remove(0);
    for right in terms {
        let (shared, left_only): (Vec<_>, Vec<_>) =
            result.letters.iter().partition(|letter| right.letters.contains(letter));
        let (batch, summed): (Vec<_>, Vec<_>) = shared.iter().partition(|letter| output.contains(letter));
        let axes = DotAxes {
            batch: [result.axes(&batch), right.axes(&batch)],
            summed: [result.axes(&summed), right.axes(&summed)],
        };
        let right_only = right
            .letters
            .iter()
            .copied()
            .filter(|letter| !shared.contains(letter))
            .collect();
        result = Term {
            value: builder.dot(result.value, right.value, axes)?,
            letters: [batch, left_only, right_only].concat(),
        };
    }
    builder.transpose(result.value, &result.axes(&output))
}
