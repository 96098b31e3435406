//! `!tbaa` tags, as classes of types and fields of structs.

use eggress_ir::Aliasing;
use hashbrown::HashMap;

use super::lexer::Token;
use super::node::NodeId;
use super::parser::Parser;
use crate::Result;

/// No chain of types is followed further, which also ends a cycle.
const MAX_DEPTH: usize = 64;

/// The tags of one function.
#[derive(Default)]
pub struct Tags {
    known: HashMap<NodeId, Aliasing>,
    /// The type of characters in the first tag's language. Those of another language say nothing about it.
    characters: Option<NodeId>,
    /// A number for each class, and for each field as its struct and offset.
    numbers: HashMap<(NodeId, Option<u64>), u16>,
}

/// `!{!"name", !member, i64 offset, ...}`. A scalar's one member is the more general type, and the root has none.
struct Descriptor {
    name: Vec<u8>,
    members: Vec<(NodeId, u64)>,
}

impl Tags {
    /// A tag is a promise that need not be used, so one of an unknown form says nothing.
    pub fn aliasing(&mut self, parser: &mut Parser, tag: NodeId) -> Aliasing {
        if !self.known.contains_key(&tag) {
            let aliasing = self.read(parser, tag).unwrap_or_default();
            self.known.insert(tag, aliasing);
        }
        self.known[&tag]
    }

    fn read(&mut self, parser: &mut Parser, tag: NodeId) -> Option<Aliasing> {
        let (mut holder, scalar, mut offset) = parser.tag(tag).ok()?;
        let mut chain = vec![scalar];
        while let [(general, 0)] = parser.descriptor(*chain.last()?).ok()?.members[..] {
            (chain.len() < MAX_DEPTH).then(|| chain.push(general))?;
        }
        // The types below one child of `char`, such as all pointers, make one class.
        let [.., class, characters, _root] = chain[..] else { return None };
        let is_ours = parser.descriptor(characters).ok()?.name == b"omnipotent char"
            && *self.characters.get_or_insert(characters) == characters;
        let mut aliasing = Aliasing { class: is_ours.then(|| self.number(class, None))?, ..Aliasing::default() };
        // A field is known by the innermost struct that has it.
        for _ in 0..if holder == scalar { 0 } else { MAX_DEPTH } {
            let members = parser.descriptor(holder).ok()?.members;
            let &(member, start) = members.iter().rfind(|member| member.1 <= offset)?;
            if (member, start) == (scalar, offset) {
                aliasing.field = self.number(holder, Some(offset));
                break;
            }
            (holder, offset) = (member, offset - start);
        }
        Some(aliasing)
    }

    /// Zero once the numbers run out.
    fn number(&mut self, node: NodeId, offset: Option<u64>) -> u16 {
        let next = u16::try_from(self.numbers.len() + 1).unwrap_or(0);
        *self.numbers.entry((node, offset)).or_insert(next)
    }
}

impl Parser<'_> {
    /// `!{!outermost, !scalar, i64 offset}`
    fn tag(&mut self, node: NodeId) -> Result<(NodeId, NodeId, u64)> {
        self.at_tuple(node, |parser| {
            let outermost = parser.node_id()?;
            let (scalar, offset) = parser.member()?;
            Ok((outermost, scalar, offset))
        })
    }

    fn descriptor(&mut self, node: NodeId) -> Result<Descriptor> {
        self.at_tuple(node, |parser| {
            let mut descriptor = Descriptor { name: parser.metadata_string()?, members: Vec::new() };
            while parser.token == Token::Comma {
                descriptor.members.push(parser.member()?);
            }
            Ok(descriptor)
        })
    }

    /// `, !type, i64 offset`
    fn member(&mut self) -> Result<(NodeId, u64)> {
        self.expect(Token::Comma)?;
        let ty = self.node_id()?;
        let offset = self.next_operand()?;
        Ok((ty, offset.literal().ok_or_else(|| offset.span.invalid("an offset is a number"))? as u64))
    }
}
