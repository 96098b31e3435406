//! The built-in rule tables. Passes and `check rules` both take them from here, so no rule escapes its proof.

use std::sync::{Arc, LazyLock, Mutex};

use eggress_ir::Type;
use eggress_ir::rule::{Expr, Form, Operation, Term};
use eggress_ir::target::{Isa, Target};
use eggress_ir::typed::Calc;
use hashbrown::{HashMap, HashSet};

use super::types::Stage;
use super::{Rule, Table, parse_rules};

/// The rules of every machine.
struct Sources {
    structure: Vec<Rule>,
    members: Vec<Rule>,
    expand: Vec<Rule>,
    masks: Vec<Rule>,
    algebra: Vec<Rule>,
    strength: Vec<Rule>,
    select: Vec<Rule>,
    vectors: Vec<Rule>,
    vector_algebra: Vec<Rule>,
}

static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
    let parse = |source: &str| {
        parse_rules(source).unwrap_or_else(|error| panic!("in a rule, at `{}`: {error}", &source[error.span.clone()]))
    };
    let floats = |letter, ty| include_str!("../../rules/select-float.rules").replace("$p", letter).replace("$t", ty);
    let select = [
        include_str!("../../rules/select.rules"),
        &floats("s", "f32"),
        &floats("d", "f64"),
        include_str!("../../rules/select-extensions.rules"),
    ];
    let steps = ["add", "add_nsw", "sub", "sub_nsw", "or", "xor", "shl", "shl_nsw", "lshr", "ashr"]
        .map(|op| include_str!("../../rules/masks-step.rules").replace("$op", op));
    let structure = [
        include_str!("../../rules/memory.rules"),
        include_str!("../../rules/aggregates.rules"),
        include_str!("../../rules/arguments.rules"),
    ];
    Sources {
        structure: parse(&structure.concat()),
        members: parse(include_str!("../../rules/members.rules")),
        masks: parse(&(steps.concat() + include_str!("../../rules/masks.rules"))),
        expand: parse(include_str!("../../rules/expand.rules")),
        algebra: parse(include_str!("../../rules/algebra.rules")),
        strength: parse(include_str!("../../rules/strength.rules")),
        select: parse(&select.concat()),
        vectors: parse(&vector_rules()),
        vector_algebra: parse(include_str!("../../rules/vector-algebra.rules")),
    }
});

/// Each operation on two vectors, and its instruction.
#[rustfmt::skip]
const VECTOR_BINARY: &[(&str, &str)] = &[
    ("add", "vadd"), ("sub", "vsub"), ("mul", "vmul"), ("mulhs", "vmulh"), ("mulhu", "vmulhu"),
    ("sdiv", "vdiv"), ("udiv", "vdivu"), ("srem", "vrem"), ("urem", "vremu"),
    ("and", "vand"), ("or", "vor"), ("xor", "vxor"), ("shl", "vsll"), ("lshr", "vsrl"), ("ashr", "vsra"),
    ("smin", "vmin"), ("smax", "vmax"), ("umin", "vminu"), ("umax", "vmaxu"),
    ("sadd_sat", "vsadd"), ("uadd_sat", "vsaddu"), ("ssub_sat", "vssub"), ("usub_sat", "vssubu"),
    ("eq", "vmseq"), ("ne", "vmsne"), ("slt", "vmslt"), ("ult", "vmsltu"), ("sle", "vmsle"), ("ule", "vmsleu"),
    ("fadd", "vfadd"), ("fsub", "vfsub"), ("fmul", "vfmul"), ("fdiv", "vfdiv"), ("fmin", "vfmin"), ("fmax", "vfmax"),
    ("copysign", "vfsgnj"), ("feq", "vmfeq"), ("flt", "vmflt"), ("fle", "vmfle"),
];

fn vector_rules() -> String {
    let mut text = String::from(include_str!("../../rules/vectors.rules"));
    for (op, name) in VECTOR_BINARY {
        let scalar = if name.contains('f') { "f" } else { "x" };
        text += &include_str!("../../rules/vectors-binary.rules")
            .replace("$op", op)
            .replace("$name", name)
            .replace("$s", scalar);
    }
    text
}

/// Every built-in pattern rule.
pub fn builtin_rules() -> Vec<Rule> {
    let Sources { structure, members, expand, masks, algebra, strength, select, vectors, vector_algebra } = &*SOURCES;
    [structure, members, expand, masks, algebra, strength, select, vectors, vector_algebra]
        .into_iter()
        .flatten()
        .cloned()
        .collect()
}

