//! A core as it starts instructions, one after the other.

use eggress_ir::target::{Core, Timing};

pub type Cycle = u32;

#[derive(Clone, Copy)]
pub struct Pipeline {
    width: u32,
    in_order: bool,
    /// When the last instruction started, and how many did then.
    pub cycle: Cycle,
    started: u32,
    /// When each port is free again.
    free: [Cycle; Core::PORTS],
    /// When all that has started is finished.
    pub finish: Cycle,
}

impl Pipeline {
    pub fn new(core: &Core) -> Self {
        Self { width: core.width, in_order: core.in_order, cycle: 0, started: 0, free: [0; Core::PORTS], finish: 0 }
    }

    /// Of the ports that are free first, the last. A core lists its ports so that the first is needed most.
    fn port(&self, timing: Timing) -> (Cycle, usize) {
        let (mut ports, mut best) = (timing.ports, (Cycle::MAX, 0));
        while ports != 0 {
            let port = ports.trailing_zeros() as usize;
            ports &= ports - 1;
            if self.free[port].max(self.cycle) <= best.0 {
                best = (self.free[port].max(self.cycle), port);
            }
        }
        best
    }

    /// The first cycle in which an instruction can start next, if its inputs allow that from `ready` on.
    pub fn earliest(&self, timing: Timing, ready: Cycle) -> Cycle {
        let slot = self.cycle + Cycle::from(self.started == self.width);
        let in_turn = if self.in_order { self.finish.saturating_sub(timing.latency) } else { 0 };
        ready.max(slot).max(in_turn).max(self.port(timing).0)
    }

    /// Starts it then, and gives the cycle.
    pub fn start(&mut self, timing: Timing, ready: Cycle) -> Cycle {
        let cycle = self.earliest(timing, ready);
        self.started = if cycle == self.cycle { self.started + 1 } else { 1 };
        self.cycle = cycle;
        self.free[self.port(timing).1] = cycle + timing.hold;
        self.finish = self.finish.max(cycle + timing.latency);
        cycle
    }

    /// The issue slots that have passed, which tells apart two orders that end in the same cycle.
    pub fn slots(&self) -> u32 {
        self.cycle * self.width + self.started
    }
}
