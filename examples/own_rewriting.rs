//! Replaces each part of rewriting in turn: a rewrite with an analysis behind it, the costs, the extractor, and a pass.
//!
//! Run it with `cargo run --release --example own_rewriting`. Each part changes the code for one small function, and then
//! has to keep the meaning of random programs.

use std::error::Error;
use std::sync::Arc;

use eggress::check::{equivalence, search};
use eggress::ir::target::Opcode;
use eggress::ir::typed::{Calc, Op};
use eggress::ir::{Body, Function, Pass, text};
use eggress::rewrite::parts::egg::{self, Id, Subst};
use eggress::rewrite::parts::{Analysis, EGraph, Extracted, Extractor, Kind, Node, Problem};
use eggress::verify::{Case, TypedProgram};
use eggress::{Options, OwnPass, When, compile, run_pass};

/// Finds the values that are squares. Known bits cannot: they say nothing of `x * x`.
struct Squares;

impl Analysis for Squares {
    fn make(&self, egraph: &EGraph, node: &Node) -> u64 {
        let is_square = |&id: &Id| egraph[id].data.own == 1;
        let is_product = node.calc() == Some(Calc::Mul);
        (is_product && (egraph.find(node.args[0]) == egraph.find(node.args[1]) || node.args.iter().all(is_square)))
            .into()
    }

    fn merge(&self, a: u64, b: u64) -> u64 {
        a | b
    }
}

/// A square is 0 or 1 modulo 4.
fn with_own_rewrite(options: &mut Options) {
    let x = "?x".parse().expect("it is a variable");
    let is_square = move |egraph: &mut EGraph, _: Id, found: &Subst| egraph[found[x]].data.own == 1;
    options.rewrite.parts.analysis = Some(Arc::new(Squares));
    options
        .rewrite
        .parts
        .rewrites
        .push(Arc::new(egg::rewrite!("square"; "(and:i64 ?x 2:i64)" => "0:i64" if is_square)));
}

/// A machine whose shifts are slow.
fn with_own_costs(options: &mut Options) {
    let cost = |_: &EGraph, node: &Node, usual: f32| {
        if node.calc() == Some(Calc::Shl) || node.kind == Kind::Machine(Opcode::Slli) { 100.0 } else { usual }
    };
    options.rewrite.parts.cost = Some(Arc::new(cost));
}

/// Takes the fewest instructions, as if a function were a tree and all instructions were alike.
struct Fewest;

impl Extractor for Fewest {
    fn extract(&self, problem: &Problem) -> Result<Extracted, String> {
        let (mut choices, mut sizes) = (Vec::new(), Vec::<f64>::new());
        for class in &problem.classes {
            // To use only the classes before this one is the simplest way to form no cycle. The usual choice does so.
            let size = |index: usize| {
                let candidate = &class.candidates[index];
                let own = if candidate.operands.is_empty() { 0.0 } else { 1.0 };
                candidate.operands.iter().map(|&operand| sizes.get(operand).unwrap_or(&f64::INFINITY)).sum::<f64>()
                    + own
            };
            let smaller = |best, other| if size(other) < size(best) { other } else { best };
            let best = (0..class.candidates.len()).fold(class.usual, smaller);
            choices.push(best);
            sizes.push(size(best));
        }
        Ok(Extracted { choices, is_optimal: false })
    }
}

fn with_own_extractor(options: &mut Options) {
    options.rewrite.parts.extractor = Some(Arc::new(Fewest));
}

/// Takes back each promise, such as that a sum does not overflow or that a division is exact.
fn with_own_pass(options: &mut Options) {
    let wrap = |function: &mut Function| {
        let Body::Typed(body) = &mut function.body else { return Ok(()) };
        for inst in body.blocks.values_mut().flat_map(|block| &mut block.insts) {
            if let Op::Calc(calc) = &mut inst.op {
                *calc = calc.unflagged();
            }
        }
        Ok(())
    };
    options.passes.push(OwnPass { name: "wrap".into(), when: When::Before(Pass::Optimize), run: Arc::new(wrap) });
}

fn assembly(body: &str, options: &Options) -> Result<String, Box<dyn Error>> {
    let module = text::parse(format!("func @f(%x: i64) -> i64 {{ {body} \n return %y }}").as_bytes())?;
    Ok(String::from_utf8(compile(module, options)?.assembly)?)
}

/// Shows that a part rids some code of an instruction, and keeps the meaning of random programs.
fn demonstrate(part: &str, replace: fn(&mut Options), body: &str, gone: &str) -> Result<(), Box<dyn Error>> {
    let mut options = Options::default();
    assert!(assembly(body, &options)?.contains(gone), "{part}: there is no `{gone}` to begin with");
    replace(&mut options);
    assert!(!assembly(body, &options)?.contains(gone), "{part}: `{gone}` is still there");

    let test = |case: &Case| equivalence::check(case, &options, &run_pass);
    let tally = search(40, 0, 6, TypedProgram::build, test)
        .map_err(|found| format!("{part}: {}\n{}", found.failure, found.case.module))?;
    println!("{part}: {gone:?} is gone, and {} random programs keep their meaning", tally.cases - tally.discarded());
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    demonstrate("a rewrite", with_own_rewrite, "%square = mul %x, %x \n %y = and %square, 2", "mul")?;
    demonstrate("costs", with_own_costs, "%y = mul %x, 8", "slli")?;
    demonstrate("an extractor", with_own_extractor, "%y = udiv %x, 10", "mulhu")?;
    demonstrate("a pass", with_own_pass, "%y = sdiv_exact %x, 3", "mul\t")
}

#[test]
fn the_example_passes_its_checks() {
    main().unwrap();
}
