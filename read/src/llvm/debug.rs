//! Debug information: the places in the source that instructions name. Variables and types are never read.
//!
//! A lexical block matters only for its file, so each scope comes down to a file and a subprogram. A module that was
//! linked from several compile units gets one unit, named after the first.

use eggress_ir::debug::{FileId, Loc, Location, SourceLanguage, Subprogram, SubprogramId, Unit};
use hashbrown::HashMap;

use super::lexer::Token;
use super::node::{Node, NodeId};
use super::parser::Parser;
use crate::Result;

/// What a file that has no name is called.
const NAMELESS: &[u8] = b"<unknown>";

pub struct Debug {
    pub unit: Unit,
    paths: HashMap<Vec<u8>, FileId>,
    scopes: HashMap<NodeId, (FileId, SubprogramId)>,
    /// Those of the function that is being read. Empty if it has no subprogram.
    locations: Vec<Location>,
    locs: HashMap<NodeId, Loc>,
}

impl Parser<'_> {
    /// The list of `!llvm.dbg.cu`. A unit that only serves remarks and profiles asks for no debug information.
    pub fn compile_units(&mut self) -> Result<()> {
        self.expect(Token::Bang)?;
        for id in self.list(Token::OpenBrace, Self::node_id)? {
            let node = self.node(id)?;
            if matches!(node.word("emissionKind"), "NoDebug" | "") {
                continue;
            }
            if node.node("macros").is_some() {
                return Err(node.span.unsupported("debug information for macros (`-fdebug-macro`)"));
            }
            if self.debug.is_none() {
                self.debug = Some(Debug::new(self, &node)?);
            }
        }
        Ok(())
    }

    /// Starts the table of locations for a function, which has one if it has a subprogram.
    pub fn open_locations(&mut self, subprogram: Option<NodeId>) -> Result<()> {
        self.with_debug(subprogram, |debug, parser, id| {
            let ((file, subprogram), node) = (debug.scope(parser, id)?, parser.node(id)?);
            let line = Some(node.number("scopeLine")).filter(|&line| line > 0).unwrap_or(node.number("line"));
            debug.locations.push(Location { file, line, column: 0, subprogram, inlined_at: None });
            Ok(None)
        })
        .map(drop)
    }

    /// The location of the instruction that was read last.
    pub fn take_loc(&mut self) -> Result<Option<Loc>> {
        let node = self.location.take();
        self.with_debug(
            node,
            |debug, parser, id| if debug.locations.is_empty() { Ok(None) } else { debug.loc(parser, id) },
        )
    }

    pub fn close_locations(&mut self) -> Vec<Location> {
        let Some(debug) = &mut self.debug else { return Vec::new() };
        debug.locs.clear();
        std::mem::take(&mut debug.locations)
    }

    fn with_debug(
        &mut self,
        node: Option<NodeId>,
        read: impl FnOnce(&mut Debug, &mut Self, NodeId) -> Result<Option<Loc>>,
    ) -> Result<Option<Loc>> {
        let Some(node) = node else { return Ok(None) };
        let Some(mut debug) = self.debug.take() else { return Ok(None) };
        let loc = read(&mut debug, self, node);
        self.debug = Some(debug);
        loc
    }

    /// A node and those that it leads to through `field`, as long as `is_wanted` holds.
    fn chain(
        &mut self,
        first: Option<NodeId>,
        field: &str,
        is_wanted: impl Fn(NodeId, &Node) -> bool,
    ) -> Result<Vec<NodeId>> {
        let (mut chain, mut next) = (Vec::new(), first);
        while let Some(id) = next {
            let node = self.node(id)?;
            if !is_wanted(id, &node) {
                break;
            }
            node.span.require(chain.len() <= self.metadata.len(), "this node lies within itself")?;
            chain.push(id);
            next = node.node(field);
        }
        Ok(chain)
    }
}

