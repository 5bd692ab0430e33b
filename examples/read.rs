//! Opens a version of a table, filters it and prints rows: `cargo run --example read [TABLE]`

use picodelta::{At, Table, col};

fn main() -> picodelta::Result<()> {
    let location = std::env::args().nth(1).unwrap_or_else(|| "fixtures/sales".to_owned());
    let snapshot = Table::open(location)?.snapshot_at(At::Version(1))?;
    let scan =
        snapshot.scan().select(["id", "product", "price"]).filter(col("region").eq("eu").and(col("price").gt(20)));

    let plan = scan.plan()?;
    println!("reading {} of {} files", plan.files().len(), plan.files_total());
    for row in scan.rows()? {
        let row = row?;
        println!("{:>3} {:<8} {:>6}", row["id"], row["product"], row["price"]);
    }
    Ok(())
}
