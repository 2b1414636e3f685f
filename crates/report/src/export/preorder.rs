//! Numbering a tree so that each subtree is one range, in linear time and without recursion.

use std::ops::Range;

/// Each node's range of positions: its own, then those of all nodes below it.
///
/// Node 0 is the root, and every other node's parent is lower than itself. Siblings come in the
/// order of their `rank`.
pub fn ranges<R: Ord>(parents: &[usize], rank: impl Fn(usize) -> R) -> Vec<Range<usize>> {
    let mut sizes = vec![1; parents.len()];
    for node in (1..parents.len()).rev() {
        sizes[parents[node]] += sizes[node];
    }
    let mut nodes: Vec<_> = (1..parents.len()).collect();
    nodes.sort_unstable_by_key(|&node| (parents[node], rank(node)));
    let mut ranges = vec![0..parents.len(); parents.len()];
    for siblings in nodes.chunk_by(|&a, &b| parents[a] == parents[b]) {
        let mut start = ranges[parents[siblings[0]]].start + 1;
        for &node in siblings {
            ranges[node] = start..start + sizes[node];
            start += sizes[node];
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    #[test]
    fn siblings_follow_their_ranks_with_their_subtrees() {
        let ranges = super::ranges(&[0, 0, 0, 1, 2, 3], std::cmp::Reverse);
        assert_eq!(ranges, [0..6, 3..6, 1..3, 4..6, 2..3, 5..6]);
    }
}
