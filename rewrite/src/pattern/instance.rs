//! The ways to give a rule types, so that it can be proved at each.

use eggress_ir::Type;
use eggress_ir::rule::{Form, Instance, Term};
use eggress_ir::target::Target;

use super::Rule;
use super::types::{Scaled, Stage, is_well_typed};
use crate::facts::tracked_width;

impl Rule {
    /// Every way to give the rule types among `candidates` at which it can fire, before legalisation and after it. There
    /// is none on a machine for which the rule is not enabled.
    pub fn instances(&self, candidates: &[Type], target: Target) -> Vec<Instance> {
        let mut found: Vec<Vec<Type>> = Vec::new();
        // No operation on vectors is left after legalisation.
        let applies = |stage: &Stage| self.is_enabled(target) && !(stage.legal && self.equation.on_lanes);
        for stage in [false, true].map(|legal| Stage { target, legal }).into_iter().filter(applies) {
            let mut typings = vec![Vec::new()];
            for var in self.types.iter() {
                let extend = |typing: &Vec<Type>| {
                    let as_wide = |scaled: Scaled| scaled.of(&typing[scaled.other]).into_iter().collect();
                    let open = || var.as_wide_as.map_or_else(|| candidates.to_vec(), as_wide);
                    let choices = var.known(stage).map_or_else(open, |ty| vec![ty]);
                    let admitted = choices
                        .into_iter()
                        .filter(|ty| var.admits(ty, stage) && (ty.is_vector_lane() || !self.equation.on_lanes));
                    let longer = admitted.map(|ty| [&typing[..], &[ty]].concat());
                    longer.filter(|typing| self.can_fire(typing, target)).collect::<Vec<_>>()
                };
                typings = typings.iter().flat_map(extend).collect();
            }
            typings.retain(|typing| !found.contains(typing));
            found.extend(typings);
        }
        found.into_iter().map(|types| Instance { equation: self.equation.clone(), target, types }).collect()
    }

    /// Whether nothing speaks against these types for the first of the type variables.
    fn can_fire(&self, types: &[Type], target: Target) -> bool {
        // The graph knows no constant of more than 64 bits.
        let can_match = |term: &Term| {
            matches!(term.form, Form::Any(_) | Form::Node(..))
                || types.get(term.ty).is_none_or(|ty| tracked_width(ty).is_some())
        };
        let exists = |term: &Term| {
            let Form::Node(operation, args) = &term.form else { return true };
            let args: Option<Vec<&Type>> = args.iter().map(|arg| types.get(arg.ty)).collect();
            args.zip(types.get(term.ty)).is_none_or(|(args, result)| is_well_typed(*operation, &args, result, target))
        };
        self.equation.left.walk().all(can_match) && self.equation.terms().all(exists)
    }
}
