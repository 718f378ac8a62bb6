//! Archives, through the library and through the binary. No broker is needed.

mod commands;
mod damage;
mod directories;
mod durability;
mod files;
mod growing;
mod letters;
mod limits;
mod round_trip;
mod samples;
mod spellings;
#[path = "../support/mod.rs"]
mod support;
mod tools;
