//! `listing.json`: the code that a job executed, with its counts and its places in the source. With it, two jobs can be
//! compared on a machine that has neither their sources nor any tool.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use eggress_host::toolchain::Tool;
use serde::{Deserialize, Serialize};

use super::decode::{Counts, Flow, Kind, Word};
use super::disassemble::Disassembly;
use super::image::{Function, Image};
use super::tally::Execution;
use crate::process::{Failure, Workplace};

pub const FILE: &str = "listing.json";

/// Starts the labels that [`label_roles`] adds.
const LABEL: &str = "eggress.role.";

const MAX_SOURCE_CHARS: usize = 160;

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub blocks: Vec<Block>,
    /// The text at each place.
    pub sources: BTreeMap<String, String>,
}

/// Instructions in a row that ran equally often, with no jump but at the end.
#[derive(Serialize, Deserialize)]
pub struct Block {
    /// The source file of the function, or nothing for a library's.
    pub source: String,
    pub function: String,
    /// From the function's start.
    pub offset: u64,
    pub runs: u64,
    pub executed: Counts,
    pub cycles: f64,
    pub lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub text: String,
    /// As `file:line`, or nothing.
    pub place: String,
    pub kind: Kind,
    pub role: Option<Role>,
}

/// Why an instruction that does none of the program's work is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Saves count as spills, as they do in llc.
    Spill,
    Reload,
    Copy,
    /// Any other access through sp. GCC does not say which are spills.
    Stack,
}

impl Role {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Gives each line that eggress or llc has marked as a spill or a reload a label, so that its address can be found after
/// linking. A label changes no code.
pub fn label_roles(assembly: &[u8]) -> Vec<u8> {
    let endings = [
        (Role::Spill, ["# spill", "# save", "-byte Spill", " Folded Spill"]),
        (Role::Reload, ["# reload", "# restore", "-byte Reload", " Folded Reload"]),
    ];
    let mut labelled = Vec::new();
    for (number, line) in assembly.split(|&byte| byte == b'\n').enumerate() {
        let marked = endings.iter().find(|(_, ends)| ends.iter().any(|end| line.ends_with(end.as_bytes())));
        if let Some((role, _)) = marked.filter(|_| line.starts_with(b"\t")) {
            labelled.extend(format!("{LABEL}{}.{number}:", role.name()).bytes());
        }
        labelled.extend(line);
        labelled.push(b'\n');
    }
    labelled
}

/// The functions of a linked program by their addresses, each with its source file. Of several names for one function,
/// it keeps the first that is the program's own, or else the shortest.
pub struct Owners<'a>(BTreeMap<u64, (&'a str, &'a Function)>);

impl<'a> Owners<'a> {
    pub fn new(image: &'a Image, own: impl Iterator<Item = (&'a str, &'a Function)>) -> Self {
        let mut library: Vec<_> = image.functions.iter().map(|function| ("", function)).collect();
        library.sort_by_key(|(_, function)| (function.name.len(), &function.name));
        let mut owners = BTreeMap::new();
        for (source, function) in own.chain(library).filter(|(_, function)| !function.addresses.is_empty()) {
            owners.entry(function.addresses.start).or_insert((source, function));
        }
        Self(owners)
    }

    fn at(&self, address: u64) -> Option<(&'a str, &'a Function)> {
        let (_, &(source, function)) = self.0.range(..=address).next_back()?;
        function.addresses.contains(&address).then_some((source, function))
    }

    pub fn in_libraries(&self) -> impl Iterator<Item = &'a Function> {
        self.0.values().filter(|(source, _)| source.is_empty()).map(|&(_, function)| function)
    }
}

/// What a listing is made from.
pub struct Lister<'a> {
    pub executable: &'a Path,
    pub image: &'a Image<'a>,
    pub execution: &'a Execution,
    pub texts: &'a Disassembly,
    pub owners: &'a Owners<'a>,
}

