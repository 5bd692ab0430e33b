use crate::support::Sandbox;

#[test]
fn a_misuse_says_what_to_type_instead() {
    let sandbox = Sandbox::new();
    for (arguments, advice) in [
        (&[][..], "a command is needed; the commands are read, count"),
        (&["reed", "sales"], "there is no command `reed`; the commands are read"),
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
