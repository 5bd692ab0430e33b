//! Finds the matches that Java would find.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::SystemTime;

use regex_lite::{Regex, RegexBuilder};

use super::java::{LINE_ENDS, Translation, translate, unsupported};
use crate::error::{Context, Result, bail, error, excerpt};
use crate::expr::functions::Call;
use crate::sys::clock;

const LONGEST_PATTERN: usize = 8192;
/// Up to this many bytes of compiled pattern, a search costs about as much as any other function.
const SMALL_PROGRAM: usize = 8 << 10;
const LARGEST_PROGRAM: usize = 256 << 10;
/// A search keeps two positions of every group for every state, so groups times program size is limited.
const MOST_GROUP_BYTES: usize = 8 * LARGEST_PROGRAM;
/// What a large program and its search take at most.
const LARGE_SEARCH_BYTES: usize = 3 << 20;

thread_local! {
    /// The patterns that this thread used last, newest first. At most one is large.
    static RECENT: RefCell<Vec<Rc<Matcher>>> = const { RefCell::new(Vec::new()) };
}

pub struct Matcher {
    source: String,
    java: Translation,
    regex: Regex,
    is_large: bool,
}

/// The work of a search beyond the `searched` bytes up to its match's end, when `left` more follow.
///
/// `a*b|a` reads a whole run of `a` for each match, which is quadratic. The engine does not tell how far it read, so
/// the time that it took stands for that. No honest search comes near the limits by it, even on a busy machine.
fn overshoot(began: SystemTime, searched: usize, left: usize) -> usize {
    const NANOS_PER_BYTE: usize = 500;
    const WORK_PER_NANO: usize = 4;
    let nanos = clock::now().duration_since(began).map_or(0, |taken| taken.as_nanos() as usize);
    let excess = nanos.saturating_sub(searched.saturating_mul(NANOS_PER_BYTE));
    excess.min(left.saturating_mul(NANOS_PER_BYTE)).saturating_mul(WORK_PER_NANO)
}

/// Where each of Java's groups matched. The first is the whole match.
pub type Groups = [Option<Range<usize>>];

