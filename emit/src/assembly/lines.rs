//! Attributes a function's code to the source as it is written: `.loc` directives, from which the assembler makes the
//! line table, and the stretches of code that each inlined call covers.
//!
//! A debugger stops where a *statement* starts. Optimised code mixes the instructions of neighbouring lines, so only
//! a line's first instruction in each block starts one. Stepping then does not go back and forth.

use std::fmt;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::debug::{FileId, Loc, Location, SubprogramId, Unit};
use eggress_ir::machine::{Inst, Origin};
use eggress_ir::{Block, ENTRY};
use hashbrown::{HashMap, HashSet};

use super::dwarf::file_number;
use super::flow::Flow;
use super::tails::Merged;
use super::text::{Text, put};

/// A label where the code passes from one scope to another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Boundary {
    function: usize,
    number: usize,
}

impl fmt::Display for Boundary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".L{}_scope{}", self.function, self.number)
    }
}

/// The function itself, or one call that was inlined into it.
pub struct Scope {
    pub subprogram: SubprogramId,
    pub call: Option<Location>,
    /// Its code, with that of its children.
    pub ranges: Vec<(Boundary, Boundary)>,
    /// Indices into the function's scopes, of which its own is the first.
    pub children: Vec<usize>,
    parent: Option<usize>,
}

pub struct Lines<'a> {
    unit: &'a Unit,
    locations: &'a [Location],
    merged: Merged,
    /// The last location on some way to each block.
    inherited: SecondaryMap<Block, Option<Location>>,
    /// The location of each instruction of the block that is still to be written, the last one first.
    upcoming: Vec<Option<Location>>,
    block: Block,
    /// The lines that have started a statement in this block.
    started: HashSet<(FileId, u32, Option<Loc>)>,
    /// What the last directive said.
    written: Location,
    in_prologue: bool,
    scopes: Vec<Scope>,
    by_call: HashMap<Loc, usize>,
    /// The scope that the code is in, and since where.
    open: (usize, Boundary),
}

impl<'a> Lines<'a> {
    /// `None` for a function that has no locations.
    pub fn new(
        unit: &'a Unit,
        locations: &'a [Location],
        flow: &Flow,
        cfg: &Cfg,
        merged: Merged,
        function: usize,
    ) -> Option<Self> {
        let &opening = locations.first()?;
        let own = Scope {
            subprogram: opening.subprogram,
            call: None,
            ranges: Vec::new(),
            children: Vec::new(),
            parent: None,
        };
        let mut lines = Self {
            unit,
            locations,
            merged,
            inherited: SecondaryMap::new(),
            upcoming: Vec::new(),
            block: ENTRY,
            started: HashSet::new(),
            written: opening,
            in_prologue: true,
            scopes: vec![own],
            by_call: HashMap::new(),
            open: (0, Boundary { function, number: 0 }),
        };
        lines.inherited[ENTRY] = Some(opening);
        for &block in cfg.rpo() {
            let last = flow[block].insts.iter().rev().find_map(|inst| lines.location(inst)).or(lines.inherited[block]);
            flow[block].successors().for_each(|next| lines.inherited[next] = lines.inherited[next].or(last));
        }
        Some(lines)
    }

    /// What allocation and the frame added belongs to no line of its own.
    fn location(&self, inst: &Inst) -> Option<Location> {
        let location = *self.locations.get(inst.loc.filter(|_| inst.origin == Origin::Program)?.index())?;
        if self.merged.contains(inst) {
            return Some(Location { line: 0, column: 0, ..self.locations[0] });
        }
        Some(location).filter(|location| location.line != 0)
    }

    /// To be called at the function's entry.
    pub fn start(&mut self, text: &mut Text) {
        put!(text, "{}:", self.open.1);
        self.directive(self.written, true, "", text);
    }

    pub fn enter(&mut self, block: Block, insts: &[&Inst]) {
        self.block = block;
        self.started.clear();
        self.upcoming.clear();
        // An instruction that has no location prepares for the next that has one.
        for inst in insts.iter().rev() {
            let next = self.upcoming.last().copied().flatten();
            self.upcoming.push(self.location(inst).or(next));
        }
    }

    /// To be called before each instruction of the block is written, in order.
    pub fn step(&mut self, inst: &Inst, has_code: bool, text: &mut Text) {
        let planned = self.upcoming.pop().expect("the block has this instruction");
        if self.in_prologue {
            // A breakpoint on the function goes here, so every call must come this way.
            if self.upcoming.is_empty() || (has_code && self.location(inst).is_some()) {
                self.in_prologue = false;
                let location = planned.filter(|location| location.line != 0).unwrap_or(self.written);
                self.starts_statement(location);
                self.directive(location, true, " prologue_end", text);
            }
        } else if has_code {
            let (location, is_statement) = match planned {
                Some(location) => (location, self.starts_statement(location)),
                None if self.started.is_empty() => (self.inherited[self.block].unwrap_or(self.written), false),
                None => return,
            };
            if location != self.written || is_statement {
                self.directive(location, is_statement, "", text);
            }
        }
    }

    fn starts_statement(&mut self, Location { file, line, inlined_at, .. }: Location) -> bool {
        self.started.insert((file, line, inlined_at)) && line != 0
    }

    fn directive(&mut self, location: Location, is_statement: bool, flags: &str, text: &mut Text) {
        let scope = self.scope(location);
        if scope != self.open.0 {
            self.switch(scope, text);
        }
        // The assembler remembers `is_stmt`, even from one function to the next.
        let Location { file, line, column, .. } = location;
        put!(
            text,
            "\t.loc\t{} {line} {column}{flags} is_stmt {}",
            file_number(self.unit, file),
            u8::from(is_statement)
        );
        self.written = location;
    }

    /// Finds the innermost scope around a location, and makes those that are new.
    fn scope(&mut self, mut location: Location) -> usize {
        let mut new = Vec::new();
        while let Some(call) = location.inlined_at.filter(|call| !self.by_call.contains_key(call)) {
            new.push((location.subprogram, call));
            location = self.locations[call.index()];
        }
        let mut scope = location.inlined_at.map_or(0, |call| self.by_call[&call]);
        for (subprogram, call) in new.into_iter().rev() {
            let parent = std::mem::replace(&mut scope, self.scopes.len());
            self.by_call.insert(call, scope);
            self.scopes[parent].children.push(scope);
            let call = Some(self.locations[call.index()]);
            self.scopes.push(Scope {
                subprogram,
                call,
                ranges: Vec::new(),
                children: Vec::new(),
                parent: Some(parent),
            });
        }
        scope
    }

    /// Ends the open stretch here, and adds it to its scope and to those around that.
    fn switch(&mut self, next: usize, text: &mut Text) {
        let (innermost, start) = self.open;
        let end = Boundary { number: start.number + 1, ..start };
        put!(text, "{end}:");
        let mut around = Some(innermost);
        while let Some(scope) = around.map(|index| &mut self.scopes[index]) {
            match scope.ranges.last_mut() {
                Some(last) if last.1 == start => last.1 = end,
                _ => scope.ranges.push((start, end)),
            }
            around = scope.parent;
        }
        self.open = (next, end);
    }

    /// To be called after the last instruction.
    pub fn finish(mut self, text: &mut Text) -> Vec<Scope> {
        self.switch(0, text);
        self.scopes
    }
}
