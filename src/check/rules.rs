//! Each rewrite rule is sound by itself.

use eggress_ir::Type;
use eggress_ir::rule::{Outcome, Semantics, Variable};
use eggress_ir::target::Target;
use eggress_rewrite::{Instance, Rule};
use eggress_verify::check::rules;
pub use eggress_verify::check::rules::{Coverage, DEFAULT_CASES};
use rayon::prelude::*;

#[derive(Clone, Debug)]
pub struct Unsound {
    pub rule: Rule,
    pub message: String,
}

/// Checks rules, and gives the first that is unsound or that never applied. `tick` is called after each.
pub fn check(all: &[Rule], cases: u64, seed: u64, tick: impl Fn() + Sync) -> Result<Coverage, Unsound> {
    let check = |rule: &Rule| {
        rules::check_rule(&Tested(rule), cases, seed).map_err(|message| Unsound { rule: rule.clone(), message })
    };
    let results: Vec<_> = all.par_iter().map(check).inspect(|_| tick()).collect();
    results.into_iter().try_fold(Coverage::default(), |sum, coverage| Ok(sum.plus(coverage?)))
}

/// A type of the rewriter's, under the check's trait for it.
struct Tested<T>(T);

impl rules::Rule for Tested<&Rule> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn text(&self) -> &str {
        self.0.text()
    }

    fn instances(&self, candidates: &[Type], target: Target) -> Vec<impl rules::Instance> {
        self.0.instances(candidates, target).into_iter().map(Tested).collect()
    }
}

impl rules::Instance for Tested<Instance> {
    fn variables(&self) -> Vec<Variable> {
        self.0.variables()
    }

    fn result(&self) -> &Type {
        self.0.result()
    }

    fn test(&self, values: &[u128], forget: u64, semantics: Semantics) -> Outcome {
        self.0.test(values, forget, semantics)
    }
}

#[cfg(test)]
mod tests {
    use eggress_rewrite::{builtin_rules, parse_rules};

    use super::*;

    fn verdict(text: &str) -> Result<Coverage, String> {
        check(&parse_rules(text).unwrap(), 2000, 1, || ()).map_err(|unsound| unsound.message)
    }

    #[test]
    fn every_built_in_rule_is_sound() {
        let coverage = check(&builtin_rules(), 8000, 1, || ()).unwrap();
        assert!(coverage.exhaustive > 100, "{coverage:?}");
    }

    #[test]
    fn a_guard_may_ask_for_one_number() {
        verdict("r: (mul:i64 ?x #c) => (sub (shl ?x 10) (mul ?x 24)) if #c == 1000").unwrap();
    }

    #[test]
    fn unsound_rules_are_caught() {
        for (rule, symptom) in [
            ("r: (sdiv ?x 2) => (ashr ?x 1)", "the left side is"),
            ("r: (add ?x ?y) => (add_nsw ?x ?y)", "poison"),
            ("r: (fadd:f64 ?x 0) => ?x", "fails at f64, ?x = f64 0x"),
            ("r: (add ?x #c) => (rv.addi ?x #c)", "#c = i64 0x"),
            ("r: (add:i64 ?x ?y) => (rv.addw ?x ?y)", "the left side is"),
            ("r: (udiv:i64 ?x #c) => 0 if #c == 1000003", "the left side is"),
            ("r: (and ?x #c) => ?x if #c > #c", "never applied"),
            ("r: (lshr:xlen ?x 31) => (rv.srliw ?x 31)", "on `rv64"),
            ("r: (ashr:xlen (ashr ?x 31) 31) => (ashr ?x 62)", "on `rv32"),
            ("r: (add ?x 1) => ?x if !has(zbb)", "_zba_zbs`"),
        ] {
            let message = verdict(rule).unwrap_err();
            assert!(message.contains(symptom), "{rule}: {message}");
        }
    }
}
