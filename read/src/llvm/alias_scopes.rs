//! `!alias.scope` and `!noalias`, which is what inlining leaves of `restrict`.
//!
//! Such a promise holds among the accesses that follow one execution of the scope's declaration. Ours hold for a whole call,
//! so only a scope that is declared once, outside every loop, is used.

use eggress_ir::Block;
use eggress_ir::analysis::{Cfg, Loops};
use eggress_ir::typed::{Function, Op};
use hashbrown::HashMap;

use super::lexer::Token;
use super::node::NodeId;
use super::parser::Parser;

/// The scopes of one function. A promise need not be used, so a node of an unknown form says nothing.
#[derive(Default)]
pub struct Scopes {
    /// The scope of each bit.
    numbered: Vec<NodeId>,
    /// The bits of each list, as `!alias.scope` and as `!noalias`.
    lists: HashMap<NodeId, (u16, u16)>,
    declarations: Vec<(u16, Block)>,
}

impl Scopes {
    /// Takes the position of the declaration's list.
    pub fn declare(&mut self, parser: &mut Parser, position: u32, block: Block) {
        let Ok(list) = parser.detour(position, Parser::node_id) else { return };
        for scope in parser.nodes(list) {
            if !self.numbered.contains(&scope) && self.numbered.len() < u16::BITS as usize {
                self.numbered.push(scope);
                self.lists.clear();
            }
            self.declarations.push((self.bit(scope), block));
        }
    }

    /// The scopes that an access with this `!alias.scope` is in.
    pub fn inside(&mut self, parser: &mut Parser, list: Option<NodeId>) -> u16 {
        list.map_or(0, |list| self.bits(parser, list).0)
    }

    /// Those that an access with this `!noalias` stays out of.
    pub fn outside(&mut self, parser: &mut Parser, list: Option<NodeId>) -> u16 {
        list.map_or(0, |list| self.bits(parser, list).1)
    }

    fn bit(&self, scope: NodeId) -> u16 {
        self.numbered.iter().position(|&known| known == scope).map_or(0, |index| 1 << index)
    }

    fn bits(&mut self, parser: &mut Parser, list: NodeId) -> (u16, u16) {
        if !self.numbered.is_empty() && !self.lists.contains_key(&list) {
            let scopes = parser.nodes(list);
            let domains: Vec<Option<NodeId>> = scopes.iter().map(|&scope| parser.domain(scope)).collect();
            // An access in several scopes of one domain is apart only from what stays out of them all.
            let is_alone = |domain: Option<NodeId>| {
                domains.iter().filter(|&&other| other.is_none() || other == domain).count() == 1
            };
            let (mut inside, mut outside) = (0, 0);
            for (&scope, &domain) in scopes.iter().zip(&domains) {
                let bit = self.bit(scope);
                inside |= if bit != 0 && domain.is_some() && is_alone(domain) { bit } else { 0 };
                outside |= bit;
            }
            self.lists.insert(list, (inside, outside));
        }
        self.lists.get(&list).copied().unwrap_or_default()
    }

    /// Takes back the scopes that may start more than once in a call.
    pub fn finish(self, function: &mut Function) {
        if self.numbered.is_empty() {
            return;
        }
        let loops = Loops::new(&Cfg::new(&function.blocks));
        let (mut declared, mut repeated) = (0, 0);
        for &(bit, block) in &self.declarations {
            repeated |= if loops.depth(block) > 0 { bit } else { declared & bit };
            declared |= bit;
        }
        for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
            if let Op::Load(access) | Op::Store(access) = &mut inst.op {
                access.aliasing.scopes &= !repeated;
                access.aliasing.outside &= !repeated;
            }
        }
    }
}

impl Parser<'_> {
    /// `!{!a, !b}`
    fn nodes(&mut self, list: NodeId) -> Vec<NodeId> {
        let read = |parser: &mut Self| {
            parser.expect(Token::Bang)?;
            parser.list(Token::OpenBrace, Self::node_id)
        };
        self.at_node(list, read).unwrap_or_default()
    }

    /// `!{name, !domain, ...}`
    fn domain(&mut self, scope: NodeId) -> Option<NodeId> {
        self.nodes(scope).get(1).copied()
    }
}