impl Debug {
    fn new(parser: &mut Parser, node: &Node) -> Result<Self> {
        let file = node.required("file")?;
        let language = match [node.word("language"), node.word("sourceLanguageName")].concat() {
            name if name.contains("plus_plus") => SourceLanguage::Cxx,
            name if name.contains("Rust") => SourceLanguage::Rust,
            _ => SourceLanguage::C,
        };
        let (files, subprograms, paths, scopes, locations, locs) = Default::default();
        let producer = node.text("producer").unwrap_or_default();
        let directory = parser.node(file)?.text("directory").unwrap_or_default();
        // The module's flags may come later, and have the last word on the version.
        let unit = Unit { version: 0, language, producer, directory, files, subprograms };
        let mut debug = Self { unit, paths, scopes, locations, locs };
        debug.file(parser, Some(file))?;
        Ok(debug)
    }

    /// Without a node, the main file.
    fn file(&mut self, parser: &mut Parser, id: Option<NodeId>) -> Result<FileId> {
        let Some(id) = id else { return Ok(FileId::from_u32(0)) };
        let node = parser.node(id)?;
        if node.text("source").is_some() {
            return Err(node.span.unsupported("source text in debug information (`-gembed-source`)"));
        }
        let name = node.text("filename").unwrap_or(NAMELESS.into());
        let path = match node.text("directory") {
            Some(directory) if directory != self.unit.directory && !name.starts_with(b"/") => {
                [directory, name].join(&b'/')
            }
            _ => name,
        };
        Ok(*self.paths.entry(path).or_insert_with_key(|path| self.unit.files.push(path.clone())))
    }

    fn scope(&mut self, parser: &mut Parser, id: NodeId) -> Result<(FileId, SubprogramId)> {
        if let Some(&known) = self.scopes.get(&id) {
            return Ok(known);
        }
        let is_new_block = |id, node: &Node| node.kind != "DISubprogram" && !self.scopes.contains_key(&id);
        let blocks = parser.chain(Some(id), "scope", is_new_block)?;
        let outer = blocks.last().map_or(Ok(id), |&block| parser.node(block)?.required("scope"))?;
        let (mut file, subprogram) = match self.scopes.get(&outer) {
            Some(&known) => known,
            None => self.subprogram(parser, outer)?,
        };
        for &block in blocks.iter().rev() {
            if let Some(own) = parser.node(block)?.node("file") {
                file = self.file(parser, Some(own))?;
            }
            self.scopes.insert(block, (file, subprogram));
        }
        Ok((file, subprogram))
    }

    fn subprogram(&mut self, parser: &mut Parser, id: NodeId) -> Result<(FileId, SubprogramId)> {
        let node = parser.node(id)?;
        let qualifies = |_, node: &Node| matches!(node.kind, "DINamespace" | "DICompositeType");
        let mut scopes = Vec::new();
        for scope in parser.chain(node.node("scope"), "scope", qualifies)?.into_iter().rev() {
            scopes.push(parser.node(scope)?.text("name").unwrap_or_default());
        }
        let (file, linkage_name) = (self.file(parser, node.node("file"))?, node.text("linkageName"));
        let subprogram = self.unit.subprograms.push(Subprogram {
            scopes,
            name: node.text("name").or_else(|| linkage_name.clone()).unwrap_or_default(),
            linkage_name,
            file,
            line: node.number("line"),
            external: !node.has_flag("DISPFlagLocalToUnit", parser),
        });
        self.scopes.insert(id, (file, subprogram));
        Ok((file, subprogram))
    }

    /// Enters a location, after the calls that it was inlined at.
    fn loc(&mut self, parser: &mut Parser, id: NodeId) -> Result<Option<Loc>> {
        if !self.locs.contains_key(&id) {
            for new in parser.chain(Some(id), "inlinedAt", |id, _| !self.locs.contains_key(&id))?.into_iter().rev() {
                let node = parser.node(new)?;
                let (file, subprogram) = self.scope(parser, node.required("scope")?)?;
                let inlined_at = node.node("inlinedAt").map(|call| self.locs[&call]);
                self.locs.insert(new, Loc::new(self.locations.len() as u32));
                let (line, column) = (node.number("line"), node.number("column"));
                self.locations.push(Location { file, line, column, subprogram, inlined_at });
            }
        }
        Ok(Some(self.locs[&id]))
    }
}
