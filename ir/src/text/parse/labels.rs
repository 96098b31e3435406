//! What both kinds of body share: the names of blocks, slots and values, edges, and the way back from a fault to its
//! place in the text.

use std::fmt::Display;

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;

use super::lexer::Kind;
use super::number::Number;
use super::{Parser, Result, Span};
use crate::validate::{self, Position};
use crate::{Block, Diagnostic, Function, Rank, Slot, Value};

/// The entities of one kind, by their names in the text.
pub struct Names<'s, E>(HashMap<&'s str, (E, usize)>);

impl<E> Default for Names<'_, E> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<'s, E: Copy + Display> Names<'s, E> {
    pub fn define(&mut self, name: &'s str, span: Span, entity: E) -> Result {
        match self.0.insert(name, (entity, span.start)) {
            Some(_) => Err(Diagnostic::invalid(span, format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    pub fn get(&self, name: &str) -> Option<E> {
        self.0.get(name).map(|entry| entry.0)
    }

    /// Each entity, with the offset of its name.
    pub fn offsets(&self) -> impl Iterator<Item = (E, usize)> {
        self.0.values().copied()
    }

    /// Takes a name from the text and finds its entity.
    pub fn read(&self, parser: &mut Parser<'s>, kind: Kind, what: &str) -> Result<E> {
        let (span, name) = (parser.span(), parser.take(kind, what)?);
        self.get(name).ok_or_else(|| Diagnostic::invalid(span, format!("`{name}` is not defined")))
    }

    /// The name in the text of the entity that prints as `printed`.
    fn written(&self, printed: &str) -> Option<&'s str> {
        self.0.iter().find(|(_, entry)| entry.0.to_string() == printed).map(|(&name, _)| name)
    }
}

#[derive(Default)]
pub struct Scope<'s> {
    pub blocks: Names<'s, Block>,
    pub slots: Names<'s, Slot>,
    pub values: Names<'s, Value>,
    /// For each block, the span of its label and those of its instructions.
    pub spans: SecondaryMap<Block, (Span, Vec<Span>)>,
}

impl Scope<'_> {
    /// Validates a function, and reports a fault in the text's own names and places.
    pub fn validate(&self, function: &Function, header: Span) -> Result {
        let Err(error) = validate::function(function) else { return Ok(()) };
        let span = match error.position {
            Position::Header => header,
            Position::Block(block) if self.spans[block].0.is_empty() => header,
            Position::Block(block) => self.spans[block].0.clone(),
            Position::Inst(block, index) => self.spans[block].1[index].clone(),
        };
        let rename = |word: &str| {
            let name = word.trim_end_matches([',', ':', ';']);
            let written = match name.chars().next() {
                Some('%') => self.values.written(name),
                Some('^') => self.blocks.written(name),
                Some('$') => self.slots.written(name),
                _ => None,
            };
            written.map_or(word.into(), |written| word.replace(name, written))
        };
        Err(Diagnostic::invalid(span, error.cause.split(' ').map(rename).collect::<Vec<String>>().join(" ")))
    }
}

/// An edge as written, with arguments of whatever kind its body has.
pub struct Target<T> {
    pub cases: Vec<Number>,
    pub block: Block,
    pub args: Vec<T>,
    pub weight: u32,
}

/// The table that the cases of a `jump_table` spell out. They must be the indices from 0 up, each once.
pub fn jump_table<T>(targets: &[Target<T>], span: Span) -> Result<Vec<u32>> {
    let cases = numbered_cases(targets, &crate::Type::I64)?;
    if !cases.iter().zip(0..).all(|(case, index)| case.0 == index) {
        return Err(Diagnostic::invalid(span, "the cases of a table are the numbers from 0 up, each once"));
    }
    Ok(cases.into_iter().map(|(_, edge)| edge).collect())
}

/// Each case as its value and its edge number, in order of value.
pub fn numbered_cases<T>(targets: &[Target<T>], ty: &crate::Type) -> Result<Vec<(u64, u32)>> {
    let cases = targets.iter().zip(0..).flat_map(|(target, edge)| target.cases.iter().map(move |case| (case, edge)));
    let mut cases = cases.map(|(case, edge)| Ok((case.word(ty)?, edge))).collect::<Result<Vec<_>>>()?;
    cases.sort_unstable();
    Ok(cases)
}

impl<'s> Parser<'s> {
    pub(super) fn at_target(&self) -> bool {
        self.at(Kind::Block) || self.text() == "case"
    }

    pub(super) fn target<T>(
        &mut self,
        blocks: &Names<'s, Block>,
        arg: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Target<T>> {
        let cases = if self.eat("case") { self.list("()", Self::number)? } else { Vec::new() };
        let block = blocks.read(self, Kind::Block, "a block, such as `^exit`")?;
        let args = if self.text() == "(" { self.list("()", arg)? } else { Vec::new() };
        Ok(Target { cases, block, args, weight: self.attribute("weight", Self::integer)?.unwrap_or(0) })
    }

    /// The index of the first token of each line of the body that starts here.
    pub(super) fn lines(&self) -> Vec<usize> {
        let close = self.tokens[self.next - 1].skip as usize - 1;
        let outer = std::iter::successors(Some(self.next), |&index| Some(self.tokens[index].skip as usize));
        outer
            .take_while(|&index| index < close)
            .filter(|&index| index == self.next || self.tokens[index].starts_line)
            .collect()
    }

    /// Numbers the labels on these lines, and gives the index of each one's token. The first block needs no label:
    /// if an instruction comes before any, it is `None`.
    pub(super) fn labels(&mut self, lines: &[usize], scope: &mut Scope<'s>) -> Result<Vec<Option<usize>>> {
        let mut labels = Vec::new();
        for &line in lines {
            self.next = line;
            if self.at(Kind::Block) {
                let block = Block::new(labels.len());
                scope.blocks.define(self.text(), self.span(), block)?;
                scope.spans[block].0 = self.span();
                labels.push(Some(line));
            } else if labels.is_empty() && !self.at(Kind::Slot) && self.text() != "values" {
                labels.push(None);
            }
        }
        if labels.is_empty() {
            labels.push(None);
        }
        Ok(labels)
    }

    pub(super) fn rank(&mut self) -> Result<Rank> {
        Ok(self.attribute("rank", |p| p.one_of("a rank, such as `canary`", Rank::from_name))?.unwrap_or_default())
    }

    /// The size and alignment of a slot: those of a type, or stated, or some of each.
    pub(super) fn slot_layout(&mut self) -> Result<(u64, u64)> {
        let (size, natural) = match self.attribute("size", Self::size)? {
            Some(size) => (size, 8),
            None => self.ty().map(|ty| (ty.size(), ty.align()))?,
        };
        Ok((size, self.attribute("align", Self::alignment)?.unwrap_or(natural)))
    }
}
