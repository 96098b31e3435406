//! Labels whose address is taken, and `indirectbr`.
//!
//! A label's address must be where the code for an edge to it starts, if anything can jump to that address. Otherwise
//! it only marks the place.

use eggress_ir::typed::{Inst, Op};
use eggress_ir::{Block, ENTRY, Edge, Symbol};
use hashbrown::{HashMap, HashSet};

use super::Translator;
use crate::Result;
use crate::llvm::lexer::Token;

/// The edges that may be taken by a jump to an address, by the block of the source that they lead to.
#[derive(Default)]
pub struct Jumps {
    indirect: HashSet<Block>,
    /// The first block of each edge from an `asm goto` that has a register, which may hold the address.
    pub from_assembly: HashMap<Block, Vec<Block>>,
    /// Up to clang 14, an `asm goto` takes the address of each of its labels, only to print it.
    pub printed: HashSet<Block>,
}

impl Translator<'_, '_> {
    pub fn indirect_branch(&mut self) -> Result<()> {
        let address = self.pointer()?;
        self.parser.expect(Token::Comma)?;
        let targets = self.target_list()?;
        let weights = self.parser.branch_weights(targets.len())?;
        let taken = self.scope.labels(&self.item.name).iter();
        let mut symbols: HashMap<_, _> = taken.map(|label| (&label.name, &label.symbol)).collect();
        let (from, mut labels, mut edges) = (self.out.block, Vec::new(), Vec::new());
        for (target, weight) in targets.into_iter().zip(weights) {
            if let Some(label) = symbols.remove(&self.blocks[target].name) {
                labels.push(label.clone());
                edges.push(Edge { weight, ..Edge::new(target, Vec::new()) });
            } else {
                // No address leads along this edge, but the target's phis still name it.
                self.out.block = self.out.function.add_block([]);
                self.jump(target);
            }
        }
        if self.blocks[self.current].reached {
            self.jumps.indirect.extend(edges.iter().map(|edge| edge.target));
        }
        self.out.block = from;
        if edges.is_empty() {
            self.out.effect(Op::Unreachable, &[]);
        } else {
            self.leave(Op::JumpIndirect(labels.into()), &[address], edges);
        }
        Ok(())
    }

    /// Marks the labels that no indirect jump defines, and gives all of the function's. Runs on the finished body.
    pub fn place_labels(&mut self) -> Result<Vec<Symbol>> {
        let labels = self.scope.labels(&self.item.name);
        for label in labels {
            let missing = || label.span.invalid(format!("`@{}` has no label `%{}`", self.item.name, label.name));
            let block = *self.labels.get(&label.name).ok_or_else(missing)?;
            label.span.require(block != ENTRY, "the entry block has no address of its own")?;
            let from_assembly = self.jumps.from_assembly.get(&block).filter(|_| !self.jumps.printed.contains(&block));
            let place = match (from_assembly.map_or(&[][..], Vec::as_slice), self.jumps.indirect.contains(&block)) {
                ([], true) => continue,
                ([], false) => block,
                (&[edge], false) => edge,
                _ => {
                    let what = "the address of a label that an `asm goto` shares with another jump";
                    return Err(label.span.unsupported(what).with_help("give the `asm goto` a label of its own"));
                }
            };
            self.out.function.blocks[place].insts.insert(0, Inst::new(Op::Label(label.symbol.clone()), &[], &[]));
        }
        Ok(labels.iter().map(|label| label.symbol.clone()).collect())
    }
}
