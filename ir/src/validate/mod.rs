//! Whether a function or a global is well formed, for the stage that it has reached.
//!
//! These checks enforce what the documentation of [`typed`](crate::typed) and [`machine`](crate::machine) promises.
//! They take near-linear time. Whether an allocation is *right* is for the checker in `eggress-verify` to say.

/// Returns the message as an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

mod asm;
mod calc;
mod flow;
mod global;
mod machine;
mod operands;
mod signature;
mod typed;

use std::fmt;

use crate::{Block, Body, Clause, Function, Header, Landing, Module, Pass, Symbol};

/// The first fault that was found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The function or the variable.
    pub symbol: Symbol,
    /// Where in it the fault is.
    pub position: Position,
    /// The instruction at fault, as text.
    pub inst: Option<String>,
    /// What is wrong.
    pub cause: String,
}

/// A place in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The header, the signature or the slots of a function; any part of a global.
    Header,
    /// A block's label or its edges.
    Block(Block),
    /// The instruction with this index in its block.
    Inst(Block, usize),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in @{}", self.symbol)?;
        if let Position::Block(block) | Position::Inst(block, _) = self.position {
            write!(f, ", block {block}")?;
        }
        if let Some(inst) = &self.inst {
            write!(f, ", `{inst}`")?;
        }
        write!(f, ": {}", self.cause)
    }
}

/// A check whose caller knows the position.
type Check<T = ()> = Result<T, String>;
type Located<T = ()> = Result<T, (Position, String)>;

fn at<T>(position: Position, check: Check<T>) -> Located<T> {
    check.map_err(|cause| (position, cause))
}

/// Checks every global and function.
pub fn module(module: &Module) -> Result<(), Error> {
    module.globals.iter().try_for_each(global)?;
    module.functions.iter().try_for_each(function)
}

/// Checks that the initialiser fits the type.
pub fn global(global: &crate::Global) -> Result<(), Error> {
    let error = |cause| Error { symbol: global.symbol.clone(), position: Position::Header, inst: None, cause };
    global::check(global).map_err(error)
}

/// Checks types, arities, dominance, edges, and the invariants of the passes that the header records.
pub fn function(function: &Function) -> Result<(), Error> {
    let Function { header, body } = function;
    let checked = at(Position::Header, stage(function)).and_then(|()| match body {
        Body::Typed(body) => typed::check(header, body),
        Body::Machine(body) => machine::check(header, body),
    });
    checked.map_err(|(position, cause)| {
        let inst = match (position, body) {
            (Position::Inst(block, index), Body::Typed(body)) => Some(body.blocks[block].insts[index].to_string()),
            (Position::Inst(block, index), Body::Machine(body)) => Some(body.blocks[block].insts[index].to_string()),
            _ => None,
        };
        Error { symbol: header.symbol.clone(), position, inst, cause }
    })
}

fn stage(Function { header, body }: &Function) -> Check {
    for pass in header.passes.iter() {
        if let Some(required) = pass.requires() {
            ensure!(header.passes.contains(required), "`{pass}` is recorded without `{required}`, which it needs");
        }
    }
    ensure!(
        matches!(body, Body::Machine(_)) == header.passes.contains(Pass::Select),
        "a function is in machine IR exactly if it has been through `select`"
    );
    body.target().check()?;
    let interval = header.attributes.probe_interval;
    ensure!(interval.is_none_or(|bytes| bytes > 0 && bytes % 16 == 0), "probes are a multiple of 16 bytes apart");
    for label in &header.labels {
        ensure!(label.linkage == crate::Linkage::Private, "the label @{label} must be declared `private`");
    }
    ensure!(header.symbol.tls.is_none(), "a function cannot be thread-local");
    ensure!(header.symbol.linkage != crate::Linkage::Common, "a function cannot be `common`");
    header.placement.align.map_or(Ok(()), alignment)
}

fn alignment(align: u64) -> Check {
    ensure!(align.is_power_of_two(), "the alignment {align} is not a power of two");
    Ok(())
}

fn count(what: &str, found: usize, expected: usize) -> Check {
    ensure!(found == expected, "expected {expected} {what}{}, found {found}", if expected == 1 { "" } else { "s" });
    Ok(())
}

fn landing(landing: &Landing, header: &Header) -> Check {
    let unwinding = header.unwinding.as_ref().ok_or("a function with an `invoke` needs a personality")?;
    for clause in &landing.clauses {
        let indices = match clause {
            Clause::Catch(index) => std::slice::from_ref(index),
            Clause::Filter(indices) => indices,
        };
        for &index in indices {
            ensure!((index as usize) < unwinding.types.len(), "the function lists no exception type {index}");
        }
    }
    Ok(())
}

/// Checks the edge numbers of a switch or a jump table.
fn edge_numbers(numbers: impl IntoIterator<Item = u32>, edges: usize) -> Check {
    ensure!(edges > 0, "there must be an edge");
    for number in numbers {
        ensure!((number as usize) < edges, "a case leads to edge {number}, but there are only {edges}");
    }
    Ok(())
}

/// Checks that the labels that instructions define are the function's, and that none is defined twice.
fn labels<'f>(header: &Header, defined: impl Iterator<Item = &'f Symbol>) -> Check {
    let mut seen: hashbrown::HashMap<&Symbol, bool> = header.labels.iter().map(|label| (label, false)).collect();
    for label in defined {
        let seen = seen.get_mut(label).ok_or_else(|| format!("@{label} is not among the function's `labels`"))?;
        ensure!(!std::mem::replace(seen, true), "the label @{label} is defined twice");
    }
    Ok(())
}
