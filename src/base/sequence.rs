//! An iterator of any type that can move between threads.

/// Stands in for `Box<dyn Iterator>`, whose table of methods has `nth` and its like compiled for every type.
pub(crate) struct Sequence<'a, T>(Box<dyn Next<T> + Send + 'a>);

trait Next<T> {
    fn next_item(&mut self) -> Option<T>;
}

impl<I: Iterator> Next<I::Item> for I {
    fn next_item(&mut self) -> Option<I::Item> {
        self.next()
    }
}

impl<'a, T> Sequence<'a, T> {
    pub fn new(items: impl Iterator<Item = T> + Send + 'a) -> Self {
        Sequence(Box::new(items))
    }
}

impl<T> Iterator for Sequence<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.next_item()
    }
}
