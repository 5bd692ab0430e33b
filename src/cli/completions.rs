//! Scripts that complete commands, flags and their values in a shell.

use std::fmt::Write;

use argh::{FromArgs, SubCommands};
use picodelta::Options;

use super::failure::{Failure, Outcome};
use super::help::{flags_of, one_line};
use super::{Command, output};

/// Print a script that completes commands and flags in a shell.
#[derive(FromArgs)]
#[argh(
    subcommand,
    name = "completions",
    help_triggers("-h", "--help"),
    example = "{command_name} bash > ~/.local/share/bash-completion/completions/picodelta"
)]
pub struct Completions {
    /// bash, zsh or fish
    #[argh(positional)]
    shell: String,
}

impl Completions {
    pub fn run(self, _: Options) -> Outcome {
        match self.shell.as_str() {
            "bash" => output::print(&bash()),
            "zsh" => output::print(&zsh()),
            "fish" => output::print(&fish()),
            other => Err(Failure::usage(format!("there are no completions for `{other}`; choose bash, zsh or fish"))),
        }
    }
}

/// Where no word is offered, bash falls back to file names.
fn bash() -> String {
    let names: Vec<&str> = Command::COMMANDS.iter().map(|command| command.name).collect();
    let mut values = String::new();
    let mut flags = String::new();
    for command in &names {
        let mut all = String::from("--help");
        for flag in flags_of(command) {
            let _ = write!(all, " --{}", flag.name);
            let choices = flag.choices(command).join(" ");
            if !choices.is_empty() {
                let _ = writeln!(values, "        '{command} --{} '*) words='{choices}' ;;", flag.name);
            }
        }
        let _ = writeln!(flags, "        '{command} '*' -'*) words='{all}' ;;");
    }
    let names = names.join(" ");
    format!(
        r#"_picodelta() {{
    local words=
    case "${{COMP_WORDS[1]}} $3 $2" in
{values}{flags}    esac
    if [ "$COMP_CWORD" = 1 ]; then
        words='{names}'
    fi
    COMPREPLY=($(compgen -W "$words" -- "$2"))
}}
complete -o default -F _picodelta picodelta
"#
    )
}

/// The script works both when it is sourced and as a file in `fpath`.
fn zsh() -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let mut commands = String::new();
    let mut cases = String::new();
    for command in Command::COMMANDS {
        let name = command.name;
        let _ = writeln!(commands, "        {}", quoted(&format!("{name}:{}", one_line(command.description))));
        let _ = writeln!(cases, "    {name}) _arguments '--help[show the help]' '*:file:_files' \\");
        for flag in flags_of(name) {
            let description = flag.description.replace('[', r"\[").replace(']', r"\]");
            let mut spec = format!("*--{}[{description}]", flag.name);
            let choices = flag.choices(name).join(" ");
            if !choices.is_empty() {
                let _ = write!(spec, ":value:({choices})");
            } else if flag.takes_value {
                spec += ":value:_files";
            }
            let _ = writeln!(cases, "        {} \\", quoted(&spec));
        }
        cases += "        ;;\n";
    }
    format!(
        r#"#compdef picodelta
_picodelta() {{
    local -a subcommands=(
{commands}    )
    if (( CURRENT == 2 )); then
        _describe command subcommands
        return
    fi
    shift words
    (( CURRENT-- ))
    case $words[1] in
{cases}    esac
}}
if [[ $funcstack[1] == _picodelta ]]; then
    _picodelta "$@"
else
    compdef _picodelta picodelta
fi
"#
    )
}

fn fish() -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    let mut script = String::new();
    for command in Command::COMMANDS {
        let name = command.name;
        let description = quoted(&one_line(command.description));
        let _ = writeln!(script, "complete -c picodelta -n __fish_use_subcommand -f -a {name} -d {description}");
        for flag in flags_of(name) {
            let _ = write!(script, "complete -c picodelta -n '__fish_seen_subcommand_from {name}' -l {}", flag.name);
            let choices = flag.choices(name).join(" ");
            if !choices.is_empty() {
                let _ = write!(script, " -x -a '{choices}'");
            } else if flag.takes_value {
                script += " -r";
            }
            let _ = writeln!(script, " -d {}", quoted(&flag.description));
        }
    }
    script
}
