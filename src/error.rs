use std::fmt::{self, Display, Write as _};
use std::io;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No such table, version or file.
    NotFound,
    /// The table or file to create exists already.
    AlreadyExists,
    /// A schema, expression, option or row given by the caller was rejected.
    InvalidInput,
    /// The table or file is damaged.
    Corrupt,
    /// The table or file is valid, but needs something that this build lacks.
    Unsupported,
    /// One of the [`Limits`](crate::Limits) or the table's boundary was exceeded.
    LimitExceeded,
    /// A concurrent commit collided with this one. Nothing was committed.
    Conflict,
    /// The operating system or the store failed.
    Io,
    /// The commit may or may not have landed. The message gives its id.
    CommitUnknown,
    /// The caller cancelled the operation.
    Cancelled,
}

/// A failure with its [`ErrorKind`] and a one-line message that says what and where.
///
/// The message is safe to print: control characters that came from a table are escaped.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, thiserror::Error)]
#[error("{}", Printable(.message))]
struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<io::Error>,
    is_outdated: bool,
}

impl Error {
    /// Makes an error, for code that this crate calls back.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Error(Box::new(Details { kind, message: message.into(), source: None, is_outdated: false }))
    }

    /// Not generic and not inlined, since there are hundreds of calls.
    #[cold]
    #[inline(never)]
    pub(crate) fn formatted(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Error::new(kind, fmt::format(message))
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether log clean-up took away what a [`Snapshot`](crate::Snapshot) needed while it was in use.
    ///
    /// Nothing is wrong with the table, and the same call on a fresh snapshot can succeed.
    pub fn is_outdated(&self) -> bool {
        self.0.is_outdated
    }

    pub(crate) fn into_outdated(mut self) -> Self {
        self.0.is_outdated = true;
        self.with_kind(ErrorKind::NotFound)
    }

    /// To a writer, losing its snapshot is one more way to lose a race.
    pub(crate) fn outdated_as_conflict(mut self) -> Self {
        if !self.is_outdated() {
            return self;
        }
        self.0.is_outdated = false;
        self.with_kind(ErrorKind::Conflict)
    }

    /// Puts the place in front of the message.
    pub(crate) fn at(self, place: impl Display) -> Self {
        self.after(&place)
    }

    #[cold]
    fn after(mut self, place: &dyn Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Adds a consequence or a remedy after the message.
    #[cold]
    pub(crate) fn note(mut self, note: impl Display) -> Self {
        self.0.message = format!("{}; {note}", self.0.message);
        self
    }

    /// The same fault means different things by origin: bad text is invalid input from a user, but damage in a log.
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Like `with_kind`, for an error of one kind only.
    pub(crate) fn reclassify(self, from: ErrorKind, to: ErrorKind) -> Self {
        if self.kind() == from { self.with_kind(to) } else { self }
    }
}

impl From<io::Error> for Error {
    #[cold]
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::NotFound,
            io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
            _ => ErrorKind::Io,
        };
        Error(Box::new(Details { kind, message: error.to_string(), source: Some(error), is_outdated: false }))
    }
}

/// Names the place of a failure, formatting it only when there is one.
pub(crate) trait Context<T> {
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    #[inline]
    fn at<P: Display>(self, place: impl FnOnce() -> P) -> Result<T> {
        self.map_err(|error| error.into().at(place()))
    }
}

/// `error!(Corrupt, "page {n} is cut short")`
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::formatted($crate::error::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// `return Err(error!(..))`
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error::error!($($arguments)+))
    };
}

pub(crate) use {bail, error};

/// Displays untrusted text so that it cannot move the cursor, recolour or reorder a terminal.
///
/// ```
/// assert_eq!(picodelta::Printable("a\x1b[2J\n").to_string(), r"a\u{1b}[2J\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            let steers_layout = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || steers_layout { write!(out, "{}", c.escape_default()) } else { out.write_char(c) }
        })
    }
}

/// The start of a value that may be huge, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
