//! The e-graph passes of eggress: promotion, ABI lowering, legalisation and instruction selection.
