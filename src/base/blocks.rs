//! Reductions over blocks of a fixed length. A build for size vectorises only loops whose length it knows.

/// Like `Iterator::fold`, for a `step` that has no branches.
#[inline(always)]
pub(crate) fn fold<T: Copy, A>(items: &[T], start: A, step: impl Fn(A, T) -> A) -> A {
    let (blocks, rest) = items.as_chunks::<64>();
    let step = |all, item: &T| step(all, *item);
    rest.iter().fold(blocks.iter().fold(start, |all, block| block.iter().fold(all, step)), step)
}

/// How many of the pairs of bytes, one from each side, pass a test that has no branches.
#[inline(always)]
pub(crate) fn count_pairs(left: &[u8], right: &[u8], counts: impl Fn(u8, u8) -> bool) -> usize {
    let len = left.len().min(right.len());
    let (left, left_rest) = left[..len].as_chunks::<64>();
    let (right, right_rest) = right[..len].as_chunks::<64>();
    let mut total = 0;
    for (left, right) in left.iter().zip(right) {
        // Sums that fit a byte keep sixteen lanes busy.
        total += usize::from((0..64).fold(0u8, |sum, at| sum + u8::from(counts(left[at], right[at]))));
    }
    total + left_rest.iter().zip(right_rest).filter(|(left, right)| counts(**left, **right)).count()
}

/// Whether any such pair passes. It suits short text, since its last block overlaps the one before.
#[inline(always)]
pub(crate) fn any_pair(left: &[u8], right: &[u8], test: impl Fn(u8, u8) -> bool) -> bool {
    let Some(last) = left.len().min(right.len()).checked_sub(16) else {
        return left.iter().zip(right).any(|(&left, &right)| test(left, right));
    };
    (0..last + 16).step_by(16).any(|start| {
        let left = &left[start.min(last)..][..16];
        let right = &right[start.min(last)..][..16];
        (0..16).fold(0, |found, at| found | u8::from(test(left[at], right[at]))) != 0
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn blocks_give_what_a_plain_loop_gives(left in prop::collection::vec(0..4u8, 0..300), right in prop::collection::vec(0..4u8, 0..300)) {
            prop_assert_eq!(fold(&left, 0, |sum, n| sum + usize::from(n)), left.iter().map(|&n| usize::from(n)).sum::<usize>());
            let mut marked = vec![0; left.len()];
            prop_assert!(!any_pair(&marked, &left, |a, _| a == 1));
            for at in 0..left.len() {
                marked[at] = 1;
                prop_assert_eq!(any_pair(&marked, &right, |a, _| a == 1), at < right.len());
                marked[at] = 0;
            }
            prop_assert_eq!(count_pairs(&left, &right, |a, b| a <= b), left.iter().zip(&right).filter(|(a, b)| a <= b).count());
        }
    }
}
