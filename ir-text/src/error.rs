//! The errors of reading and of writing.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use ir_core::{Module, Op, Symbol};

/// How many bytes of a long line are shown on each side of the place.
const CONTEXT: usize = 1000;

/// What is wrong with a file, and where. It prints as the message, the position and the marked source line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceError {
    file_name: String,
    line: usize,
    message: String,
    /// The line up to the place, and from the place on.
    before: String,
    after: String,
}

impl SourceError {
    /// An error at a byte offset in the text of a file.
    pub fn new(file_name: &str, text: &[u8], offset: usize, message: impl Into<String>) -> SourceError {
        let (before, after) = text.split_at(offset.min(text.len()));
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        let before = &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..];
        let after = &after[..memchr::memchr2(b'\r', b'\n', after).unwrap_or(after.len()).min(CONTEXT)];
        SourceError {
            file_name: file_name.into(),
            line,
            message: message.into(),
            before: String::from_utf8_lossy(before).trim_start_matches('\u{feff}').into(),
            after: String::from_utf8_lossy(after).into(),
        }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.before.chars().count() + 1
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The space gives an error at the end of a line something to point at.
        let line = format!("{}{} ", self.before, self.after);
        let word = self.after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(self.after.len());
        let place = AnnotationKind::Primary.span(self.before.len()..self.before.len() + word);
        let snippet = Snippet::source(&line).line_start(self.line).path(&self.file_name).annotation(place);
        f.write_str(&Renderer::plain().render(&[Level::ERROR.primary_title(&self.message).element(snippet)]))
    }
}

impl std::error::Error for SourceError {}

/// An operation that an output language cannot express.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in `{}`: this `{op}` cannot be written in {language}", function.escape_debug())]
pub struct Unsupported {
    /// The name of the language.
    pub language: &'static str,
    /// The name of the function.
    pub function: String,
    /// The operation.
    pub op: Op,
}

impl Unsupported {
    /// The error for an operation in a function of a module.
    pub fn new(language: &'static str, module: &Module, function: Symbol, op: Op) -> Unsupported {
        Unsupported { language, function: module[function].name().into(), op }
    }
}
