//! Handles are `Send + Sync`, so the files of one plan can be read on threads of your own.

use picodelta::{Options, Table};

fn main() -> picodelta::Result<()> {
    // With one thread for each call, picodelta starts none itself.
    let scan = Table::open_with("fixtures/sales", Options::new().threads(1))?.snapshot()?.scan();
    let plan = scan.plan()?;
    std::thread::scope(|scope| {
        let count = |file| scan.file(file)?.rows()?.try_fold(0, |rows, row| row.map(|_| rows + 1));
        let workers: Vec<_> = plan.files().iter().map(|file| (file, scope.spawn(move || count(file)))).collect();
        for (file, worker) in workers {
            println!("{} rows in {}", worker.join().expect("the thread does not panic")?, file.path());
        }
        Ok(())
    })
}
