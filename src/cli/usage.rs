//! Rewords the argument parser's complaints so that they say what to type instead.

use argh::{FromArgs, SubCommands};

use super::arguments::COMMON_HELP;
use super::failure::Failure;
use super::{Command, Picodelta};

/// Rewords a complaint. `words` is the command line as the parser got it.
pub fn misuse(words: &[&str], complaint: &str) -> Failure {
    let commands: Vec<&str> = Command::COMMANDS.iter().map(|command| command.name).collect();
    let problem = match words.first() {
        Some(command) if commands.contains(command) => {
            return Failure::usage(format!("{}; see `picodelta {command} --help`", reword(command, complaint)));
        }
        Some(word) if !word.starts_with('-') => format!("there is no command `{word}`"),
        _ => "a command is needed".to_owned(),
    };
    Failure::usage(format!("{problem}; the commands are {}; see `picodelta --help`", commands.join(", ")))
}

fn reword(command: &str, complaint: &str) -> String {
    let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some(word) = complaint.strip_prefix("Unrecognized argument: ") {
        if !word.starts_with('-') {
            return format!("`{word}` is one argument too many; quote a value that has spaces");
        }
        let hint = similar_option(command, word).map_or(String::new(), |option| format!(", but has {option}"));
        format!("{command} has no option {word}{hint}")
    } else if let Some(names) = complaint.strip_prefix("Required positional arguments not provided: ") {
        format!("{command} needs the {}", names.replace(' ', " and the "))
    } else if let Some(names) = complaint.strip_prefix("Required options not provided: ") {
        format!("{command} needs {names}")
    } else if let Some(rest) = complaint.strip_prefix("Error parsing option '") {
        rest.replacen("' with value ", " ", 1)
            .replace("invalid digit found in string", "expected a whole number")
            .replace("duplicate values provided", "the option is given twice")
    } else {
        complaint.trim_end_matches('.').to_owned()
    }
}

/// The option in the command's help that starts most like `word`.
fn similar_option(command: &str, word: &str) -> Option<String> {
    let help = Picodelta::from_args(&["picodelta"], &[command, "--help"]).err()?.output + COMMON_HELP;
    let word = word.trim_start_matches('-').to_ascii_lowercase();
    let shared = |name: &&str| name.bytes().zip(word.bytes()).take_while(|(a, b)| a == b).count();
    let names = help.split(|c: char| !c.is_ascii_alphabetic() && c != '-').filter_map(|part| part.strip_prefix("--"));
    names.rev().max_by_key(shared).filter(|name| shared(name) >= word.len().clamp(1, 3)).map(|name| format!("--{name}"))
}
