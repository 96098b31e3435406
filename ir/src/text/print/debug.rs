//! Printing the tables of source locations.

use cranelift_entity::EntityRef;

use super::{attribute, flag, string};
use crate::debug::{Loc, Location, Subprogram, Unit};

/// ` name(...)`, with each item on a line of its own.
fn table(name: &str, items: impl Iterator<Item = String>) -> String {
    format!(" {name}(\n{})", items.map(|item| format!("  {item},\n")).collect::<String>())
}

pub fn unit(Unit { version, language, producer, directory, files, subprograms }: &Unit) -> String {
    format!(
        "debug {language} dwarf({version}) producer({}) directory({}){}{}\n",
        string(producer),
        string(directory),
        table("files", files.values().map(|path| string(path).to_string())),
        table("subprograms", subprograms.values().map(subprogram))
    )
}

fn subprogram(Subprogram { scopes, name, linkage_name, file, line, external }: &Subprogram) -> String {
    let path: Vec<String> = scopes.iter().chain([name]).map(|part| string(part).to_string()).collect();
    let linkage = attribute("linkage", linkage_name.as_deref().map(string));
    format!("{}{linkage} file({}) line({line}){}", path.join(" "), file.index(), flag(*external, "external"))
}

pub fn locations(locations: &[Location]) -> String {
    let location = |Location { file, line, column, subprogram, inlined_at }: &Location| {
        let call = attribute("inlined_at", inlined_at.map(Loc::index));
        format!("{line}:{column} file({}) in({}){call}", file.index(), subprogram.index())
    };
    if locations.is_empty() { String::new() } else { table("locations", locations.iter().map(location)) }
}
