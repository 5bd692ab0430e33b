use crate::support::Sandbox;

#[test]
fn a_misuse_says_what_to_type_instead() {
    let sandbox = Sandbox::new();
    for (arguments, advice) in [
        (&[][..], "a command is needed; the commands are read, count"),
        (&["reed", "sales"], "there is no command `reed`; the commands are read"),
        (&["head", "sales"], "use `picodelta read TABLE --limit 10`"),
        (&["schema", "sales"], "use `picodelta inspect TABLE`"),
        (&["DESCRIBE", "sales"], "or `picodelta profile TABLE`"),
        (&["completions", "tcsh"], "choose bash, zsh or fish"),
        (&["create"], "create needs the table and the schema"),
        (&["read", "sales", "--colums", "id"], "read has no option --colums, but has --columns"),
        (&["read", "sales", "--thread=2"], "but has --threads"),
        (&["read", "sales", "--where", "id", "=", "1"], "`=` is one argument too many; quote"),
        (&["read", "sales", "--limit", "ten"], "--limit 'ten': expected a whole number"),
        (&["read", "sales", "--limit=1", "--limit=2"], "given twice"),
    ] {
        sandbox.fails(arguments, 2, &[advice]);
    }
}

/// What bash offers for the last of these words, with the script loaded.
#[cfg(unix)]
fn bash_offers(script: &str, words: &[&str]) -> Vec<String> {
    let ask = r#"COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _picodelta picodelta "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    let output = bash.args(["-c", &format!("{script}{ask}"), "bash", "picodelta"]).args(words).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    String::from_utf8(output.stdout).unwrap().split_whitespace().map(str::to_owned).collect()
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_flags_and_choices() {
    let script = Sandbox::new().ok(&["completions", "bash"]);
    assert_eq!(bash_offers(&script, &["op"]), ["optimize"]);
    assert_eq!(bash_offers(&script, &["read", "sales", "--co"]), ["--columns"]);
    assert_eq!(bash_offers(&script, &["read", "--max-de"]), ["--max-decoded-bytes", "--max-depth"]);
    assert_eq!(bash_offers(&script, &["read", "--format", "t"]), ["table", "tsv"]);
    assert_eq!(bash_offers(&script, &["append", "--date-order", ""]), ["dmy", "mdy", "ymd"]);
    // With nothing on offer, bash completes file names.
    assert!(bash_offers(&script, &["read", "sal"]).is_empty());
}

#[test]
fn zsh_and_fish_are_told_which_flags_take_a_value() {
    let sandbox = Sandbox::new();
    let zsh = sandbox.ok(&["completions", "zsh"]);
    assert!(zsh.contains("'*--dry-run[check and count everything, and change nothing]' \\"));
    assert!(zsh.contains("'*--limit[print at most this many rows]:value:_files' \\"));
    let fish = sandbox.ok(&["completions", "fish"]);
    assert!(fish.contains("'__fish_seen_subcommand_from append' -l empty-rows -x -a 'keep skip'"));
    assert!(fish.contains("'__fish_seen_subcommand_from read' -l threads -r -d"));
}
