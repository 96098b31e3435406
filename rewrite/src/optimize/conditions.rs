//! Branches on the parts of a condition, one after the other.
//!
//! That shows more of the data than one branch on the whole, so it is done only where LLVM does it: to logic on `i1`
//! that a branch in the same block is the only user of. This runs before legalisation, after which such logic looks
//! like masking code.

use cranelift_entity::SecondaryMap;
use eggress_ir::typed::{Builder, Calc, Function, Op, Shape};
use eggress_ir::{Block, Edge, Type, Value};
use hashbrown::HashSet;

use crate::flow::Definitions;

/// How a condition is made of others.
#[derive(Clone, Copy)]
enum Logic {
    Not(Value),
    And(Value, Value),
    Or(Value, Value),
}

/// The conditions that are used once, in their own block, and that branching on the parts of saves an instruction.
fn logic(function: &Function) -> SecondaryMap<Value, Option<Logic>> {
    let (definitions, counts) = (Definitions::new(function), function.use_counts());
    let is = |value, bits| definitions.constant(value) == Some(bits);
    let mut logic = SecondaryMap::<Value, Option<Logic>>::new();
    for block in function.blocks.values() {
        let used_here: HashSet<Value> = block.insts.iter().flat_map(|inst| inst.args.iter().copied()).collect();
        for inst in &block.insts {
            let (&Op::Calc(calc), &[result]) = (&inst.op, &inst.results[..]) else { continue };
            if function.values[result] != Type::I1 || counts[result] != 1 {
                continue;
            }
            let form = match (calc, &inst.args[..]) {
                (Calc::Xor, &[a, one]) if is(one, 1) => Logic::Not(a),
                (Calc::And, &[a, b]) => Logic::And(a, b),
                (Calc::Or, &[a, b]) => Logic::Or(a, b),
                (Calc::Select, &[a, b, zero]) if is(zero, 0) => Logic::And(a, b),
                (Calc::Select, &[a, one, b]) if is(one, 1) => Logic::Or(a, b),
                _ => continue,
            };
            let folds = |part: Value| {
                logic[part].is_some() || definitions.calc(part).is_some_and(|(calc, _)| calc.shape() == Shape::IntTest)
            };
            let pays = match form {
                Logic::Not(a) => logic[a].is_some(),
                Logic::And(a, b) => (folds(a) || folds(b)) && !is_one_test(&definitions, [a, b], Calc::Eq),
                Logic::Or(a, b) => (folds(a) || folds(b)) && !is_one_test(&definitions, [a, b], Calc::Ne),
            };
            logic[result] = Some(form).filter(|_| pays && used_here.contains(&result));
        }
    }
    logic
}

/// Whether two comparisons are as good as one: they have the same operands, or each is `test` with zero.
fn is_one_test(definitions: &Definitions, parts: [Value; 2], test: Calc) -> bool {
    let [Some((first, &[a, b])), Some((second, &[c, d]))] = parts.map(|part| definitions.calc(part)) else {
        return false;
    };
    let with_zero = [first, second] == [test; 2] && [b, d].map(|value| definitions.constant(value)) == [Some(0); 2];
    first.is_test() && second.is_test() && (with_zero || [a, b] == [c, d] || [a, b] == [d, c])
}

/// `a && b` and `a || b` become two branches, so that each compares by itself and the second is often skipped.
pub fn split(function: &mut Function) {
    let logic = logic(function);
    let mut work: Vec<Block> = function.blocks.keys().collect();
    while let Some(block) = work.pop() {
        let terminator = function.blocks[block].terminator();
        let Some(form) = (terminator.op == Op::Branch).then(|| logic[terminator.args[0]]).flatten() else { continue };
        let loc = function.blocks[block].insts.pop().and_then(|branch| branch.loc);
        let [yes, no]: [Edge; 2] =
            std::mem::take(&mut function.blocks[block].edges).try_into().expect("a branch has two edges");
        let mut builder = Builder { loc, ..Builder::new(function, block) };
        work.push(block);
        let (first, second, mut early, late) = match form {
            Logic::Not(inner) => {
                builder.branch(inner, no, yes);
                continue;
            }
            Logic::And(a, b) => (a, b, no, yes),
            Logic::Or(a, b) => (a, b, yes, no),
        };
        // Each part is taken to cause half of the early outcomes.
        early.weight = early.weight.div_ceil(2);
        let rest = builder.function.add_block([]);
        let onward = Edge { weight: late.weight.saturating_add(early.weight), ..Edge::new(rest, Vec::new()) };
        for (source, condition, other) in [(block, first, onward), (rest, second, late)] {
            builder.block = source;
            if let Logic::And(..) = form {
                builder.branch(condition, other, early.clone())
            } else {
                builder.branch(condition, early.clone(), other)
            }
        }
        work.push(rest);
    }
    function.compact();
}
