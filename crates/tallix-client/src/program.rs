//! Programs, checked here so that a refusal can show its line before anything is sent.

use std::sync::Arc;

use tallix_ir::Diagnostic;
use tallix_wire::proto;

use crate::{Error, Rules, TensorType};

/// A program's text, read and verified.
#[derive(Clone)]
pub struct Source {
    text: Arc<str>,
    name: String,
    written: Arc<tallix_ir::Program>,
}

/// A program with the visibility of its arguments, which keeps to the rules.
#[derive(Clone)]
pub struct Program {
    source: Source,
    compiled: Arc<tallix_ir::Program>,
    secret: Vec<bool>,
    rules: Rules,
}

impl Source {
    /// Reads StableHLO, MHLO or HLO text. Messages call it `name`.
    pub fn parse(text: String, name: &str) -> Result<Self, Error> {
        let written = tallix_ir::parse(&text).map_err(|diagnostic| Error::Program(diagnostic.render(&text, name)))?;
        Ok(Self {
            text: text.into(),
            name: name.into(),
            written: Arc::new(written),
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each argument's own name, where the text gives one.
    pub fn argument_names(&self) -> &[Option<String>] {
        &self.written.argument_names
    }

    pub fn argument_types(&self) -> Vec<TensorType> {
        self.written.argument_types()
    }

    pub fn result_types(&self) -> Vec<TensorType> {
        self.written.result_types()
    }

    /// `secret` has a flag for each argument.
    pub fn compile(&self, secret: &[bool], rules: Rules) -> Result<Program, Error> {
        if secret.len() != self.argument_names().len() {
            return Err(Error::Input(format!(
                "the program has {} arguments, not {}",
                self.argument_names().len(),
                secret.len()
            )));
        }
        let compiled = tallix_compiler::compile(&self.written, secret, rules)
            .map_err(|diagnostic| Error::Program(self.render(&diagnostic)))?;
        Ok(Program {
            source: self.clone(),
            compiled: Arc::new(compiled),
            secret: secret.to_vec(),
            rules,
        })
    }

    #[doc(hidden)]
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        diagnostic.render(&self.text, &self.name)
    }

    #[doc(hidden)]
    pub fn ir(&self) -> &tallix_ir::Program {
        &self.written
    }
}

impl Program {
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Whether each argument is secret.
    pub fn secret(&self) -> &[bool] {
        &self.secret
    }

    #[doc(hidden)]
    pub fn ir(&self) -> &tallix_ir::Program {
        &self.compiled
    }

    pub(crate) fn message(&self) -> proto::Program {
        proto::Program {
            text: self.source.text.to_string(),
            secret: self.secret.clone(),
            extended_rules: self.rules == Rules::Extended,
        }
    }
}
