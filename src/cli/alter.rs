use picodelta::{Error, Options, Schema, Transaction};

use super::arguments::parse_pair;
use super::failure::{Failure, Outcome};
use super::target::expression;
use super::writing::writing_command;

const ACTIONS: &str = "add-column 'NAME TYPE', drop-column NAME, rename-column OLD NEW, set-type NAME TYPE [--rewrite], \
                       set-property K=V, unset-property K, add-constraint NAME EXPR, drop-constraint NAME";

writing_command! {
    /// Change the schema, properties or constraints. A nested field is named as a.b.
    #[argh(
        subcommand,
        name = "alter",
        help_triggers("-h", "--help"),
        example = "{command_name} sales add-column 'store.zip string'\n{command_name} sales add-constraint paid 'price > 0'"
    )]
    pub struct Alter {
        /// add-column 'NAME TYPE', drop-column NAME, rename-column OLD NEW, set-type NAME TYPE, set-property K=V,
        /// unset-property K, add-constraint NAME EXPR or drop-constraint NAME
        #[argh(positional)]
        action: Vec<String>,
        /// let set-type make any change by rewriting every file
        #[argh(switch)]
        rewrite: bool,
    }
}

type Change<'a> = Box<dyn FnOnce(&mut Transaction) -> picodelta::Result<()> + 'a>;

impl Alter {
    pub fn run(self, options: Options) -> Outcome {
        let words: Vec<&str> = self.action.iter().map(String::as_str).collect();
        let change = parse_action(&words, self.rewrite)?;
        self.writing().change(options, |txn| Ok(change(txn)?))
    }
}

fn parse_action<'a>(words: &'a [&'a str], rewrite: bool) -> Outcome<Change<'a>> {
    Ok(match *words {
        ["set-type", name, data_type] => {
            let data_type = data_type.parse().map_err(|error: Error| Failure::within("the type", &error))?;
            Box::new(
                move |txn| {
                    if rewrite { txn.rewrite_column(name, data_type) } else { txn.widen_column(name, data_type) }
                },
            )
        }
        _ if rewrite => return Err(Failure::usage("--rewrite goes only with set-type NAME TYPE")),
        ["add-column", ref definition @ ..] if !definition.is_empty() => {
            let definition = definition.join(" ");
            let (parent, columns) = split_parent(definition.trim());
            let parent = parent.map(str::to_owned);
            let columns = columns.parse::<Schema>()?;
            Box::new(move |txn| {
                columns.fields().iter().try_for_each(|field| txn.add_column(parent.as_deref(), field.clone()))
            })
        }
        ["drop-column", name] => Box::new(move |txn| txn.drop_column(name)),
        ["rename-column", old, new] => Box::new(move |txn| txn.rename_column(old, new)),
        ["set-property", ref pairs @ ..] if !pairs.is_empty() => {
            let pairs = pairs
                .iter()
                .map(|pair| parse_pair(pair).map_err(|problem| Failure::usage(format!("set-property: {problem}"))));
            let pairs = pairs.collect::<Outcome<Vec<_>>>()?;
            Box::new(move |txn| pairs.iter().try_for_each(|(key, value)| txn.set_property(key, value)))
        }
        ["unset-property", ref keys @ ..] if !keys.is_empty() => {
            Box::new(move |txn| keys.iter().try_for_each(|key| txn.unset_property(key)))
        }
        ["add-constraint", name, condition] => {
            let condition = expression("the constraint", condition)?;
            Box::new(move |txn| txn.add_constraint(name, condition))
        }
        ["drop-constraint", name] => Box::new(move |txn| txn.drop_constraint(name)),
        _ => return Err(Failure::usage(format!("alter takes one of: {ACTIONS}"))),
    })
}

/// Splits `a.b.c type` into `a.b` and `c type`.
fn split_parent(definition: &str) -> (Option<&str>, &str) {
    let mut is_quoted = false;
    let mut last_dot = None;
    for (at, c) in definition.char_indices() {
        is_quoted ^= c == '`';
        match c {
            '.' if !is_quoted => last_dot = Some(at),
            ' ' | ':' if !is_quoted => break,
            _ => {}
        }
    }
    last_dot.map_or((None, definition), |at| (Some(&definition[..at]), &definition[at + 1..]))
}
