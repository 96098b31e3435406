//! The built-in rule tables. Passes and `check rules` both take them from here, so no rule goes untested.

use std::sync::{Arc, LazyLock};

use super::{Rule, Table, parse_rules};

pub struct Tables {
    /// Mandatory in `legalize`: the first rule that applies replaces an operation that RV64GC lacks.
    pub expand: Arc<Table>,
    /// Mandatory up to `legalize`: selects that must stay free of branches.
    pub masks: Arc<Table>,
    /// Optional, wherever the graph is simplified.
    pub algebra: Arc<Table>,
    /// Optional in `select`: longer forms that may be cheaper.
    pub strength: Arc<Table>,
    /// Mandatory in `select`.
    pub select: Arc<Table>,
}

pub static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let table = |name, source: &str| match parse_rules(source) {
        Ok(rules) => Arc::new(Table::new(name, rules)),
        Err(error) => panic!("in the {name} rules, at `{}`: {error}", &source[error.span.clone()]),
    };
    let floats = |letter, ty| include_str!("../../rules/select-float.rules").replace("$p", letter).replace("$t", ty);
    let select = [include_str!("../../rules/select.rules"), &floats("s", "f32"), &floats("d", "f64")].concat();
    let steps = ["add", "add_nsw", "sub", "sub_nsw", "or", "xor", "shl", "shl_nsw", "lshr", "ashr"]
        .map(|op| include_str!("../../rules/masks-step.rules").replace("$op", op));
    Tables {
        masks: table("masks", &(steps.concat() + include_str!("../../rules/masks.rules"))),
        expand: table("expand", include_str!("../../rules/expand.rules")),
        algebra: table("algebra", include_str!("../../rules/algebra.rules")),
        strength: table("strength", include_str!("../../rules/strength.rules")),
        select: table("select", &select),
    }
});

/// Every built-in pattern rule.
pub fn builtin_rules() -> Vec<Rule> {
    let Tables { expand, masks, algebra, strength, select } = &*TABLES;
    [expand, masks, algebra, strength, select].into_iter().flat_map(|table| table.rules.iter().cloned()).collect()
}
