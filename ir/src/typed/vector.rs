//! The operations on scalable vectors that are not lane by lane. The `vectors` pass lowers them, like all others on such
//! vectors, to [instructions](crate::rvv::Rvv).
//!
//! A *count* is a word that says how many leading lanes take part. It is at most their number, or −1 for all.

use crate::Type;

crate::named_enum! {
    /// Operands are listed in brackets. Lanes of a result that do not take part are poison, unless it says otherwise.
    pub enum VectorOp {
        /// To VLEN ÷ 64.
        Scale = "vscale",
        /// \[wanted, lanes for `vscale` = 1\] to how many to take next, which is not zero unless `wanted` is.
        Length = "vector.length",
        /// \[scalar\].
        Splat = "vector.splat",
        /// To 0, 1, 2 and so on.
        Step = "vector.step",
        /// \[vector, word\] to that lane.
        Extract = "vector.extract",
        /// \[vector, scalar, word\].
        Insert = "vector.insert",
        /// \[vector, constant\] to the shorter vector that starts at `vscale` times that lane.
        ExtractPart = "vector.extract_part",
        /// \[vector, shorter vector, constant\].
        InsertPart = "vector.insert_part",
        /// \[address, mask, count\] to one vector, or to several whose lanes lie in turn. Lanes are aligned.
        Load = "vector.load",
        /// \[address, mask, count, one vector or several\].
        Store = "vector.store",
        /// \[address, mask, count, stride in bytes\].
        LoadStrided = "vector.load_strided",
        /// \[address, mask, count, stride in bytes, vector\].
        StoreStrided = "vector.store_strided",
        /// \[addresses, mask, count\].
        Gather = "vector.gather",
        /// \[addresses, mask, count, vector\], in the order of the lanes.
        Scatter = "vector.scatter",
        /// \[mask, then, otherwise, count\]: a select, whose lanes past the count are those of `otherwise`.
        Merge = "vector.merge",
        /// \[vector, count\].
        Reverse = "vector.reverse",
        /// \[first, second, start, end\]: the first's lanes from the start to the end, and then the second's.
        Splice = "vector.splice",
        /// \[vectors\] to one that has their lanes in turn.
        Interleave = "vector.interleave",
        /// The reverse.
        Deinterleave = "vector.deinterleave",
        /// \[mask\] to the number of the first lane that is set, or of all lanes.
        FirstSet = "vector.first_set",
        /// \[start, vector\], or \[start, vector, mask, count\], to all combined. Floats are added in order.
        ReduceAdd = "vector.reduce_add",
        ReduceAnd = "vector.reduce_and",
        ReduceOr = "vector.reduce_or",
        ReduceXor = "vector.reduce_xor",
        ReduceSMin = "vector.reduce_smin",
        ReduceSMax = "vector.reduce_smax",
        ReduceUMin = "vector.reduce_umin",
        ReduceUMax = "vector.reduce_umax",
        ReduceFAdd = "vector.reduce_fadd",
        ReduceFMin = "vector.reduce_fmin",
        ReduceFMax = "vector.reduce_fmax",
    }
}

impl VectorOp {
    /// The name of the operation that a reduction applies.
    pub fn reduces_by(self) -> Option<&'static str> {
        self.name().strip_prefix("vector.reduce_")
    }

    /// Whether it loads or stores.
    pub fn touches_memory(self) -> bool {
        use VectorOp::*;
        matches!(self, Load | Store | LoadStrided | StoreStrided | Gather | Scatter)
    }

    /// Whether it takes operands, and gives results, of these types.
    pub fn accepts(self, operands: &[&Type], results: &[&Type]) -> bool {
        use VectorOp::*;
        let lanes = |ty: &Type| ty.as_scalable().filter(|vector| vector.fields == 1).map(|vector| vector.lanes);
        let is_word = |ty: &Type| *ty == Type::I64;
        let is_mask_of = |mask: &Type, vector: &Type| lanes(vector).is_some() && *mask == vector.with_lane(Type::I1);
        let are_alike =
            |all: &[&Type]| all.first().is_some_and(|first| lanes(first).is_some() && all.iter().all(|ty| ty == first));
        let is_part = |part: &Type, whole: &Type| {
            lanes(part).is_some() && lanes(part) <= lanes(whole) && part.lane() == whole.lane()
        };
        let interleave = |parts: &[&Type], whole: &Type| {
            are_alike(parts)
                && is_part(parts[0], whole)
                && lanes(parts[0]).map(|each| each * parts.len() as u32) == lanes(whole)
        };
        let accesses = |address: &Type, mask: &Type, count: &Type, data: &[&Type]| {
            let is_place =
                if matches!(self, Gather | Scatter) { *address == mask.with_lane(Type::I64) } else { is_word(address) };
            is_place && is_word(count) && are_alike(data) && is_mask_of(mask, data[0]) && *data[0].lane() != Type::I1
        };
        match (self, operands, results) {
            (Scale, [], [result]) => is_word(result),
            (Length, [wanted, each], [result]) => [wanted, each, result].into_iter().all(|ty| is_word(ty)),
            (Splat, [lane], [vector]) => are_alike(results) && vector.lane() == *lane,
            (Step, [], [vector]) => are_alike(results) && vector.lane().is_int(),
            (Extract, [vector, index], [lane]) => lanes(vector).is_some() && is_word(index) && vector.lane() == *lane,
            (Insert, [vector, lane, index], [result]) => {
                are_alike(&[vector, result]) && vector.lane() == *lane && is_word(index)
            }
            (ExtractPart, [whole, start], [part]) => is_part(part, whole) && is_word(start),
            (InsertPart, [whole, part, start], [result]) => is_part(part, whole) && is_word(start) && result == whole,
            (Load, [address, mask, count], [_, ..]) | (Gather, [address, mask, count], [_]) => {
                accesses(address, mask, count, results)
            }
            (Store, [address, mask, count, data @ ..], []) => accesses(address, mask, count, data),
            (Scatter, [address, mask, count, data], []) => accesses(address, mask, count, &[data]),
            (LoadStrided, [address, mask, count, stride], [data])
            | (StoreStrided, [address, mask, count, stride, data], []) => {
                accesses(address, mask, count, &[data]) && is_word(stride)
            }
            (Merge, [mask, then, otherwise, count], [result]) => {
                are_alike(&[then, otherwise, result]) && is_mask_of(mask, result) && is_word(count)
            }
            (Reverse, [vector, count], [result]) => are_alike(&[vector, result]) && is_word(count),
            (Splice, [first, second, start, count], [result]) => {
                are_alike(&[first, second, result]) && is_word(start) && is_word(count)
            }
            (Interleave, _, [whole]) => interleave(operands, whole),
            (Deinterleave, [whole], _) => interleave(results, whole),
            (FirstSet, [mask], [result]) => is_mask_of(mask, mask) && is_word(result),
            (_, [start, vector, mask, count], _) if self.reduces_by().is_some() => {
                is_mask_of(mask, vector) && is_word(count) && self.accepts(&[start, vector], results)
            }
            (_, [start, vector], [result]) if let Some(name) = self.reduces_by() => {
                lanes(vector).is_some()
                    && vector.lane() == *start
                    && start == result
                    && start.is_float() == name.starts_with('f')
            }
            _ => false,
        }
    }
}
