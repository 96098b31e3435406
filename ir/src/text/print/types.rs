//! Printing types, and the numbers that they give a meaning.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{attribute, flag, list};
use crate::{Field, Float, Language, Record, Type};

/// In a module, a record whose text is longer than this gets a name. That also keeps the text linear in size when
/// records share their parts.
const LONGEST_INLINE_RECORD: usize = 40;

#[derive(Default)]
pub(super) struct Types {
    /// Absent outside a module, where there is no place for definitions.
    names: Option<RefCell<Names>>,
}

#[derive(Default)]
struct Names {
    definitions: String,
    by_text: HashMap<String, String>,
    /// Holds each record, so that its address is not used again.
    by_address: HashMap<*const Record, (Arc<Record>, String)>,
}

impl Types {
    pub fn naming() -> Self {
        Self { names: Some(RefCell::default()) }
    }

    pub fn into_definitions(self) -> String {
        self.names.map(|names| names.into_inner().definitions).unwrap_or_default()
    }

    pub fn show(&self, ty: &Type) -> String {
        match ty {
            Type::Int(bits) => format!("i{bits}"),
            Type::Float(float) => float.to_string(),
            Type::Ptr(_) => "ptr".into(),
            Type::Vector(lanes) => format!("<{} x {}>", lanes.len, self.show(&lanes.element)),
            Type::Scalable(vector) => {
                let fields = attribute("fields", (vector.fields > 1).then_some(vector.fields));
                format!("<vscale x {} x {}{fields}>", vector.lanes, self.show(&vector.element))
            }
            Type::Array(items) => format!("[{} x {}]", items.len, self.show(&items.element)),
            Type::Record(record) => self.record(record),
            Type::Complex(float) => format!("complex({float})"),
            Type::DataMember(_) => "data_member".into(),
            Type::Method(_) => "method".into(),
        }
    }

    fn record(&self, record: &Arc<Record>) -> String {
        let Some(names) = &self.names else { return self.spell_out(record) };
        if let Some((_, text)) = names.borrow().by_address.get(&Arc::as_ptr(record)) {
            return text.clone();
        }
        let mut text = self.spell_out(record);
        let Names { definitions, by_text, by_address } = &mut *names.borrow_mut();
        if text.len() > LONGEST_INLINE_RECORD {
            let fresh = format!("!{}", by_text.len());
            let name = by_text.entry(text).or_insert_with_key(|text| {
                *definitions += &format!("type {fresh} = {text}\n");
                fresh
            });
            text = name.clone();
        }
        by_address.insert(Arc::as_ptr(record), (record.clone(), text.clone()));
        text
    }

    fn spell_out(&self, Record { spec, .. }: &Record) -> String {
        let field = |field: &Field| self.show(&field.ty) + &attribute("bits", field.width);
        format!(
            "{}{}{}{}{} {{{}}}",
            if spec.union { "union" } else { "struct" },
            flag(spec.language == Language::Cxx, "cxx"),
            flag(spec.language == Language::CxxNonTrivial, "nontrivial"),
            flag(spec.packed, "packed"),
            attribute("align", spec.align),
            list(spec.fields.iter().map(field))
        )
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Types::default().show(self))
    }
}

/// Integers are signed, and floats decimal where that is exact. For a float, hexadecimal gives the bits.
pub(super) fn number(bits: u64, ty: Option<&Type>) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty {
        Some(&Type::Int(width @ 2..64)) if bits >> width == 0 => {
            ((bits as i64) << (64 - width) >> (64 - width)).to_string()
        }
        Some(Type::Float(Float::Single)) if single.is_finite() && bits >> 32 == 0 => format!("{single:?}"),
        Some(Type::Float(Float::Double)) if double.is_finite() => format!("{double:?}"),
        Some(Type::Float(_)) => format!("{bits:#x}"),
        _ => (bits as i64).to_string(),
    }
}
