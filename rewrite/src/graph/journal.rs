//! Why each value has the form that was chosen for it.
//!
//! Each union notes its rule, the node that matched and the node that was made. From a chosen node, those notes lead back
//! to one that was imported.

use egg::{Id, Language};
use eggress_ir::debug::Loc;
use hashbrown::{HashMap, HashSet};

use super::{Body, Node, Problem};
use crate::stats::{Event, Remark};

#[derive(Default)]
pub struct Journal {
    /// The rule, the node that matched and the node that was made.
    pub unions: Vec<(&'static str, Node, Node)>,
    /// The latest node that was asked for, new or not, and its class.
    pub latest: Option<(Node, Id)>,
    /// Each instruction that became a node of its own, or the result of an effect.
    pub sources: Vec<(Loc, Id)>,
}

impl Body {
    pub(super) fn remarks(&self, journal: &Journal, problem: &Problem, choices: &[usize]) -> Vec<Remark> {
        let canonical = |node: &Node| node.clone().map_children(|child| self.find(child));
        let rewritten = |(rule, from, to): &(&'static str, Node, Node)| Event::Rewritten {
            rule,
            from: from.to_string(),
            to: to.to_string(),
        };
        let (mut makers, mut users) = (HashMap::new(), HashMap::new());
        for (number, (_, from, to)) in journal.unions.iter().enumerate() {
            makers.entry(canonical(to)).or_insert(number);
            users.entry(canonical(from)).or_insert(number);
        }
        let firsts: HashSet<(Loc, Node)> =
            journal.sources.iter().map(|&(loc, id)| (loc, canonical(self.node(id)))).collect();
        let loc_of = |id: Id| self.locs[self.class(id).origin];
        let (mut remarks, mut survivors) = (Vec::new(), HashSet::new());
        // Users come first, so that a value's own rule comes before those of the parts that it made.
        for (number, _) in problem.needed(choices).into_iter().enumerate().rev().filter(|&(_, is_needed)| is_needed) {
            let class = &problem.classes[number];

            let Some(loc) = loc_of(class.id) else { continue };
            survivors.insert(loc);
            // The class's first node is where the chain ends, even if a later value was rewritten to it.
            let is_first = |node: &Node| firsts.contains(&(loc, node.clone()));
            let (mut chain, mut node) = (Vec::new(), class.candidates[choices[number]].node.clone());
            while let Some(&maker) =
                makers.get(&node).filter(|&maker| chain.last().is_none_or(|later| maker < later) && !is_first(&node))
            {
                chain.push(maker);
                node = canonical(&journal.unions[maker].1);
            }
            remarks.extend(chain.iter().rev().map(|&maker| Remark { loc, event: rewritten(&journal.unions[maker]) }));
        }
        for &(loc, id) in &journal.sources {
            if loc_of(id) != Some(loc) {
                let user = users.get(&canonical(self.node(id))).filter(|_| self.node(id) != self.definition(id));
                let events =
                    user.map(|&user| rewritten(&journal.unions[user])).into_iter().chain([Event::Merged(loc_of(id))]);
                remarks.extend(events.map(|event| Remark { loc, event }));
            } else if !survivors.contains(&loc) {
                remarks.push(Remark { loc, event: Event::Unused });
            }
        }
        remarks
    }
}
