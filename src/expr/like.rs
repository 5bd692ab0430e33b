//! LIKE patterns, matched without backtracking.

use memchr::memmem::Finder;

use crate::base::budget::Budget;
use crate::error::{Result, bail, excerpt};

/// The longest stretch with `_` between two `%`. It is tried at each position, so its length multiplies the time.
const MAX_FLOATING_LEN: usize = 256;

/// The stretches of a pattern between its `%` signs. The earliest match of each leaves most room for the rest.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    first: Stretch,
    middle: Vec<Floating>,
    /// Absent if there is no `%`.
    last: Option<Stretch>,
}

/// UTF-8 in which `ANY` stands for one character.
type Stretch = Vec<u8>;

/// A byte that UTF-8 never has.
const ANY: u8 = 0xFF;

#[derive(Clone, Debug)]
enum Floating {
    /// The search is prepared only in patterns of a usual size, since a finder is large.
    Prepared(Box<Finder<'static>>),
    Exact(Stretch),
    WithWildcards(Stretch),
}

impl Pattern {
    pub fn parse(pattern: &str, escape: char) -> Result<Pattern> {
        let mut stretches = Vec::new();
        let mut current = Stretch::new();
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            let literal = match c {
                _ if c == escape => match chars.next() {
                    Some(next) if next == escape || next == '%' || next == '_' => next,
                    _ => bail!(
                        InvalidInput,
                        "in the pattern `{}`, {escape} must precede %, _ or itself",
                        excerpt(pattern)
                    ),
                },
                '%' => {
                    if stretches.is_empty() || !current.is_empty() {
                        stretches.push(std::mem::take(&mut current));
                    }
                    continue;
                }
                '_' => {
                    current.push(ANY);
                    continue;
                }
                _ => c,
            };
            current.extend_from_slice(literal.encode_utf8(&mut [0; 4]).as_bytes());
        }
        let is_usual = stretches.len() <= 8;
        let mut stretches = stretches.into_iter();
        let Some(first) = stretches.next() else {
            return Ok(Pattern { first: current, middle: Vec::new(), last: None });
        };
        let middle = stretches.map(|stretch| Floating::new(stretch, is_usual)).collect::<Result<_>>()?;
        Ok(Pattern { first, middle, last: Some(current) })
    }

    /// Matches texts that start with `first`, then contain `middle`, and end with `last`.
    pub fn around(first: &str, middle: &str, last: &str) -> Pattern {
        let prepared = || Floating::Prepared(Box::new(Finder::new(middle).into_owned()));
        let middle = if middle.is_empty() { Vec::new() } else { vec![prepared()] };
        Pattern { first: first.into(), middle, last: Some(last.into()) }
    }

    /// What every match starts with.
    pub fn prefix(&self) -> &[u8] {
        self.first.split(|&byte| byte == ANY).next().unwrap_or_default()
    }

    /// Whether every text that starts with the prefix matches.
    pub fn is_only_prefix(&self) -> bool {
        !self.first.contains(&ANY) && self.middle.is_empty() && self.last.as_ref().is_some_and(Vec::is_empty)
    }

    /// The most bytes that parsing a pattern takes.
    pub fn bytes_for(pattern: &str) -> usize {
        2 * pattern.len() + 128 * pattern.matches('%').count()
    }

    pub fn test(&self, text: &str, budget: &Budget) -> Result<bool> {
        let is_match = self.matches(text.as_bytes(), budget);
        budget.check_cancelled().map(|()| is_match)
    }

    /// A long search gives up when the operation is cancelled, so check that before the answer is used.
    #[inline]
    pub fn matches(&self, text: &[u8], budget: &Budget) -> bool {
        let Some(rest) = strip_start(text, &self.first) else { return false };
        let Some(last) = &self.last else { return rest.is_empty() };
        strip_end(rest, last)
            .and_then(|rest| self.middle.iter().try_fold(rest, |rest, next| next.skip(rest, budget)))
            .is_some()
    }
}

impl Floating {
    fn new(stretch: Stretch, prepare: bool) -> Result<Floating> {
        if stretch.contains(&ANY) {
            if stretch.len() > MAX_FLOATING_LEN {
                bail!(LimitExceeded, "between two % of a pattern, text with _ is limited to {MAX_FLOATING_LEN} bytes");
            }
            Ok(Floating::WithWildcards(stretch))
        } else if prepare {
            Ok(Floating::Prepared(Box::new(Finder::new(&stretch).into_owned())))
        } else {
            Ok(Floating::Exact(stretch))
        }
    }

    /// What follows the earliest match.
    fn skip<'a>(&self, text: &'a [u8], budget: &Budget) -> Option<&'a [u8]> {
        match self {
            Floating::Prepared(finder) => Some(&text[finder.find(text)? + finder.needle().len()..]),
            Floating::Exact(stretch) => Some(&text[Finder::new(stretch).find(text)? + stretch.len()..]),
            Floating::WithWildcards(stretch) => (0..text.len())
                .take_while(|at| at % (1 << 16) != 0xFFFF || budget.check_cancelled().is_ok())
                .filter(|&at| starts_character(text[at]))
                .find_map(|at| strip_start(&text[at..], stretch)),
        }
    }
}

#[inline]
fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

#[inline]
fn strip_start<'a>(text: &'a [u8], stretch: &[u8]) -> Option<&'a [u8]> {
    stretch.iter().try_fold(text, |text, &wanted| match text.split_first()? {
        (_, rest) if wanted == ANY => Some(&rest[rest.iter().take_while(|&&byte| !starts_character(byte)).count()..]),
        (&byte, rest) => (byte == wanted).then_some(rest),
    })
}

#[inline]
fn strip_end<'a>(text: &'a [u8], stretch: &[u8]) -> Option<&'a [u8]> {
    stretch.iter().try_rfold(text, |text, &wanted| match wanted {
        ANY => Some(&text[..text.iter().rposition(|&byte| starts_character(byte))?]),
        _ => text.strip_suffix(&[wanted]),
    })
}
