//! A saturated e-graph and its extraction, written out for Graphviz or for other extractors.

use std::fmt::Write;

use egg::Id;
use serde_json::{Map, json};

use super::extract::Costs;
use super::{Body, Kind, Node, Problem};

/// The forms in which a graph can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Graphviz's language.
    Dot,
    /// The JSON of the `egraph-serialize` crate.
    Json,
}

pub struct Picture<'a> {
    pub body: &'a Body,
    pub costs: Costs<'a>,
    pub problem: &'a Problem<'a>,
    pub choices: &'a [usize],
}

const LEGEND: &str = r#"  subgraph cluster_legend { label="Legend"; style=solid;
    legend_chosen [label="chosen\ncost", style="filled,bold", fillcolor=palegreen];
    legend_other [label="not chosen\ncost"];
    legend_barred [label="not allowed in\nthis pass's output", color=grey, fontcolor=grey];
    legend_effect [shape=box, label="effect, in its block"];
    subgraph cluster_legend_class { label="equal values: their names"; style=dotted; legend_phi [label="phi"]; }
    legend_effect -> legend_chosen [label="operand"];
    legend_phi -> legend_other [label="on an edge", style=dashed];
  }
"#;

/// A string in Graphviz's language, with a line for each of `lines`.
fn quoted(lines: &[String]) -> String {
    let escaped: Vec<String> =
        lines.iter().map(|line| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")).collect();
    format!("\"{}\"", escaped.join("\\n"))
}

impl Picture<'_> {
    pub fn write(&self, format: Format) -> String {
        match format {
            Format::Dot => self.dot(),
            Format::Json => self.json(),
        }
    }

    /// The names of each class's values in the source, or without its text, in the pass's input.
    fn names(&self) -> Vec<String> {
        let mut names = vec![String::new(); self.body.len()];
        for &(value, id) in &self.body.values {
            let name = self
                .body
                .setup
                .source
                .as_ref()
                .map_or(Some(value.to_string()), |source| self.body.names.get(value, source));
            let Some(name) = name else { continue };
            let list = &mut names[usize::from(self.body.find(id))];
            let _ = write!(list, "{}{name}", if list.is_empty() { "" } else { ", " });
        }
        names
    }

    /// The node of each class that the function needs.
    fn chosen(&self) -> Vec<Option<&Node>> {
        let mut chosen = vec![None; self.body.len()];
        for ((class, &choice), is_needed) in
            self.problem.classes.iter().zip(self.choices).zip(self.problem.needed(self.choices))
        {
            chosen[usize::from(class.id)] = is_needed.then(|| class.candidates[choice].node);
        }
        chosen
    }

    fn dot(&self) -> String {
        let (body, names, chosen) = (self.body, self.names(), self.chosen());
        let (mut text, mut edges) =
            (format!("digraph egraph {{\n  compound=true; node [fontname=monospace];\n{LEGEND}"), String::new());
        let mut connect = |from: &str, args: &[Id], style: &str| {
            for (index, class) in args.iter().map(|&arg| body.find(arg)).enumerate() {
                let _ =
                    writeln!(edges, "  {from} -> n{class}_0 [lhead=cluster_{class}, label={index}, style={style}];");
            }
        };
        for class in body.egraph.classes() {
            let _ = writeln!(
                text,
                "  subgraph cluster_{} {{ style=dotted; label={};",
                class.id,
                quoted(&names[usize::from(class.id)..][..1])
            );
            for (index, node) in class.nodes.iter().enumerate() {
                let (name, cost) = (format!("n{}_{index}", class.id), (self.costs)(body, node));
                let style = match cost {
                    None => ", color=grey, fontcolor=grey",
                    _ if chosen[usize::from(class.id)] == Some(node) => ", style=\"filled,bold\", fillcolor=palegreen",
                    _ => "",
                };
                let lines: Vec<String> =
                    [node.to_string()].into_iter().chain(cost.map(|cost| format!("cost {cost:.2}"))).collect();
                let _ = writeln!(text, "    {name} [label={}{style}];", quoted(&lines));
                match node.kind {
                    Kind::Phi(phi) => connect(&name, &body.phi(phi).operands, "dashed"),
                    _ => connect(&name, &node.args, "solid"),
                }
            }
            text += "  }\n";
        }
        for (block, effect) in
            body.blocks.iter().flat_map(|(block, data)| data.effects.iter().map(move |effect| (block, effect)))
        {
            let op = format!("{:?}", effect.op);
            let name = op.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
            let _ = writeln!(text, "  {0} [shape=box, label=\"{block} {0}: {name}\"];", effect.point);
            connect(&effect.point.to_string(), &effect.args, "solid");
        }
        format!("{text}{edges}}}\n")
    }

    /// The extraction problem. The format has no edges that may form a cycle, so what a chosen phi or load needs is a root.
    fn json(&self) -> String {
        let (classes, names, needed) = (&self.problem.classes, self.names(), self.problem.needed(self.choices));
        let (mut nodes, mut data, mut roots) = (Map::new(), Map::new(), self.problem.roots.clone());
        for (number, class) in classes.iter().enumerate() {
            for (index, candidate) in class.candidates.iter().enumerate() {
                let immediate =
                    candidate.node.args[candidate.operands.len()..].iter().filter_map(|&arg| self.body.constant(arg));
                let op = immediate.fold(candidate.node.to_string(), |op, immediate| format!("{op} [{immediate}]"));
                let children: Vec<String> =
                    candidate.operands.iter().map(|&operand| format!("{}.0", classes[operand].id)).collect();
                let node =
                    json!({ "op": op, "children": children, "eclass": class.id.to_string(), "cost": candidate.cost });
                nodes.insert(format!("{}.{index}", class.id), node);
            }
            let (ty, chosen) = (self.body.ty(class.id).to_string(), format!("{}.{}", class.id, self.choices[number]));
            data.insert(
                class.id.to_string(),
                json!({ "type": ty, "values": names[usize::from(class.id)], "chosen": chosen }),
            );
            if needed[number] {
                roots.extend(&class.candidates[self.choices[number]].needs);
            }
        }
        roots.sort_unstable();
        roots.dedup();
        let roots: Vec<String> = roots.into_iter().map(|root| classes[root].id.to_string()).collect();
        format!("{:#}\n", json!({ "nodes": nodes, "root_eclasses": roots, "class_data": data }))
    }
}
