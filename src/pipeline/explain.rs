//! The chain of rules from each value of the source to its instructions.
//!
//! Every pass carries an instruction's place in the source along. So each instruction gets a place of its own, and
//! whatever has that place later on stems from it.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use eggress_ir::debug::Loc;
use eggress_ir::typed::Op;
use eggress_ir::{Body, Function, Module, Pass};
use eggress_rewrite::Event;

use super::{Options, run_passes};
use crate::Result;

/// What can follow the name of a value.
const SEPARATORS: [char; 5] = [' ', ',', ':', '(', ')'];

/// Says what those of `passes` that rewrite make of each instruction of a module.
pub fn explain(module: &Module, passes: &[Pass], options: &Options) -> Result<String> {
    let mut module = module.clone();
    module.functions.retain(|function| matches!(function.body, Body::Typed(_)));
    for function in &mut module.functions {
        let Body::Typed(body) = &mut function.body else { continue };
        for (number, inst) in body.blocks.values_mut().flat_map(|block| &mut block.insts).enumerate() {
            inst.loc = Some(Loc::new(number as u32));
        }
    }
    let sources: Vec<_> =
        module.functions.iter().map(|function| named_lines(function, options.rewrite.source.as_deref())).collect();
    let mut options = Options { validate: false, ..options.clone() };
    options.rewrite.explain = true;
    let passes: Vec<Pass> = passes.iter().copied().filter(|&pass| pass <= Pass::Select).collect();
    let report = run_passes(&mut module, &passes, &options)?;

    let mut text = String::new();
    for ((function, source), report) in module.functions.iter().zip(&sources).zip(&report.functions) {
        let mut stories = BTreeMap::<usize, Vec<String>>::new();
        for (pass, remark) in &report.rewriting.remarks {
            let what = match &remark.event {
                Event::Rewritten { rule, from, to } => format!("{rule}: {from} => {to}"),
                Event::Merged(Some(other)) => format!("is the value of `{}`", source[&other.index()]),
                Event::Merged(None) => "is a parameter or a phi".into(),
                Event::Unused => "is folded into its users, or has none".into(),
            };
            stories.entry(remark.loc.index()).or_default().push(format!("{pass:<9} {what}"));
        }
        for (number, results) in lines(function) {
            stories.entry(number).or_default().extend(results.iter().map(|line| format!("{:<9} {line}", "gives")));
        }
        let _ = writeln!(text, "@{}", function.header.symbol);
        for (number, story) in stories {
            let _ = writeln!(text, "  {}\n      {}", source[&number], story.join("\n      "));
        }
    }
    Ok(text)
}

/// The text of each instruction of the source, with the names that it has there, and with constants in place.
fn named_lines(function: &Function, source: Option<&[u8]>) -> BTreeMap<usize, String> {
    let mut names = HashMap::new();
    if let (Body::Typed(body), Some(source)) = (&function.body, source) {
        for value in body.values.keys() {
            names.insert(
                value.to_string(),
                body.names.get(value, source).unwrap_or_else(|| format!("%_{}", value.as_u32())),
            );
        }
        for inst in
            body.insts().filter(|inst| inst.results.iter().all(|&result| body.names.get(result, source).is_none()))
        {
            match &inst.op {
                Op::Const(bits) if *bits < 0x1000 => names.insert(inst.results[0].to_string(), bits.to_string()),
                Op::Const(bits) => names.insert(inst.results[0].to_string(), format!("{bits:#x}")),
                Op::Address(symbol) => names.insert(inst.results[0].to_string(), format!("@{symbol}")),
                _ => None,
            };
        }
    }
    let rename = |piece: &str| {
        let word = piece.trim_end_matches(SEPARATORS);
        names.get(word).map_or(piece.into(), |name| piece.replacen(word, name, 1))
    };
    lines(function)
        .into_iter()
        .map(|(number, lines)| (number, lines[0].split_inclusive(SEPARATORS).map(rename).collect()))
        .collect()
}

/// The text of a function's instructions, by their places. The text form ends each with its `loc(N)`.
fn lines(function: &Function) -> BTreeMap<usize, Vec<String>> {
    let text = match &function.body {
        Body::Typed(body) => body.to_string(),
        Body::Machine(body) => body.to_string(),
    };
    let mut lines = BTreeMap::<usize, Vec<String>>::new();
    for (inst, place) in text.lines().filter_map(|line| line.trim().strip_suffix(')')?.rsplit_once(" loc(")) {
        if let Ok(number) = place.parse() {
            lines.entry(number).or_default().push(inst.into());
        }
    }
    lines
}
