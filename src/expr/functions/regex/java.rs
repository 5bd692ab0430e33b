//! Rewrites a Java regular expression for an engine that takes linear time. What has no exact counterpart is refused.

use std::fmt::Write as _;

use crate::error::{Error, Result, bail, error};

/// What ends a line to Java.
pub const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END_SET: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const HORIZONTAL_SPACE: &str = r" \t\x{A0}\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

/// A pattern in the engine's syntax, and where the two engines can still differ.
#[derive(Default)]
pub struct Translation {
    pub pattern: String,
    /// The pattern's text, if it matches only that.
    pub literal: Option<String>,
    /// The engine's number and the name of each of Java's groups, from group 1.
    pub groups: Vec<(usize, Option<String>)>,
    /// The empty groups that show where a final `$` matched. The line end after one is not part of the match.
    pub ends: Vec<usize>,
    /// There is a `$` with more after it, which is exact only for a text that does not end with a line end.
    pub has_inner_end: bool,
    pub has_line_start: bool,
    pub has_line_end: bool,
    pub has_word_boundary: bool,
    /// A group that can match nothing is repeated, so only whether there is a match is the same.
    pub has_empty_loop: bool,
    /// Finding one match can read far past it.
    pub may_overshoot: bool,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    dot_matches_all: bool,
    is_multiline: bool,
}

/// A piece of the output. A `$` waits until it is known whether anything can follow it.
enum Piece {
    Text(String),
    /// It says whether the group captures, and its name.
    Open(String, Option<Option<String>>),
    Bar,
    Close,
    End,
}

/// What a backslash and the characters after it stand for.
enum Escape {
    Character(char),
    /// The inside of a class.
    Set(String),
    Other(char),
}

struct Reader<'a> {
    rest: &'a str,
    pieces: Vec<Piece>,
    flags: Flags,
    has_loop: bool,
    has_choice: bool,
    found: Translation,
}

pub fn translate(pattern: &str) -> Result<Translation> {
    let found = Translation { literal: Some(String::new()).filter(|_| !pattern.is_empty()), ..Translation::default() };
    let mut reader = Reader {
        rest: pattern,
        pieces: Vec::new(),
        flags: Flags::default(),
        has_loop: false,
        has_choice: false,
        found,
    };
    reader.alternatives(0)?;
    if !reader.rest.is_empty() {
        bail!(InvalidInput, "a `)` closes no group");
    } else if reader.found.has_word_boundary && !pattern.is_ascii() {
        return Err(unsupported("`\\b` beside letters outside ASCII"));
    }
    Ok(reader.finish())
}

pub fn unsupported(what: &str) -> Error {
    error!(InvalidInput, "{what} cannot be matched as Java would, in linear time")
}

fn escaped(c: char) -> String {
    format!("\\x{{{:X}}}", u32::from(c))
}

