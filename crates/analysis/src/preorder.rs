//! Numbering a tree so that each subtree is one range, in linear time and without recursion.

use std::ops::Range;

/// Each node's range of positions: its own, then those of all nodes below it.
///
/// Node 0 is the root, and every other node's parent is lower than itself. `order` has each node
/// but the root once, after its parent. Siblings are numbered in that order.
pub fn ranges(parents: &[u32], order: impl Iterator<Item = u32>) -> Vec<Range<u32>> {
    // Until a node has its position, the end of its range is the size of its subtree.
    let mut ranges = vec![0..1; parents.len()];
    for node in (1..parents.len()).rev() {
        ranges[parents[node] as usize].end += ranges[node].end;
    }
    // From then on its range grows with each child, which takes its positions from the end.
    ranges[0].end = 1;
    for node in order {
        let (node, parent) = (node as usize, parents[node as usize] as usize);
        let start = ranges[parent].end;
        ranges[parent].end += ranges[node].end;
        ranges[node] = start..start + 1;
    }
    ranges
}

#[cfg(test)]
mod tests {
    #[test]
    fn siblings_are_numbered_in_order_with_their_subtrees() {
        let ranges = super::ranges(&[0, 0, 0, 1, 2, 3], [2, 1, 3, 4, 5].into_iter());
        assert_eq!(ranges, [0..6, 3..6, 1..3, 4..6, 2..3, 5..6]);
    }
}
