//! What the shape of a term says, before any solver sees it.

use hashbrown::{HashMap, HashSet};

use crate::meaning::{Bits, Operator, Term};

/// What tells a term from all others that exist at the time.
pub fn identity(term: &Term) -> usize {
    std::ptr::from_ref(term).addr()
}

/// Every term in `roots` once, operands before their users.
pub fn subterms(roots: &[Bits]) -> Vec<Bits> {
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    let mut pending: Vec<(&Bits, bool)> = roots.iter().rev().map(|root| (root, false)).collect();
    while let Some((bits, is_expanded)) = pending.pop() {
        let Some(term) = bits.as_term() else { continue };
        if is_expanded {
            found.push(bits.clone());
        } else if seen.insert(identity(term)) {
            pending.push((bits, true));
            pending.extend(term.args.iter().rev().map(|arg| (arg, false)));
        }
    }
    found
}

impl Operator {
    pub(super) fn is_on_floats(self) -> bool {
        matches!(self, Operator::Float(..) | Operator::Convert(..) | Operator::FromSigned(_) | Operator::ToSigned(_))
    }

    /// Whether its circuit is one that a SAT solver reasons badly about.
    pub(super) fn is_hard(self) -> bool {
        self.is_on_floats() || matches!(self, Operator::Mul | Operator::UDiv)
    }
}

/// How a term depends on one unknown `x`, modulo a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Degree {
    Free,
    /// `a·x + b`. Two such terms are equal everywhere if they are at 0 and at 1.
    Affine,
    Other,
}

pub fn degree(root: &Bits, unknown: u32) -> Degree {
    let mut degrees: HashMap<usize, Degree> = HashMap::new();
    let of =
        |degrees: &HashMap<_, _>, bits: &Bits| bits.as_term().map_or(Degree::Free, |term| degrees[&identity(term)]);
    for bits in subterms(std::slice::from_ref(root)) {
        let Some(term) = bits.as_term() else { continue };
        let args: Vec<Degree> = term.args.iter().map(|arg| of(&degrees, arg)).collect();
        let degree = match (term.operator, &args[..]) {
            (Operator::Unknown(number), _) if number == unknown => Degree::Affine,
            _ if args.iter().all(|&arg| arg == Degree::Free) => Degree::Free,
            (Operator::Add | Operator::Sub, &[a, b]) | (Operator::Choose, &[Degree::Free, a, b]) => a.max(b),
            (Operator::Mul | Operator::Shl, &[a, Degree::Free]) | (Operator::Mul, &[Degree::Free, a]) => a,
            (Operator::Extract(0), &[a]) => a,
            _ => Degree::Other,
        };
        degrees.insert(identity(term), degree);
    }
    of(&degrees, root)
}
