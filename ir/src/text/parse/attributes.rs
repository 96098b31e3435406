//! The [`Attributes`] in a function's header.

use super::{Parser, Result};
use crate::{Attributes, FramePointer, Guard, Protector};

impl Parser<'_> {
    pub(super) fn code_attribute(&mut self, attributes: &mut Attributes) -> Result {
        attributes.naked |= self.flag("naked");
        attributes.no_implicit_float |= self.flag("no_implicit_float");
        attributes.no_jump_tables |= self.flag("no_jump_tables");
        attributes.no_unwind_table |= self.flag("no_unwind_table");
        attributes.no_relax |= self.flag("no_relax");
        attributes.vector_cc |= self.flag("vector_cc");
        let which = |p: &mut Self| p.one_of("`all`, `non_leaf` or `reserved`", FramePointer::from_name);
        self.set(&mut attributes.frame_pointer, "frame_pointer", which)?;
        self.set(&mut attributes.probe_interval, "probe", Self::size)?;
        self.set(&mut attributes.protector, "protector", Self::protector)?;
        self.set(&mut attributes.frame_limit, "frame_limit", Self::size)?;
        self.set(&mut attributes.entry_count, "entry_count", Self::integer)?;
        attributes.prefix.extend(self.attribute("prefix", Self::string)?.unwrap_or_default());
        Ok(())
    }

    fn protector(&mut self) -> Result<Protector> {
        let always = self.eat("always");
        let guard = match self.attribute("thread", Self::integer)? {
            Some(offset) => Guard::Thread(offset),
            None => Guard::Global(self.symbol()?),
        };
        Ok(Protector { always, guard })
    }
}
