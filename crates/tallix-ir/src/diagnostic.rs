//! Why a program is refused, and where.

use std::fmt;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use tallix_text::{Advice, Wording};

use crate::Site;

/// A constant can make a line of megabytes, so no more than this is shown after the place.
const MOST_SHOWN_BYTES: usize = 100;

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
    pub help: Option<Advice>,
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
    pub fn render(&self, text: &str, path: &str, wording: Wording) -> String {
        let offset = text.floor_char_boundary(self.offset.min(text.trim_end().len()));
        let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        let shown_end = text.floor_char_boundary(offset + MOST_SHOWN_BYTES);
        let rest = text[offset..shown_end].lines().next().unwrap_or("");
        let word_length = rest.find([' ', '(', '<']).filter(|&end| end > 0).unwrap_or(rest.len());
        let column = offset - line_start;
        let snippet = Snippet::source(&text[line_start..offset + rest.len()])
            .line_start(text[..line_start].matches('\n').count() + 1)
            .path(path)
            .annotation(AnnotationKind::Primary.span(column..column + word_length));

        let traced = self.source.iter().map(|source| format!("traced from {source}"));
        let notes = traced.chain(self.notes.iter().cloned());
        // Whoever shows it says that it is an error.
        let report = Level::ERROR
            .no_name()
            .primary_title(&self.message)
            .element(snippet)
            .elements(notes.map(|note| Level::NOTE.message(note)))
            .elements(self.help.iter().map(|help| Level::HELP.message(help.worded(wording))));
        Renderer::plain().render(&[report])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.message)?;
        if let Some(source) = &self.source {
            write!(f, " at {source}")?;
        }
        let help = self.help.as_ref().map(|help| help.worded(Wording::Flags));
        self.notes
            .iter()
            .chain(&help)
            .try_for_each(|note| write!(f, "; {note}"))
    }
}

impl std::error::Error for Diagnostic {}
