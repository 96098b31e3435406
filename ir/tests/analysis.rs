//! The CFG analyses against their definitions, on random graphs.

use eggress_ir::analysis::{Cfg, Dominators, Loops, frequencies};
use eggress_ir::{Block, BlockData, Blocks, ENTRY, Edge};
use quickcheck::{Gen, QuickCheck};

fn graph(size: u32, edges: impl IntoIterator<Item = (u32, u32, u32)>) -> Blocks<()> {
    let mut blocks: Blocks<()> = (0..size).map(|_| BlockData::default()).collect();
    for (from, to, weight) in edges {
        blocks[Block::from_u32(from)].edges.push(Edge { weight, ..Edge::new(Block::from_u32(to), vec![]) });
    }
    blocks
}

fn reaches(blocks: &Blocks<()>, from: Block, to: Block, allowed: impl Fn(Block) -> bool) -> bool {
    let (mut seen, mut stack) = (vec![], vec![from]);
    while let Some(block) = stack.pop() {
        if allowed(block) && !seen.contains(&block) {
            seen.push(block);
            stack.extend(blocks[block].successors());
        }
    }
    seen.contains(&to)
}

#[test]
fn dominators_and_loops_meet_their_definitions() {
    fn property(edges: Vec<(u8, u8)>) {
        let blocks = graph(12, edges.iter().map(|&(from, to)| (u32::from(from) % 12, 1 + u32::from(to) % 11, 0)));
        let cfg = Cfg::new(&blocks);
        let (dominators, loops) = (Dominators::new(&cfg), Loops::new(&cfg));
        for &a in cfg.rpo() {
            for &b in cfg.rpo() {
                assert_eq!(dominators.dominates(a, b), !reaches(&blocks, ENTRY, b, |block| block != a));
                let inside = |block| loops.contains(a, block);
                if loops.is_header(a) && inside(b) {
                    assert!(reaches(&blocks, a, b, inside) && reaches(&blocks, b, a, inside));
                }
            }
            let on_cycle = blocks[a].successors().any(|next| reaches(&blocks, next, a, |_| true));
            assert_eq!(loops.depth(a) > 0, on_cycle);
        }
    }
    QuickCheck::new().rng(Gen::from_size_and_seed(40, 1)).tests(2000).quickcheck(property as fn(_));
}

#[test]
fn nested_loops_multiply_their_frequencies() {
    let blocks = graph(5, [(0, 1, 0), (1, 2, 0), (2, 2, 3), (2, 3, 1), (3, 1, 7), (3, 4, 1)]);
    let cfg = Cfg::new(&blocks);
    let frequency = frequencies(&blocks, &cfg, &Loops::new(&cfg));
    assert_eq!(blocks.keys().map(|block| frequency[block]).collect::<Vec<_>>(), [1.0, 8.0, 32.0, 8.0, 1.0]);
}

#[test]
fn as_much_leaves_a_long_loop_as_enters_it() {
    let blocks = graph(4, [(0, 1, 0), (1, 1, 1_000_000), (1, 2, 1), (2, 2, 1_000_000), (2, 3, 1)]);
    let cfg = Cfg::new(&blocks);
    let frequency = frequencies(&blocks, &cfg, &Loops::new(&cfg));
    assert_eq!(blocks.keys().map(|block| frequency[block].round()).collect::<Vec<_>>(), [1.0, 256.0, 256.0, 1.0]);
}