impl Reader<'_> {
    fn next(&mut self) -> Result<char> {
        let c = self.rest.chars().next().ok_or_else(|| error!(InvalidInput, "the pattern ends too early"))?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    /// The text before the next `end`, which is taken too.
    fn until(&mut self, end: char) -> Result<String> {
        let (text, rest) = self.rest.split_once(end).ok_or_else(|| error!(InvalidInput, "a `{end}` is missing"))?;
        self.rest = rest;
        Ok(text.to_owned())
    }

    fn push(&mut self, piece: Piece) {
        self.found.literal = None;
        self.pieces.push(piece);
    }

    fn push_text(&mut self, text: impl Into<String>) {
        self.push(Piece::Text(text.into()));
    }

    fn push_character(&mut self, c: char) {
        self.found.literal.iter_mut().for_each(|literal| literal.push(c));
        self.pieces.push(Piece::Text(escaped(c)));
    }

    /// Reads up to a `)` or the end, and returns whether that can match nothing.
    fn alternatives(&mut self, depth: usize) -> Result<bool> {
        let mut any_is_empty = false;
        let mut is_empty = true;
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                self.push(Piece::Bar);
                self.has_choice = true;
                any_is_empty |= std::mem::replace(&mut is_empty, true);
            } else {
                let atom_is_empty = self.atom(depth)?;
                is_empty &= self.repetition(atom_is_empty)?;
            }
        }
        Ok(any_is_empty || is_empty)
    }

    /// Returns whether the atom can match nothing.
    fn atom(&mut self, depth: usize) -> Result<bool> {
        match self.next()? {
            '(' => return self.group(depth),
            '^' | '$' if self.rest.starts_with(['*', '+', '?', '{']) => return Err(unsupported("a repeated anchor")),
            anchor @ ('^' | '$') => {
                self.anchor(anchor);
                return Ok(true);
            }
            '[' => self.class()?,
            '.' if self.flags.dot_matches_all => self.push_text("(?s:.)"),
            '.' => self.push_text(format!("[^{LINE_END_SET}]")),
            c @ ('*' | '+' | '?' | '{') => bail!(InvalidInput, "`{c}` repeats nothing"),
            '\\' => match self.escape()? {
                Escape::Character(c) => self.push_character(c),
                Escape::Set(set) => self.push_text(format!("[{set}]")),
                Escape::Other(letter) => return self.other_escape(letter),
            },
            c => self.push_character(c),
        }
        Ok(false)
    }

    fn anchor(&mut self, anchor: char) {
        match (anchor, self.flags.is_multiline) {
            ('^', false) => self.push_text(r"\A"),
            (_, false) => self.push(Piece::End),
            _ => {
                self.found.has_line_start |= anchor == '^';
                self.found.has_line_end |= anchor == '$';
                self.push_text(format!("(?mR:{anchor})"));
            }
        }
    }

    fn other_escape(&mut self, letter: char) -> Result<bool> {
        match letter {
            'A' | 'z' | 'b' | 'B' => {
                self.found.has_word_boundary |= letter.eq_ignore_ascii_case(&'b');
                self.push_text(format!("(?:\\{letter})"));
            }
            'Z' => self.push(Piece::End),
            'Q' if !self.rest.starts_with("\\E") => {
                let (quoted, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                quoted.chars().for_each(|c| self.push_character(c));
                return Ok(quoted.is_empty());
            }
            '1'..='9' | 'k' => return Err(unsupported("a back reference")),
            _ => return Err(unsupported(&format!("`\\{letter}`"))),
        }
        Ok(true)
    }

    fn group(&mut self, depth: usize) -> Result<bool> {
        const DEEPEST: usize = 16;
        let outer = self.flags;
        if depth == DEEPEST {
            bail!(LimitExceeded, "groups are nested more than {DEEPEST} deep");
        } else if ["?=", "?!", "?<=", "?<!", "?>"].iter().any(|start| self.rest.starts_with(start)) {
            return Err(unsupported("a lookaround or an atomic group"));
        } else if self.eat("?<") {
            let name = self.until('>')?;
            self.push(Piece::Open("(".to_owned(), Some(Some(name))));
        } else if self.eat("?") {
            let case = self.inline_flags()?;
            if self.eat(")") {
                self.push_text(if case.is_empty() { String::new() } else { format!("(?{case})") });
                return if self.rest.starts_with(['*', '+', '?', '{']) { self.atom(depth) } else { Ok(true) };
            }
            self.next()?;
            self.push(Piece::Open(format!("(?{case}:"), None));
        } else {
            self.push(Piece::Open("(".to_owned(), Some(None)));
        }
        let is_empty = self.alternatives(depth + 1)?;
        self.next()?;
        self.push(Piece::Close);
        self.flags = outer;
        Ok(is_empty)
    }

    /// Reads up to a `:` or a `)`, and returns the flag for letter case, which the engine keeps itself.
    fn inline_flags(&mut self) -> Result<&'static str> {
        let mut case = "";
        let mut is_on = true;
        while !self.rest.starts_with([':', ')']) {
            match self.next()? {
                '-' if is_on => is_on = false,
                'i' => case = if is_on { "i" } else { "-i" },
                's' => self.flags.dot_matches_all = is_on,
                'm' => self.flags.is_multiline = is_on,
                other => return Err(unsupported(&format!("the flag `{other}`"))),
            }
        }
        Ok(case)
    }

    /// Reads a quantifier if there is one, and returns whether the atom can then match nothing.
    fn repetition(&mut self, atom_is_empty: bool) -> Result<bool> {
        if !self.rest.starts_with(['*', '+', '?', '{']) {
            return Ok(atom_is_empty);
        }
        let (fewest, most) = match self.next()? {
            '*' => (0, None),
            '+' => (1, None),
            '?' => (0, Some(1)),
            _ => self.counts()?,
        };
        let lazy = if self.eat("?") { "?" } else { "" };
        if self.rest.starts_with(['*', '+', '?', '{']) {
            return Err(unsupported("a possessive or double quantifier"));
        }
        self.has_loop |= most.is_none();
        self.has_choice |= matches!(self.pieces.last(), Some(Piece::Close));
        self.found.has_empty_loop |= atom_is_empty && most != Some(1);
        self.push_text(format!("{{{fewest},{}}}{lazy}", most.map(|most| most.to_string()).unwrap_or_default()));
        Ok(atom_is_empty || fewest == 0)
    }

    fn counts(&mut self) -> Result<(u32, Option<u32>)> {
        let counts = self.until('}')?;
        let (fewest, most) = counts.split_once(',').unwrap_or((&counts, &counts));
        let number = |digits: &str| match digits.parse() {
            Ok(number) if !digits.starts_with('+') => Ok(number),
            _ => Err(error!(InvalidInput, "a count in braces is no number")),
        };
        Ok((number(fewest)?, Some(most).filter(|most| !most.is_empty()).map(number).transpose()?))
    }

    fn class(&mut self) -> Result<()> {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        // A `]` that comes first is a member.
        loop {
            match self.member()? {
                Escape::Character(first) if self.rest.starts_with('-') && !self.rest.starts_with("-]") => {
                    self.next()?;
                    let Escape::Character(last) = self.member()? else {
                        bail!(InvalidInput, "a range ends in a class")
                    };
                    let _ = write!(class, "{}-{}", escaped(first), escaped(last));
                }
                Escape::Character(c) => class += &escaped(c),
                Escape::Set(set) => class += &set,
                Escape::Other(letter) => return Err(unsupported(&format!("`\\{letter}` in a class"))),
            }
            if self.eat("]") {
                self.push_text(class + "]");
                return Ok(());
            }
        }
    }

    fn member(&mut self) -> Result<Escape> {
        if self.rest.starts_with('[') || self.rest.starts_with("&&") {
            return Err(unsupported("a class within a class"));
        }
        match self.next()? {
            '\\' => self.escape(),
            c => Ok(Escape::Character(c)),
        }
    }

    fn escape(&mut self) -> Result<Escape> {
        Ok(match self.next()? {
            't' => Escape::Character('\t'),
            'n' => Escape::Character('\n'),
            'r' => Escape::Character('\r'),
            'f' => Escape::Character('\x0c'),
            'a' => Escape::Character('\x07'),
            'e' => Escape::Character('\x1b'),
            'x' if self.eat("{") => code_point(&self.until('}')?)?,
            'x' => code_point(&(0..2).map(|_| self.next()).collect::<Result<String>>()?)?,
            'u' => code_point(&(0..4).map(|_| self.next()).collect::<Result<String>>()?)?,
            letter @ ('d' | 'D' | 's' | 'S' | 'w' | 'W') => Escape::Set(format!("\\{letter}")),
            'h' => Escape::Set(HORIZONTAL_SPACE.to_owned()),
            'v' => Escape::Set(format!(r"\x0B\f{LINE_END_SET}")),
            letter @ ('p' | 'P') if self.eat("{") => {
                let name = self.until('}')?;
                if !POSIX_CLASSES.contains(&name.as_str()) {
                    return Err(unsupported("a Unicode property"));
                }
                Escape::Set(format!("[:{}{}:]", if letter == 'P' { "^" } else { "" }, name.to_lowercase()))
            }
            letter if letter.is_ascii_alphanumeric() => Escape::Other(letter),
            c => Escape::Character(c),
        })
    }

    /// Joins the pieces, and numbers the groups.
    fn finish(self) -> Translation {
        let mut found = Translation { may_overshoot: self.has_loop && self.has_choice, ..self.found };
        for (at, piece) in self.pieces.iter().enumerate() {
            let number = 1 + found.groups.len() + found.ends.len();
            match piece {
                Piece::Text(text) => found.pattern += text,
                Piece::Open(start, capture) => {
                    found.pattern += start;
                    found.groups.extend(capture.clone().map(|name| (number, name)));
                }
                Piece::Bar => found.pattern.push('|'),
                Piece::Close => found.pattern.push(')'),
                // Java's `$` also matches before a final line end. The engine cannot look ahead, so it takes that too.
                Piece::End if is_last(&self.pieces[at + 1..]) => {
                    found.ends.push(number);
                    let _ = write!(found.pattern, r"()(?:\r\n|[{LINE_END_SET}])?\z");
                }
                Piece::End => {
                    found.has_inner_end = true;
                    found.pattern += r"\z";
                }
            }
        }
        found
    }
}

fn code_point(digits: &str) -> Result<Escape> {
    let c = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
    c.map(Escape::Character).ok_or_else(|| error!(InvalidInput, "an escape names no character"))
}

/// Whether a match that has come to these pieces has nothing more to match.
fn is_last(after: &[Piece]) -> bool {
    // How deep the pieces are in the other alternatives that a `|` leads to.
    let mut skipped = None;
    for piece in after {
        skipped = match (piece, skipped) {
            (Piece::Close, None | Some(0)) => None,
            (Piece::Bar, None) => Some(0),
            (_, None) => return false,
            (Piece::Open(..), Some(depth)) => Some(depth + 1),
            (Piece::Close, Some(depth)) => Some(depth - 1),
            _ => skipped,
        };
    }
    true
}
