//! What a rule may not say, though it is well typed. Each of these would be accepted and then never fire.

use eggress_ir::rule::{Equation, Expr, Form, MEMORY, Operation, Query, RESULT, Term};

use eggress_ir::typed::{Calc, Shape};

use super::types::TypeVar;

/// Why a rule is refused, if it is.
pub fn objection(equation: &Equation, types: &[TypeVar]) -> Option<&'static str> {
    let is_memory = |ty: usize| types[ty].fixed == Some(MEMORY);
    let is_phi = |term: &&Term| term.operation() == Some(Operation::Phi);
    let right = || std::iter::once(&equation.right).chain(&equation.lets).flat_map(Term::walk);
    if let Some(objection) = objection_to_lanes(equation) {
        return Some(objection);
    }
    if is_memory(equation.left.ty) {
        return Some("the left side must be a value, such as a load, and not a state of memory");
    }
    if equation.terms().any(|term| is_memory(term.ty) && matches!(term.form, Form::Constant(_) | Form::Computed(_))) {
        return Some("a state of memory is no constant");
    }
    let on_edges = match equation.left.walk().filter(is_phi).collect::<Vec<_>>()[..] {
        [] if right().any(|term| is_phi(&term)) => {
            return Some("a phi on the right needs one on the left, to take its edges from");
        }
        [] => None,
        [Term { form: Form::Node(_, args), .. }] if let Form::Any(variable) = args[0].form => Some(variable),
        _ => return Some("the left side may have one phi, and its operand must be a variable"),
    };
    if let Some(variable) = on_edges {
        let count =
            |terms: &mut dyn Iterator<Item = &Term>| terms.filter(|term| term.form == Form::Any(variable)).count();
        let is_asked = equation.expressions().any(|expr| matches!(*expr, Expr::Query(_, asked) if asked == variable));
        if is_asked
            || count(&mut equation.left.walk()) > 1
            || count(&mut right()) != count(&mut right().filter(is_phi).flat_map(Term::walk))
        {
            return Some(
                "a phi's operand differs from edge to edge, so it may occur again only inside one phi on the right",
            );
        }
        if right().any(|term| is_phi(&term) && is_memory(term.ty)) {
            return Some("a phi on the right must be a value, and not a state of memory");
        }
    }
    let accesses_at = |variable: usize| {
        let is_at = |term: &&Term| matches!(&term.form, Form::Node(Operation::Load | Operation::Store, args) if args[1].form == Form::Any(variable));
        equation.left.walk().filter(is_at).count()
    };
    equation.expressions().find_map(|expr| match *expr {
        Expr::Apart(a, b) if accesses_at(a) != 1 || accesses_at(b) != 1 => {
            Some("each operand of `apart` must be the address of exactly one load or store on the left")
        }
        Expr::Query(query, RESULT) if query != Query::Width => Some("only `width` can be asked of `result`"),
        Expr::Query(_, variable) if is_memory(equation.type_of(variable)) => {
            Some("nothing can be asked of a state of memory")
        }
        _ => None,
    })
}

fn objection_to_lanes(equation: &Equation) -> Option<&'static str> {
    let is_instruction = |term: &Term| matches!(term.operation(), Some(Operation::Vector(_)));
    if !equation.on_lanes {
        let has_vectors =
            equation.terms().any(|term| is_instruction(term) || term.operation() == Some(Operation::Splat));
        return has_vectors.then_some("a rule on vectors has `lanes` ahead of its left side");
    }
    if equation.left.walk().any(is_instruction) {
        return Some("a vector instruction can stand only on the right side");
    }
    // Each variable, with whether it stands for a vector there.
    let mut places: Vec<_> = (0..equation.lets.len()).map(|index| (equation.variables.len() + index, true)).collect();
    let sides = [&equation.left, &equation.right].into_iter().chain(&equation.lets);
    let mut pending: Vec<(&Term, bool)> = sides.map(|term| (term, true)).collect();
    while let Some((term, is_vector)) = pending.pop() {
        match &term.form {
            Form::Constant(_) | Form::Computed(_) if is_vector => return Some("a constant vector is a `splat`"),
            &Form::Any(variable) => places.push((variable, is_vector)),
            Form::Node(operation, args) => {
                let is_allowed = match *operation {
                    Operation::Calc(Calc::Bitcast) => false,
                    Operation::Calc(calc) => !matches!(calc.shape(), Shape::Same | Shape::Word | Shape::Member),
                    Operation::Splat | Operation::Vector(_) => is_vector,
                    _ => false,
                };
                if !is_allowed {
                    return Some(
                        "a rule on lanes takes only operations that work lane by lane, and no vector for a scalar",
                    );
                }
                pending
                    .extend(args.iter().enumerate().map(|(at, arg)| (arg, is_vector && !operation.takes_scalar(at))));
            }
            _ => {}
        }
    }
    if places.iter().any(|&(variable, is_vector)| places.contains(&(variable, !is_vector))) {
        return Some("a variable cannot be both a vector and a scalar");
    }
    let is_asked = |expr: &Expr| matches!(*expr, Expr::Query(query, asked) if query != Query::Width && places.contains(&(asked, true)));
    equation.expressions().any(is_asked).then_some("only `width` can be asked of a vector")
}