/// The rules that are enabled on one machine.
pub struct Tables {
    /// Mandatory up to `legalize`: loads of promoted fields, aggregates, slices and arguments.
    pub structure: Arc<Table>,
    /// Mandatory in `abi`.
    pub members: Table,
    /// Mandatory in `legalize`: the first rule that applies replaces an operation that the machine lacks.
    pub expand: Table,
    /// The same, less the rules that do work on integers in floating-point registers.
    pub expand_without_floats: Table,
    /// Mandatory up to `legalize`: the selects that must stay free of branches.
    pub masks: Arc<Table>,
    /// Optional, wherever the graph is simplified.
    pub algebra: Arc<Table>,
    /// Optional in `select`: longer forms that may be cheaper.
    pub strength: Arc<Table>,
    /// Mandatory in `select`.
    pub select: Arc<Table>,
    /// Mandatory in `vectors`: the instructions for operations that work lane by lane.
    pub vectors: Arc<Table>,
    /// Optional there: other forms of those operations, which may fold into cheaper instructions.
    pub vector_algebra: Arc<Table>,
    /// Each operation that a rule selects whatever its operands are, with the types of the last of them and its own.
    selected: HashSet<(Calc, Type, Type)>,
}

impl Tables {
    /// The tables less the rules that have these names.
    pub fn without(names: &[String], target: Target) -> Arc<Self> {
        type Key = (Isa, Vec<String>);
        static BUILT: LazyLock<Mutex<HashMap<Key, Arc<Tables>>>> = LazyLock::new(Mutex::default);
        let mut built = BUILT.lock().expect("the built-in rules parse");
        built
            .entry((target.isa.without_declarations(), names.to_vec()))
            .or_insert_with(|| Arc::new(Self::new(names, target)))
            .clone()
    }

    fn new(without: &[String], target: Target) -> Self {
        let Sources { structure, members, expand, masks, algebra, strength, select, vectors, vector_algebra } =
            &*SOURCES;
        let is_wanted = |rule: &&Rule| without.iter().all(|name| name != rule.name());
        let table = |name, rules: &[Rule]| Table::new(name, rules.iter().filter(is_wanted), target);
        let select = table("select", select);
        Self {
            structure: Arc::new(table("structure", structure)),
            members: table("members", members),
            expand: table("expand", expand),
            expand_without_floats: Table::new(
                "expand",
                expand.iter().filter(is_wanted).filter(|rule| !borrows_floats(rule)),
                target,
            ),
            masks: Arc::new(table("masks", masks)),
            algebra: Arc::new(table("algebra", algebra)),
            strength: Arc::new(table("strength", strength)),
            selected: select.rules.iter().flat_map(|rule| always_selected(rule, target)).collect(),
            select: Arc::new(select),
            vectors: Arc::new(table("vectors", vectors)),
            vector_algebra: Arc::new(table("vector algebra", vector_algebra)),
        }
    }

    /// Whether an operation on registers is legal: whether a rule selects it.
    pub fn selects(&self, calc: Calc, last_operand: &Type, result: &Type) -> bool {
        self.selected.contains(&(calc, last_operand.clone(), result.clone()))
    }
}

/// Whether a rule for an operation on integers names a float type.
fn borrows_floats(Rule { equation: rule, types }: &Rule) -> bool {
    let is_on_integers = types[rule.left.ty].class == Some(eggress_ir::target::Class::Int);
    is_on_integers && types.iter().any(|var| var.fixed.as_ref().is_some_and(Type::is_float))
}

/// What a rule selects, if it asks nothing of the operands.
fn always_selected(Rule { equation: rule, types }: &Rule, target: Target) -> Vec<(Calc, Type, Type)> {
    let Form::Node(kind @ Operation::Calc(calc), args) = &rule.left.form else { return Vec::new() };
    let is_open = |(index, arg): (usize, &Term)| match arg.form {
        Form::Any(variable) => variable == index,
        Form::Constant(_) => kind.has_immediate(),
        _ => false,
    };
    let holds = |guard: &Expr| guard.eval(target.isa, &|_| None).is_some_and(|value| value != 0);
    if !(args.iter().enumerate().all(is_open) && rule.guard.as_ref().is_none_or(holds)) {
        return Vec::new();
    }
    let admitted = |var: usize| {
        let registers = [target.word(), Type::F32, Type::F64].into_iter();
        registers.filter(move |ty| types[var].admits(ty, Stage { target, legal: true }))
    };
    let last = args[args.len() - 1].ty;
    admitted(last)
        .flat_map(|operand| admitted(rule.left.ty).map(move |result| (*calc, operand.clone(), result)))
        .collect()
}
