//! Paths into JSON and variants, such as `$.items[0]['unit price']`.

/// One step of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
    /// `[*]`
    Every,
}

/// Gives nothing for a text that is no path.
pub fn parse_path(text: &str) -> Option<Vec<Step<'_>>> {
    let mut rest = text.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = if let Some(named) = rest.strip_prefix('.') {
            let (name, after) = named.split_at(named.find(['.', '[']).unwrap_or(named.len()));
            (Step::Key(Some(name).filter(|name| !name.is_empty())?), after)
        } else if let Some(quoted) = rest.strip_prefix("['") {
            quoted.split_once("']").map(|(name, after)| (Step::Key(name), after))?
        } else if let Some(quoted) = rest.strip_prefix("[\"") {
            quoted.split_once("\"]").map(|(name, after)| (Step::Key(name), after))?
        } else {
            match rest.strip_prefix('[')?.split_once(']')? {
                ("*", after) => (Step::Every, after),
                (index, after) => (Step::Index(index.parse().ok().filter(|_| !index.starts_with('+'))?), after),
            }
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}
