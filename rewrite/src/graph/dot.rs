//! An e-graph in Graphviz's language. egg's own drawing has neither the phis' operands nor the skeleton, and does not
//! escape labels.

use std::fmt::Write;

use egg::Id;

use super::{Body, Kind};

impl Body {
    pub fn to_dot(&self) -> String {
        let mut lines = vec!["digraph egraph {".to_owned(), "  compound=true; node [fontname=monospace];".to_owned()];
        let mut edges = String::new();
        let mut connect = |from: &str, args: &[Id], style: &str| {
            for (index, class) in args.iter().map(|&arg| self.find(arg)).enumerate() {
                let _ =
                    writeln!(edges, "  {from} -> n{class}_0 [lhead=cluster_{class}, label={index}, style={style}];");
            }
        };
        for class in self.egraph.classes() {
            lines.push(format!("  subgraph cluster_{} {{ style=dotted;", class.id));
            for (index, node) in class.nodes.iter().enumerate() {
                let name = format!("n{}_{index}", class.id);
                lines.push(format!("    {name} [label={:?}];", node.to_string()));
                match node.kind {
                    Kind::Phi(phi) => connect(&name, &self.phi(phi).operands, "dashed"),
                    _ => connect(&name, &node.args, "solid"),
                }
            }
            lines.push("  }".to_owned());
        }
        for (block, data) in self.blocks.iter() {
            for effect in &data.effects {
                let op = format!("{:?}", effect.op);
                let name = op.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
                lines.push(format!("  {0} [shape=box, label=\"{block} {0}: {name}\"];", effect.point));
                connect(&effect.point.to_string(), &effect.args, "solid");
            }
        }
        format!("{}\n{edges}}}\n", lines.join("\n"))
    }
}
