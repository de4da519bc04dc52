//! Advice that names an option, in the terms of whoever reads it.

/// How a message spells the options that it advises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wording {
    /// As the command takes them: `--rules extended`.
    #[default]
    Flags,
    /// As the Python package takes them: `rules="extended"`.
    Keywords,
}

/// Text with options in it, which are spelled only when it is shown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Advice(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    ExtendedRules,
    Public { position: usize },
    Format { ring_bits: u32, fraction_bits: u32 },
    Floats,
    AllowReveal,
}

impl Advice {
    fn and(mut self, part: Part) -> Self {
        self.0.push(part);
        self
    }

    pub fn say(self, text: impl Into<String>) -> Self {
        self.and(Part::Text(text.into()))
    }

    pub fn pass_extended_rules(self) -> Self {
        self.and(Part::ExtendedRules)
    }

    pub fn make_public(self, position: usize) -> Self {
        self.and(Part::Public { position })
    }

    pub fn pass_floats(self) -> Self {
        self.and(Part::Floats)
    }

    pub fn allow_reveal(self) -> Self {
        self.and(Part::AllowReveal)
    }

    /// The format with no fraction bits is that of floats.
    pub fn pass_format(self, ring_bits: u32, fraction_bits: u32) -> Self {
        if fraction_bits == 0 {
            return self.pass_floats();
        }
        self.and(Part::Format {
            ring_bits,
            fraction_bits,
        })
    }

    pub fn worded(&self, wording: Wording) -> String {
        use Wording::{Flags, Keywords};
        let spell = |part: &Part| match (part, wording) {
            (Part::Text(text), _) => text.clone(),
            (Part::Floats, Flags) => "pass --numbers float".into(),
            (Part::Floats, Keywords) => r#"pass numbers="float""#.into(),
            (Part::AllowReveal, Flags) => "pass --allow-reveal".into(),
            (Part::AllowReveal, Keywords) => "pass allow_reveal=True".into(),
            (Part::ExtendedRules, Flags) => "pass --rules extended".into(),
            (Part::ExtendedRules, Keywords) => r#"pass rules="extended""#.into(),
            (Part::Public { position }, Flags) => format!("pass --public arg{position}"),
            // A Python argument may be a pytree, so it has another position.
            (Part::Public { .. }, Keywords) => "list it in public_argnums".into(),
            (
                Part::Format {
                    ring_bits,
                    fraction_bits,
                },
                Flags,
            ) => format!("pass --ring {ring_bits} --fraction-bits {fraction_bits}"),
            (
                Part::Format {
                    ring_bits,
                    fraction_bits,
                },
                Keywords,
            ) => format!("pass ring={ring_bits}, fraction_bits={fraction_bits}"),
        };
        self.0.iter().map(spell).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_are_reworded_and_never_text_that_looks_like_one() {
        let advice = Advice::default().say("--rules extended: ").pass_extended_rules();
        assert_eq!(advice.worded(Wording::Flags), "--rules extended: pass --rules extended");
        assert_eq!(
            advice.worded(Wording::Keywords),
            r#"--rules extended: pass rules="extended""#
        );
    }
}
