//! Why a program is refused, and where.

use std::fmt;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::Site;

/// What is wrong with an op, before its place is known.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault(pub String);

impl<T: Into<String>> From<T> for Fault {
    fn from(message: T) -> Self {
        Self(message.into())
    }
}

impl Fault {
    pub fn at(self, site: &Site) -> Diagnostic {
        Diagnostic::at_site(site, format!("`{}`: {}", site.op, self.0))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    /// In bytes from the start of the text.
    pub offset: usize,
    pub source: Option<Arc<str>>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            offset,
            source: None,
            notes: Vec::new(),
            help: None,
        }
    }

    pub fn at_site(site: &Site, message: impl Into<String>) -> Self {
        Self {
            source: site.source.clone(),
            ..Self::new(site.offset, message)
        }
    }

    /// The message with the offending line of `text`, which came from the file `path`.
    pub fn render(&self, text: &str, path: &str) -> String {
        let boundary = |offset: usize| {
            (0..=offset.min(text.len()))
                .rev()
                .find(|&at| text.is_char_boundary(at))
                .unwrap_or(0)
        };
        let offset = boundary(self.offset.min(text.trim_end().len()));
        let start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        // A constant can make a line of megabytes.
        let rest = text[offset..boundary(offset + 100)].lines().next().unwrap_or("");
        let word = rest.find([' ', '(', '<']).filter(|&end| end > 0).unwrap_or(rest.len());
        let snippet = Snippet::source(&text[start..offset + rest.len()])
            .line_start(text[..start].matches('\n').count() + 1)
            .path(path)
            .annotation(AnnotationKind::Primary.span(offset - start..offset - start + word));
        let notes = self
            .source
            .iter()
            .map(|source| format!("traced from {source}"))
            .chain(self.notes.iter().cloned());
        let report = Level::ERROR
            .primary_title(&self.message)
            .element(snippet)
            .elements(notes.map(|note| Level::NOTE.message(note)))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[report])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.message)?;
        self.source.iter().try_for_each(|source| write!(f, " at {source}"))?;
        self.notes
            .iter()
            .chain(&self.help)
            .try_for_each(|note| write!(f, "; {note}"))
    }
}

impl std::error::Error for Diagnostic {}
