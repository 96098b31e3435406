//! What a compile aims for, and how hard it tries. Every stage reads these.

crate::named_enum! {
    /// What is minimised.
    #[derive(Default)]
    pub enum Objective {
        /// The least cost at run time, by estimated block frequency.
        #[default]
        Speed = "speed",
        /// The fewest bytes of code.
        Size = "size",
    }
}

crate::named_enum! {
    /// How much work the passes may do.
    #[derive(Default)]
    pub enum Effort {
        /// Mandatory rewrites and greedy allocation.
        Fast = "fast",
        #[default]
        Default = "default",
        /// Far higher limits on the solver's work.
        Max = "max",
    }
}
