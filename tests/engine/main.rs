//! The engine on a broker in memory, with paused time. These tests show the faults and orders of
//! events that a real broker cannot be made to show on demand.

mod backoff;
mod backup;
mod faults;
mod guards;
mod jobs;
mod journal;
mod memory;
mod prefixes;
mod samples;
mod segments;
mod setup;
mod several;
mod simulation;
