use super::*;
use crate::{InputFormat, TextEncoding};

const TABLE: &str = "id long, name string, price double";
const ROWS: &str = r#"[1,"Zoë",12.5] [2,"a,b",3.0]"#;

#[test]
fn a_file_as_people_save_it_gives_the_rows_of_a_clean_one() {
    let clean = "id,name,price\n1,Zoë,12.5\n2,\"a,b\",3\n";
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let forms: [(Vec<u8>, &str); 18] = [
        (clean.into(), ""),
        (clean.trim_end().into(), ""),
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(), ""),
        (clean.replace('\n', "\r").into(), ""),
        (utf16(&format!("\u{feff}{clean}"), u16::to_le_bytes), "UTF-16"),
        (utf16(clean, u16::to_be_bytes), "UTF-16"),
        (clean.chars().map(|c| c as u8).collect(), "Windows-1252"),
        ("id;name;price\n1;Zoë;12,5\n2;a,b;3\n".into(), "decimal commas"),
        ("sep=:\r\nid:name:price\r\n1:Zoë:12.5\r\n2:a,b:3\r\n".into(), "delimiter is `:`"),
        ("id\tname\tprice\n1\tZoë\t12.5\n2\ta,b\t3\n".into(), ""),
        (format!("Sales,,\n,,\n{clean},,\n").into(), "line 3 as the header"),
        (format!("Sales, March\n\n{clean}").into(), "line 3 as the header"),
        (format!("# Exported: 2024-01-31\n{clean}").into(), "line 2 as the header"),
        (clean.replace("\n2", "\n\n  \n2").into(), "skipped 2 empty rows"),
        ("id, name, price\n1, Zoë, 12.5\n2, \"a,b\", 3\n".into(), "spaces after"),
        (clean.replace('\n', ",\n").into(), ""),
        (clean.replace('\n', ",\n").replacen(",\n", "\n", 1).into(), ""),
        ("\"id\",\"name\",\"price\"\n\"1\",\"Zoë\",\"12.5\"\n\"2\",\"a,b\",\"3\"\n".into(), ""),
    ];
    for (form, note) in forms {
        for ddl in [TABLE, ""] {
            let loaded = load(input(&form), ddl);
            assert_eq!((&*loaded.rows.join(" "), &*loaded.schema), (ROWS, TABLE), "{}", form.escape_ascii());
            assert!(loaded.notes.contains(note) && loaded.notes.is_empty() == note.is_empty(), "{loaded:?}");
        }
    }
}

#[test]
fn names_match_ignoring_case_order_and_spaces() {
    assert_eq!(rows("Unit Price ,ID\n2,1\n", "id long, note string, unit_price long"), "[1,null,2]");
    assert_eq!(rows("a b,a_b\n1,2\n", "a_b long, `a b` long"), "[2,1]");
    assert_refused("id,ID\n1,2\n", TABLE, "both name the column `id`");
    assert_refused("id,ID\n1,2\n", "", "names the column `ID` twice");
    assert_refused(
        "id,prise\n1,2\n",
        TABLE,
        "no column `prise` (did you mean `price`?); add it with Transaction::merge_schema",
    );
    assert_refused("id,\n1,2\n", TABLE, "line 2: field 2 holds \"2\", but has no name");
}

#[test]
fn strings_are_kept_exactly() {
    let text = "a,b\nNULL,N/A\n  x ,\"\"\n\"1\r\n\"\"2\"\"\",5\" disk\n'=1,\n";
    let expected = r#"["NULL","N/A"] ["  x ",""] ["1\r\n\"2\"","5\" disk"] ["'=1",null]"#;
    assert_eq!(rows(text, "a string, b string"), expected);
    assert_eq!(rows(text, ""), expected);
    assert_eq!(load(input("a,b\n-,\"\"\n").null("-").null(""), "a string, b string").rows, ["[null,null]"]);
}

