//! Reads a command's flags out of its help, so that hints and completions need no list of their own.

use argh::FromArgs;

use super::Picodelta;
use super::arguments::COMMON_HELP;

/// One flag of a command.
pub struct Flag {
    /// Without the dashes.
    pub name: String,
    pub description: String,
    pub takes_value: bool,
}

impl Flag {
    /// The values of a flag that takes only a few: the words of its description that the parser accepts.
    pub fn choices(&self, command: &str) -> Vec<&str> {
        let flag = format!("--{}", self.name);
        let accepts = |value: &&str| !parser_says(&[command, &flag, value]).starts_with("Error parsing option");
        if !self.takes_value || accepts(&"no such value") || accepts(&"1") {
            return Vec::new();
        }
        let words = self.description.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
        let mut choices: Vec<&str> = words.filter(|word| !word.is_empty()).filter(accepts).collect();
        choices.sort_unstable();
        choices.dedup();
        choices
    }
}

/// The flags of a command, then those that every command has.
pub fn flags_of(command: &str) -> Vec<Flag> {
    let own = parser_says(&[command, "--help"]);
    let options = own.split_once("\nOptions:").map_or("", |(_, options)| options);
    let options = options.split("\n\n").next().unwrap_or_default();
    let entries = options.split("\n  --").skip(1).chain(COMMON_HELP.split("\n  --").skip(1));
    let mut flags = Vec::new();
    for entry in entries {
        // An entry names one or more flags, and its description begins after two spaces.
        let entry = entry.split("\n  -h").next().unwrap_or_default();
        let (names, description) = entry.split_once("  ").unwrap_or((entry, ""));
        for named in names.split(", --") {
            let mut words = named.split_whitespace();
            let name = words.next().unwrap_or_default();
            flags.push(Flag {
                name: name.to_owned(),
                description: one_line(description),
                takes_value: words.next().is_some() || own.contains(&format!("--{name} <")),
            });
        }
    }
    flags
}

/// Joins wrapped lines.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The help or the complaint that these words give, if any.
fn parser_says(words: &[&str]) -> String {
    Picodelta::from_args(&["picodelta"], words).err().map(|exit| exit.output).unwrap_or_default()
}
