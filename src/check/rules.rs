//! Each rewrite rule is sound by itself.

use std::fmt;

use eggress_ir::rule::{Expr, Query};
use eggress_rewrite::Rule;
pub use eggress_verify::prove::{Prover, SmtQuery, Solver, Verdict};
use eggress_verify::prove::{USUAL_WIDTHS, candidates, machines};
use rayon::prelude::*;

use crate::Result;

/// The random cases for each typing that is not proved.
pub const DEFAULT_CASES: u64 = 5000;

/// The widths at which to prove a rule for the integers whose types it leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Widths {
    /// Nine from 1 to 128 bits. If the rule asks for a width, also those that it mentions, and their neighbours.
    Usual,
    /// Each from 1 to 128 bits, if it leaves only one type open.
    All,
}

impl Widths {
    /// The widths for one rule.
    pub fn of(self, rule: &Rule) -> Vec<u32> {
        let expressions = || rule.equation().expressions();
        let asks = expressions().any(|expr| matches!(expr, Expr::Query(Query::Width, _)));
        let is_near =
            |width: u32| expressions().any(|expr| matches!(expr, &Expr::Number(n) if n.abs_diff(width.into()) <= 1));
        let wants_all = self == Widths::All && rule.open_types() <= 1;
        (1..=128).filter(|&width| wants_all || USUAL_WIDTHS.contains(&width) || (asks && is_near(width))).collect()
    }
}

/// What became of one rule.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// Whether it is sound.
    pub verdict: Verdict,
    /// On how many machines and typings it was tried.
    pub instances: usize,
    /// The solver's problems, if the prover keeps them.
    pub queries: Vec<SmtQuery>,
}

impl Finding {
    /// Whether the rule is of no use, whatever one is ready to trust.
    pub fn is_fatal(&self) -> bool {
        matches!(self.verdict, Verdict::Refuted(_) | Verdict::NeverApplies)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rule `{}` ", self.rule.name())?;
        match &self.verdict {
            Verdict::Proved => write!(f, "is proved"),
            Verdict::Refuted(how) => write!(f, "is refuted: it {how}"),
            Verdict::NeverApplies if self.instances == 0 => write!(f, "is enabled on no machine, at any type"),
            Verdict::NeverApplies => write!(f, "never applies"),
            Verdict::Unproved { proved_at, open_at, reason } => {
                write!(f, "is unproved at {}", open_at.join(", "))?;
                if !proved_at.is_empty() {
                    write!(f, " (and proved at {})", proved_at.join(", "))?;
                }
                write!(f, ": {reason}")
            }
        }
    }
}

/// Proves or refutes each rule, on the current rayon pool. `tick` is called after each.
pub fn check(rules: &[Rule], prover: &Prover, widths: Widths, tick: impl Fn() + Sync) -> Result<Vec<Finding>> {
    let check = |rule: &Rule| {
        let (widths, targets) = (widths.of(rule), machines(rule.equation()).into_iter());
        let instances: Vec<_> =
            targets.flat_map(|target| rule.instances(&candidates(&widths, target), target)).collect();

        let (verdict, queries) = prover.prove(&instances)?;
        Ok(Finding { rule: rule.clone(), verdict, instances: instances.len(), queries })
    };
    rules.par_iter().with_max_len(1).map(check).inspect(|_| tick()).collect()
}