#[test]
fn one_column_is_not_mistaken_for_a_table_with_a_title() {
    for ddl in ["note string", ""] {
        assert_eq!(rows("note\n\na;b\nc;d\n \n", ddl), r#"[null] ["a;b"] ["c;d"] [" "]"#);
        assert_eq!(rows("note\nOslo, Norway\nRome, Italy\n", ddl), r#"["Oslo, Norway"] ["Rome, Italy"]"#);
    }
    assert_fails(input("a\nx,y\n").format(InputFormat::Csv), "a string", ErrorKind::InvalidInput, "2 fields, not 1");
}

#[test]
fn a_row_of_bare_delimiters_is_kept_only_in_a_plain_file() {
    let table = "a long, b long";
    assert_eq!(rows("a,b\n,\n1,2\n,\n", table), "[null,null] [1,2] [null,null]");
    assert_eq!(rows("a,b\r\n,\r\n1,2\r\n", table), "[1,2]");
    assert_eq!(rows("a;b\n;\n1;2\n", table), "[1,2]");
    assert_eq!(rows("a,b\n,\n1,2\n", "a long not null, b long"), "[1,2]");
    assert_eq!(load(input("a,b\n,\n").keep_empty_rows(false), table).rows.len(), 0);
    assert_eq!(load(input("a;b\n;\n").keep_empty_rows(true), table).rows.len(), 1);
}

#[test]
fn a_fault_names_its_line_column_and_value() {
    let text = format!("id,name,price\n{}3,c,\"12,5O\"\n", "1,\"a\nb\",2\n".repeat(20_000));
    let table = "id long, name string, price decimal(10,2)";
    assert_refused(text, table, "in line 40002, column `price`: \"12,5O\" is not a decimal(10,2)");
    assert_refused("id,price\n1,x\ny,2\n3\n", TABLE, "line 2, column `price`");
    assert_refused("id,name\n1,a\n2\n", TABLE, "line 3: `2` has 1 field, not 2");
    assert_refused("id,name\n1,a\n2,b,c\n", TABLE, "line 3: `2,b,c` has 3 fields, not 2");
    assert_refused("id,name\n1,\"a\n2,b\n", TABLE, "line 2: the quote that opens here never closes");
    assert_refused("id,name\n1,\"a\"b\n", TABLE, "line 2: `b` follows a closing quote");
    assert_refused("id,name\n,a\n", "id long not null, name string", "line 2, column `id`: it is NOT NULL");
    assert_refused("name\na\n", "id long not null, name string", "line 1: the column `id` is NOT NULL");
}

#[test]
fn hints_replace_the_guesses_about_the_header() {
    assert_refused("1,a,2.5\n2,b,3\n", "", "Input::no_header");
    assert_refused("1,a,2.5\n2,b,3\n", TABLE, "Input::no_header");
    assert_eq!(load(input("1,a,2.5\n").no_header(), TABLE).rows, [r#"[1,"a",2.5]"#]);
    assert_eq!(load(input("1,a\n").no_header(), "").schema, "column_1 long, column_2 string");
    assert_eq!(load(input("x,y\n\"\na~b\n1~2\n").header_line(3).delimiter('~'), "").schema, "a long, b long");
    assert_fails(input("a\n").header_line(9), "", ErrorKind::InvalidInput, "fewer lines");
    assert_fails(input("a\n").delimiter('"'), "", ErrorKind::InvalidInput, "Input::delimiter");
}

#[test]
fn text_in_a_mixed_or_unknown_encoding_is_refused() {
    let far_apart = ["a\né\n".as_bytes(), &b"x\n".repeat(100_000), b"\xe9\n"].concat();
    assert_refused(far_apart, "a string", "line 100003: the text is neither UTF-8 nor clearly Windows-1252");
    assert_refused(b"a\n\xcf\xf0\xe8\xe2\xe5\xf2\n", "a string", "Input::encoding");
    assert_refused(b"\xef\xbb\xbfa\n\xe9\n", "a string", "line 2: the text is not valid UTF-8");
    assert_refused(b"\xff\xfea\0\n\0\x00\xd8a\0", "a string", "not valid UTF-16");
    assert_eq!(load(input("a\né\n").encoding(TextEncoding::Windows1252), "").rows, [r#"["Ã©"]"#]);
}

#[test]
fn a_total_row_is_read_but_pointed_out() {
    assert!(load(input("item,n\na,1\nTotal,1\n"), "").notes.contains("looks like a total"));
}

#[test]
fn a_header_with_names_left_out_is_no_title() {
    for (text, schema, count) in [
        (",capital\nNorway,Oslo\nItaly,Rome\n", "column_1 string, capital string", 2),
        ("\"\",\"capital\"\n\"Norway\",\"Oslo\"\n\"Italy\",\"Rome\"\n", "column_1 string, capital string", 2),
        (",capital,\nNorway,Oslo,x\nItaly,Rome,y\n", "column_1 string, capital string, column_3 string", 2),
        (",,n\na,x,none\na,y,2\nb,x,3\n", "column_1 string, column_2 string, n string", 3),
        (";a;b\nx;u;v\ny;1;2\n", "column_1 string, a string, b string", 2),
        ("a,,c\nx,u,v\ny,w,2\n", "a string, column_2 string, c string", 2),
        ("name,\nann,x\nbob,y\n", "name string, column_2 string", 2),
        (",0\nx,u\ny,v\n", "column_1 string, `0` string", 2),
        ("Capitals of Europe\n,capital\nNorway,Oslo\nItaly,Rome\n", "column_1 string, capital string", 2),
        ("\"capital\"\n\"Norway\",\"Oslo\"\n\"Italy\",\"Rome\"\n", "column_1 string, capital string", 2),
        ("\"a\"\t\"b\"\n\"1\"\t\"x\"\t2.5\n\"2\"\t\"y\"\t3\n", "column_1 long, a string, b double", 2),
    ] {
        let loaded = load(input(text), "");
        assert_eq!((&*loaded.schema, loaded.rows.len()), (schema, count), "{text}");
    }
    assert!(load(input("name,\nann,x\nbob,y\n"), "").notes.contains("names only one column"));
}

#[test]
fn titles_of_several_fields_or_lines_are_still_skipped() {
    for title in [
        ",Sales,\n",
        ",,Printed today\n\n",
        "Report,Sales\nDate,2024-01-31\n",
        "Account,Main\nFrom,2024-01-01\nTo,2024-01-31\n\n",
        "Account:,Main\nFrom:,2024-01-01\nTo:,2024-01-31\n",
        "Bank,Main\nAccount,123\nFrom,2024-01-01\n",
        "From,2024-01-01\nTo,2024-01-31\nCurrency,EUR\n",
        "Sales\n2024-01-31\n",
        "\"Sales\"\n",
    ] {
        for ddl in [TABLE, ""] {
            assert_eq!(rows(format!("{title}id,name,price\n1,Zoë,12.5\n2,\"a,b\",3\n"), ddl), ROWS, "{title}");
        }
    }
}

#[test]
fn rows_are_not_skipped_as_titles() {
    for above in [
        "id,name\n1,old\n",
        "id,name\nx,old\n\n",
        "1,old\n",
        "who,city\nbob,Oslo\nann,Rome\n",
        "who,age\nbob,1\nann,unknown\n",
        "bob,1\nann,2\neve,NA\n",
        &format!("who\n{}", "Ann Lee\n".repeat(30)),
        "key\n1\n2\n",
        "id\nx\n",
        "name,price\nx,2\n\n",
        "who\nbob\nann\neve\n",
        "who,age\nbob,1\nann,2\neve,3\n\n",
        &format!("who,city\n{}\n", "bob,Oslo\n".repeat(30)),
    ] {
        for ddl in ["id string, name string, price double", ""] {
            let text = input(format!("{above}id,name,price\n1,a,2.5\n2,b,3\n")).format(InputFormat::Csv);
            assert_fails(text, ddl, ErrorKind::InvalidInput, "Input::header_line");
        }
    }
    assert_fails(input("who\nann\nbob,x\neve,y\n").format(InputFormat::Csv), "", ErrorKind::InvalidInput, "line 3");
    for text in ["capital\nNorway,Oslo\nItaly,Rome\n", "a,b\nx,NA,NA\ny,1,2\n"] {
        assert_fails(input(text).format(InputFormat::Csv), "", ErrorKind::InvalidInput, "line 2");
    }
}
