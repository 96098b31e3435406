//! Vector loads and stores.

use eggress_ir::rvv::{Kind, Trait};

use super::Run;
use crate::execute::{Stop, undefined};
use crate::meaning::read_bits;

impl Run<'_, '_> {
    pub(super) fn transfer(&mut self) -> Result<(), Stop> {
        let (rvv, stores) = (self.rvv, self.rvv.row.is(Trait::Stores));
        let (base, data) = (self.number(stores.into(), 0), self.inputs.sources[0].bytes());
        let mask_bytes = self.vl.div_ceil(8) as usize;
        match rvv.row.name() {
            "spill" => return self.memory.write(base, data),
            "vsm.v" => return self.memory.write(base, &data[..mask_bytes]),
            "reload" => self.out = self.memory.read(base, self.out.len() as u64)?.to_vec(),
            "vlm.v" => {
                self.out[..mask_bytes].copy_from_slice(self.memory.read(base, mask_bytes as u64)?);
                self.end_at(8 * mask_bytes as u64);
            }
            _ if self.vl > 0 => self.elements(base, stores.then_some(data))?,
            _ => {}
        }
        Ok(())
    }

    fn elements(&mut self, base: u64, stored: Option<&[u8]>) -> Result<(), Stop> {
        let (size, fields) = (u64::from(self.rvv.sew / 8), self.rvv.fields);
        let offsets = usize::from(stored.is_some()) + 1;
        for index in 0..self.vl {
            let start = base.wrapping_add(match self.rvv.row.info().sources.get(offsets) {
                None => index * size * u64::from(fields),
                Some(Kind::Int) => index.wrapping_mul(self.number(offsets, 0)),
                Some(_) => self.number(offsets, index),
            });
            let is_active = self.is_active(index);
            if is_active
                && index > 0
                && self.rvv.row.is(Trait::Shortens)
                && !self.memory.is_valid(start, size * u64::from(fields), false)
            {
                self.vl = index;
                break;
            }
            if is_active && !start.is_multiple_of(size) {
                return undefined(format!("the element at {start:#x} is misaligned"));
            }
            for field in 0..fields {
                let address = start.wrapping_add(size * u64::from(field));
                match stored {
                    Some(data) if is_active => {
                        let at = (data.len() / usize::from(fields) * usize::from(field)) as u64 + index * size;
                        self.memory.store(address, size, read_bits(data, 8 * at, self.rvv.sew.into()))?;
                    }
                    Some(_) => {}
                    None => {
                        let loaded = is_active.then(|| self.memory.load(address, size)).transpose()?;
                        self.put(field, index, loaded);
                    }
                }
            }
        }
        self.end_at(self.vl);
        Ok(())
    }
}
