//! The rules on phis.
//!
//! - A phi of one value and itself is that value.
//! - Two phis of one block that agree on every edge are equal.
//!
//! Both apply only while a phi is its class's definition. Once the class has an earlier one, "itself" would name that
//! earlier value, and the first rule would equate it with something that only some paths compute.

use egg::Id;
use hashbrown::HashMap;

use super::{Graph, PhiId};

pub fn simplify_phis(graph: &mut Graph) -> bool {
    let stands = |graph: &Graph, phi: PhiId| graph.class(graph.phi(phi).id).definition == graph.phi(phi).id;
    let mut phis: Vec<PhiId> = graph.egraph.analysis.phis.keys().filter(|&phi| stands(graph, phi)).collect();
    // In this order a pass settles every chain that does not go back around a loop.
    phis.sort_by_key(|&phi| graph.egraph.analysis.flow.cfg.rpo_index(graph.phi(phi).block));
    let total = phis.len();
    loop {
        let before = phis.len();
        let mut seen = HashMap::new();
        phis.retain(|&phi| {
            let (id, block) = (graph.phi(phi).id, graph.phi(phi).block);
            let class = graph.find(id);
            let other = |&operand: &Id| Some(graph.find(operand)).filter(|&operand| operand != class);
            let operands: Vec<Option<Id>> = graph.phi(phi).operands.iter().map(other).collect();
            let mut others = operands.iter().flatten();
            let (rule, equal) = match others.next() {
                Some(&only) if others.all(|&operand| operand == only) => ("phi-trivial", only),
                _ => ("phi-congruent", *seen.entry((block, graph.ty(id).clone(), operands)).or_insert(id)),
            };
            stands(graph, phi) && !graph.unite(rule, id, equal)
        });
        if phis.len() == before {
            return before < total;
        }
    }
}
