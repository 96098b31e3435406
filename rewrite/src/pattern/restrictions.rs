//! What a rule may not say, though it is well typed. Each of these would be accepted and then never fire.

use eggress_ir::rule::{Equation, Expr, Form, MEMORY, Operation, Query, RESULT, Term};

use super::types::TypeVar;

/// Why a rule is refused, if it is.
pub fn objection(equation: &Equation, types: &[TypeVar]) -> Option<&'static str> {
    let is_memory = |ty: usize| types[ty].fixed == Some(MEMORY);
    let is_phi = |term: &&Term| term.operation() == Some(Operation::Phi);
    let right = || std::iter::once(&equation.right).chain(&equation.lets).flat_map(Term::walk);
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