impl Lister<'_> {
    pub fn list(&self, workplace: &Workplace) -> Result<Listing, Failure> {
        let (mut listing, roles) = (Listing::default(), self.roles());
        let places = self.places(workplace, &mut listing.sources)?;
        // Where the last block would go on.
        let mut open = None;
        for ((&address, inst), place) in self.execution.insts.iter().zip(places) {
            let Some((source, function)) = self.owners.at(address) else { continue };
            if open != Some((address, inst.runs)) || address == function.addresses.start {
                listing.blocks.push(Block {
                    source: source.into(),
                    function: function.name.clone(),
                    offset: address - function.addresses.start,
                    runs: inst.runs,
                    executed: Counts::default(),
                    cycles: 0.0,
                    lines: Vec::new(),
                });
            }
            open = (inst.word.flow() == Flow::Next).then_some((address + inst.word.bytes(), inst.runs));

            let kind = inst.word.kind();
            let role = roles.get(&address).copied();
            let role = role.or(inst.word.is_on_stack().then_some(Role::Stack));
            let role = role.or((kind == Kind::Copy).then_some(Role::Copy));
            let block = listing.blocks.last_mut().expect("the first instruction opens one");
            block.executed += Counts::of(inst.word, inst.runs);
            block.cycles += inst.cycles;
            block.lines.push(Line { text: self.text(address, inst.word, function), place, kind, role });
        }
        Ok(listing)
    }

    fn roles(&self) -> BTreeMap<u64, Role> {
        let role = |&(name, address): &(&[u8], u64)| {
            let rest = name.strip_prefix(LABEL.as_bytes())?;
            let role = [Role::Spill, Role::Reload].into_iter().find(|role| rest.starts_with(role.name().as_bytes()))?;
            Some((address, role))
        };
        self.image.labels.iter().filter_map(role).collect()
    }

    /// A jump names another function, or its target's offset in its own.
    fn text(&self, address: u64, word: Word, function: &Function) -> String {
        let Some(text) = self.texts.text(word) else { return format!(".insn {:#x}", word.bits) };
        let (Flow::Branch { offset, .. } | Flow::Jump { offset, .. }) = word.flow() else { return text.into() };
        let start = text.rsplit_once(' ').map_or(text, |(start, _)| start);
        let target = address.wrapping_add_signed(offset.into());
        match self.owners.at(target) {
            Some((_, other)) if other.addresses.start == target => format!("{start} {}", other.name),
            _ if function.addresses.contains(&target) => format!("{start} +{:#x}", target - function.addresses.start),
            _ => format!("{start} {target:#x}"),
        }
    }

    /// The place of each executed instruction. Their text goes to `sources`.
    fn places(&self, workplace: &Workplace, sources: &mut BTreeMap<String, String>) -> Result<Vec<String>, Failure> {
        let addresses: String = self.execution.insts.keys().map(|address| format!("{address:#x}\n")).collect();
        let mut symbolizer = Tool::LlvmSymbolizer.command()?;
        symbolizer.args(["--output-style=GNU", "--functions=none", "--no-inlines", "--obj"]).arg(self.executable);
        // It would ask these servers about the libraries.
        let answers = workplace.filter(symbolizer.env_remove("DEBUGINFOD_URLS"), &addresses)?;

        let mut files = BTreeMap::<&str, Vec<String>>::new();
        let mut places = Vec::new();
        for answer in answers.lines() {
            let answer = answer.split_once(" (discriminator").map_or(answer, |(place, _)| place);
            let parsed = answer.rsplit_once(':').and_then(|(path, line)| Some((path, line.parse::<usize>().ok()?)));
            let Some((path, line @ 1..)) = parsed else {
                places.push(String::new());
                continue;
            };
            let shown = Path::new(path).strip_prefix(workplace.folder).unwrap_or(Path::new(path));
            let place = format!("{}:{line}", shown.display());
            let lines = files.entry(path).or_insert_with(|| {
                // A library's sources are seldom there.
                let text = fs::read(workplace.folder.join(path)).unwrap_or_default();
                String::from_utf8_lossy(&text).lines().map(str::to_owned).collect()
            });
            if let Some(text) = lines.get(line - 1) {
                sources.entry(place.clone()).or_insert_with(|| text.trim().chars().take(MAX_SOURCE_CHARS).collect());
            }
            places.push(place);
        }
        places.resize(self.execution.insts.len(), String::new());
        Ok(places)
    }
}
