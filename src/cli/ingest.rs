//! `append`, `overwrite` and `merge`: the commands that take input.

use std::str::FromStr;

use picodelta::{ErrorKind, Merge as How, NewTable, Options};

use super::arguments::{parse_pair, split_names};
use super::create::{check_directory, configure};
use super::failure::{Failure, Outcome, tell};
use super::flags;
use super::input::ingesting_command;
use super::target::expression;

ingesting_command! {
    /// Add the rows of the inputs, in one commit.
    #[argh(
        subcommand,
        name = "append",
        help_triggers("-h", "--help"),
        example = "{command_name} sales sales.csv --create --partition-by region\n{command_name} sales - --txn nightly:42 < more.jsonl"
    )]
    pub struct Append {
        /// create the table if it is missing, with a schema inferred from the inputs
        #[argh(switch)]
        create: bool,
        /// with --create: the columns to partition by, such as a,b
        #[argh(option, arg_name = "columns")]
        partition_by: Option<String>,
        /// with --create: a table property; may be repeated
        #[argh(option, from_str_fn(parse_pair), arg_name = "k=v")]
        property: Vec<(String, String)>,
    }
}

/// Points to `--create` where the table is missing.
fn suggest_create(error: picodelta::Error) -> picodelta::Error {
    if error.kind() != ErrorKind::NotFound {
        return error;
    }
    let message = format!("{}; to make one, use --create", flags::message(&error));
    picodelta::Error::new(error.kind(), message)
}

impl Append {
    pub fn run(self, options: Options) -> Outcome {
        if !self.create && (self.partition_by.is_some() || !self.property.is_empty()) {
            return Err(Failure::usage("--partition-by and --property go only with --create"));
        }
        check_directory(&self.table)?;
        let writing = self.writing();
        let source = self.source()?;
        let txn =
            if self.create { self.begin_creating(options)? } else { writing.begin(options).map_err(suggest_create)? };
        writing.run(if self.merge_schema { txn.merge_schema() } else { txn }, |txn| Ok(txn.append(source)?))
    }

    /// Begins a new table, or a change to the one that is there.
    fn begin_creating(&self, options: Options) -> Outcome<picodelta::Transaction> {
        let new_table = configure(NewTable::inferred(), &self.partition_by, &self.property).options(options.clone());
        match new_table.begin(&self.table) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.begin_existing(options),
            created => Ok(created?),
        }
    }

    /// Refuses a table that is partitioned otherwise than asked, since `--create` must not pretend to have done it.
    fn begin_existing(&self, options: Options) -> Outcome<picodelta::Transaction> {
        let snapshot = picodelta::Table::open_with(&self.table, options)?.snapshot()?;
        let own: Vec<String> = snapshot.partition_columns().iter().map(|field| field.name().to_lowercase()).collect();
        let asked = |list: &String| {
            split_names(list).iter().map(|name| name.trim_matches('`').to_lowercase()).collect::<Vec<_>>()
        };
        if self.partition_by.as_ref().is_some_and(|list| asked(list) != own) {
            let message = format!(
                "`{}` exists and is partitioned by [{}], not as --partition-by says",
                self.table,
                own.join(", ")
            );
            return Err(picodelta::Error::new(ErrorKind::InvalidInput, message).into());
        }
        let is_set = |key: &str| snapshot.properties().any(|(own, _)| own.eq_ignore_ascii_case(key));
        for (key, _) in self.property.iter().filter(|(key, _)| !is_set(key)) {
            tell(&format!("note: `{}` exists, so --property does not set `{key}`; `alter` does", self.table));
        }
        Ok(snapshot.begin()?)
    }
}

ingesting_command! {
    /// Replace all rows, or those that match, with the rows of the inputs.
    #[argh(
        subcommand,
        name = "overwrite",
        help_triggers("-h", "--help"),
        example = "{command_name} sales eu.csv --where \"region = 'eu'\""
    )]
    pub struct Overwrite {
        /// replace only the rows for which this expression is true; it must be true for the new rows too
        #[argh(option, long = "where", arg_name = "expr")]
        filter: Option<String>,
        /// replace the schema with that of the inputs
        #[argh(switch)]
        overwrite_schema: bool,
    }
}

impl Overwrite {
    pub fn run(self, options: Options) -> Outcome {
        if self.overwrite_schema && (self.merge_schema || self.filter.is_some()) {
            return Err(Failure::usage("--overwrite-schema goes with neither --merge-schema nor --where"));
        }
        let filter = self.filter.as_ref().map(|text| expression("--where", text)).transpose()?;
        let source = self.source()?;
        let txn = self.writing().begin(options)?;
        let txn = if self.merge_schema { txn.merge_schema() } else { txn };
        self.writing().run(if self.overwrite_schema { txn.overwrite_schema() } else { txn }, |txn| match filter {
            Some(filter) => Ok(txn.overwrite_where(filter, source)?),
            None => Ok(txn.overwrite(source)?),
        })
    }
}

ingesting_command! {
    /// Update, insert and delete rows by comparing the table with an input, key by key.
    #[argh(subcommand, name = "merge", help_triggers("-h", "--help"), example = "{command_name} sales changed.csv --on id")]
    pub struct Merge {
        /// the key columns, such as a,b
        #[argh(option, arg_name = "columns")]
        on: String,
        /// for a key in both: update (the default), delete or keep
        #[argh(option, default = "Verb::Update")]
        matched: Verb,
        /// for a key only in the input: insert (the default) or skip
        #[argh(option, default = "Verb::Insert")]
        unmatched: Verb,
        /// for a key only in the table: keep (the default) or delete
        #[argh(option, default = "Verb::Keep")]
        missing: Verb,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Update,
    Insert,
    Delete,
    Keep,
    Skip,
}

impl FromStr for Verb {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let verbs = [
            ("update", Verb::Update),
            ("insert", Verb::Insert),
            ("delete", Verb::Delete),
            ("keep", Verb::Keep),
            ("skip", Verb::Skip),
        ];
        verbs
            .into_iter()
            .find(|(name, _)| *name == word)
            .map(|(_, verb)| verb)
            .ok_or("expected update, insert, delete, keep or skip")
    }
}

impl Merge {
    pub fn run(self, options: Options) -> Outcome {
        let how = How::on(split_names(&self.on));
        let how = match self.matched {
            Verb::Update => how,
            Verb::Delete => how.delete_matched(),
            Verb::Keep => how.keep_matched(),
            _ => return Err(Failure::usage("--matched takes update, delete or keep")),
        };
        let how = match self.unmatched {
            Verb::Insert => how,
            Verb::Skip => how.skip_unmatched(),
            _ => return Err(Failure::usage("--unmatched takes insert or skip")),
        };
        let how = match self.missing {
            Verb::Keep => how,
            Verb::Delete => how.delete_missing(),
            _ => return Err(Failure::usage("--missing takes keep or delete")),
        };
        let source = self.source()?;
        let txn = self.writing().begin(options)?;
        self.writing().run(if self.merge_schema { txn.merge_schema() } else { txn }, |txn| Ok(txn.merge(source, how)?))
    }
}
