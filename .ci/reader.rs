//! The least that a program does with a table, for `.ci/footprint` to measure: it prints the rows.

fn main() -> picodelta::Result<()> {
    let location = std::env::args().nth(1).unwrap_or_else(|| "fixtures/sales".to_owned());
    let snapshot = picodelta::Table::open(location)?.snapshot()?;
    for row in snapshot.scan().rows()? {
        for value in row?.values() {
            print!("{value}\t");
        }
        println!();
    }
    Ok(())
}
