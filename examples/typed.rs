//! Typed values from borrowed rows, which allocate nothing.

use picodelta::Table;

fn main() -> picodelta::Result<()> {
    let scan = Table::open("fixtures/sales")?.snapshot()?.scan().select(["price", "store.city"]);
    let mut cents = 0;
    for batch in scan.batches()? {
        for row in batch?.rows() {
            let city = row.at(1).as_struct().and_then(|store| store.at(0).as_str());
            if let (Some(price), Some("Oslo")) = (row.at(0).as_decimal(), city) {
                cents += price.unscaled();
            }
        }
    }
    println!("Oslo sold for {cents} cents");
    Ok(())
}