impl Matcher {
    pub fn of(pattern: &str) -> Result<Rc<Matcher>> {
        const KEPT: usize = 8;
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.iter().find(|known| known.source == pattern) {
                return Ok(known.clone());
            }
            let new = Rc::new(Matcher::compile(pattern).at(|| format!("the pattern {:?}", excerpt(pattern)))?);
            recent.retain(|known| !(known.is_large && new.is_large));
            recent.insert(0, new.clone());
            recent.truncate(KEPT);
            Ok(new)
        })
    }

    fn compile(pattern: &str) -> Result<Matcher> {
        if pattern.len() > LONGEST_PATTERN {
            bail!(LimitExceeded, "it is longer than the limit of {LONGEST_PATTERN} bytes");
        }
        let java = translate(pattern)?;
        let groups = 1 + java.groups.len() + java.ends.len();
        let build = |bytes: usize| RegexBuilder::new(&java.pattern).nest_limit(100).size_limit(bytes).build();
        let small = build(SMALL_PROGRAM.min(8 * SMALL_PROGRAM / groups));
        let is_large = small.is_err();
        let regex = small.or_else(|_| build(LARGEST_PROGRAM.min(MOST_GROUP_BYTES / groups)));
        let regex = regex.map_err(|problem| error!(InvalidInput, "{problem}"))?;
        Ok(Matcher { source: pattern.to_owned(), java, regex, is_large })
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.java.groups.iter().position(|(_, own)| own.as_deref() == Some(name)).map(|at| at + 1)
    }

    pub fn is_match(&self, text: &str, call: &Call<'_>) -> Result<bool> {
        if let Some(literal) = &self.java.literal {
            return Ok(text.contains(literal));
        }
        self.prepare(text, call)?;
        let needs_place =
            self.java.has_line_start || (self.java.has_word_boundary && !text.is_ascii()) || text.ends_with("\r\n");
        if needs_place { self.find(text, 0, &mut Vec::new()) } else { Ok(self.regex.is_match(text)) }
    }

    /// Visits the matches in order, until `visit` returns false.
    pub fn for_each(
        &self,
        text: &str,
        call: &Call<'_>,
        visit: &mut dyn FnMut(Range<usize>, &Groups) -> Result<bool>,
    ) -> Result<()> {
        if self.java.has_empty_loop {
            return Err(unsupported("a repeated group that can match nothing"));
        }
        self.prepare(text, call)?;
        let mut groups = Vec::new();
        let mut start = 0;
        loop {
            let timer = (self.java.may_overshoot && text.len() - start > 1024).then(clock::now);
            if !self.find(text, start, &mut groups)? {
                break;
            }
            let whole = groups[0].clone().unwrap_or_default();
            if let Some(began) = timer {
                call.count_work(overshoot(began, whole.end - start, text.len() - whole.end))?;
            }
            if !visit(whole.clone(), &groups)? {
                break;
            }
            call.room.budget().check_cancelled()?;
            // After an empty match the search moves on by one character. After another, an empty one may touch it.
            start = match text[whole.end..].chars().next() {
                _ if !whole.is_empty() => whole.end,
                Some(next) => whole.end + next.len_utf8(),
                None => break,
            };
        }
        Ok(())
    }

    /// Counts the search against the limits, and refuses a text for which the pattern is not exact.
    fn prepare(&self, text: &str, call: &Call<'_>) -> Result<()> {
        if self.is_large && self.java.literal.is_none() {
            call.make_room(LARGE_SEARCH_BYTES)?;
            call.count_work(text.len().saturating_mul(256))?;
        }
        if self.java.has_inner_end && text.ends_with(LINE_ENDS) {
            return Err(unsupported("a `$` inside the pattern, on a text that ends with a line break,"));
        } else if (self.java.has_line_start || self.java.has_line_end) && text.contains(&LINE_ENDS[2..]) {
            return Err(unsupported("the flag `m`, on a text with a Unicode line break,"));
        }
        Ok(())
    }

    /// Fills `groups` with the first match from `start` on.
    fn find(&self, text: &str, start: usize, groups: &mut Vec<Option<Range<usize>>>) -> Result<bool> {
        groups.clear();
        if let Some(literal) = &self.java.literal {
            groups.extend(text[start..].find(literal).map(|at| Some(start + at..start + at + literal.len())));
            return Ok(!groups.is_empty());
        }
        let Some(found) = self.regex.captures_at(text, start) else { return Ok(false) };
        let end = self.java.ends.iter().find_map(|number| found.get(*number)).map(|end| end.start());
        if end.is_some_and(|end| text[..end].ends_with('\r') && text[end..].starts_with('\n')) {
            return Err(unsupported("a `$` between CR and LF"));
        }
        let numbers = [0].into_iter().chain(self.java.groups.iter().map(|(number, _)| *number));
        let without_line_end = |group: regex_lite::Match| group.start()..group.end().min(end.unwrap_or(usize::MAX));
        groups.extend(numbers.map(|number| found.get(number).map(without_line_end)));
        self.check_place(text, groups[0].clone().unwrap_or_default())?;
        Ok(true)
    }

    /// Refuses a match that Java might not have made.
    fn check_place(&self, text: &str, whole: Range<usize>) -> Result<()> {
        let neighbours = [text[..whole.start].chars().next_back(), text[whole.end..].chars().next()];
        let is_foreign_letter = |c: &char| !c.is_ascii() && c.is_alphanumeric();
        if self.java.has_word_boundary && neighbours.iter().flatten().any(is_foreign_letter) {
            // Java 17 takes such a letter for part of a word, and Java 21 does not.
            return Err(unsupported("`\\b` beside a letter outside ASCII"));
        } else if self.java.has_line_start
            && whole.start == text.len()
            && (text.is_empty() || text.ends_with(LINE_ENDS))
        {
            return Err(unsupported("`^` under the flag `m`, at the end of the text,"));
        }
        Ok(())
    }
}
