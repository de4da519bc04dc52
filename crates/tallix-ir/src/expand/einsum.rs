//! `einsum` and `unary_einsum`.

use tallix_tensor::shape::{other_axes, pick};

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
                let here = builder.iota(&shape, axis)?;
                let there = builder.iota(&shape, first)?;
                let on_diagonal = builder.compare(Direction::Equal, here, there)?;
                let zero = builder.full(self.value, 0.0)?;
                self.value = builder.select(on_diagonal, self.value, zero)?;
            }
            summed.extend((first != axis || !needs(letter)).then_some(axis));
        }
        if !summed.is_empty() {
            self.value = builder.sum(self.value, &summed)?;
            self.letters = pick(&self.letters, &other_axes(self.letters.len(), &summed));
        }
        Ok(self)
    }

    /// Sums over the letters that both have, unless the output has them too.
    fn times(self, builder: &mut Builder, right: Self, output: &[char]) -> Result<Self, Fault> {
        let (shared, left_only): (Vec<_>, Vec<_>) =
            self.letters.iter().partition(|letter| right.letters.contains(letter));
        let (batch, summed): (Vec<_>, Vec<_>) = shared.iter().partition(|letter| output.contains(letter));
        let axes = DotAxes {
            batch: [self.axes(&batch), right.axes(&batch)],
            summed: [self.axes(&summed), right.axes(&summed)],
        };
        let mut right_only = right.letters;
        right_only.retain(|letter| !shared.contains(letter));
        Ok(Self {
            value: builder.dot(self.value, right.value, axes)?,
            letters: [batch, left_only, right_only].concat(),
        })
    }
}

pub(crate) fn einsum(builder: &mut Builder, equation: &str, operands: &[Value]) -> Result<Value, Fault> {
    let (inputs, output) = equation.split_once("->").ok_or("its equation has no `->`")?;
    let inputs: Vec<_> = inputs.split(',').map(str::trim).collect();
    let output: Vec<_> = output.trim().chars().collect();
    let fits = |(input, &operand): (&&str, &Value)| {
        input.chars().all(char::is_alphabetic) && input.chars().count() == builder.type_of(operand).rank()
    };
    let all_fit = inputs.len() == operands.len() && inputs.iter().zip(operands).all(fits);
    require(all_fit, "its equation needs a letter for each axis")?;

    let mut terms = Vec::new();
    for (position, &value) in operands.iter().enumerate() {
        let others = pick(&inputs, &other_axes(inputs.len(), &[position])).concat();
        let needs = |letter| output.contains(&letter) || others.contains(letter);
        let term = Term {
            value,
            letters: inputs[position].chars().collect(),
        };
        terms.push(term.reduced(builder, needs)?);
    }
    let mut result = terms.remove(0);
    for right in terms {
        result = result.times(builder, right, &output)?;
    }
    builder.transpose(result.value, &result.axes(&output))
}
