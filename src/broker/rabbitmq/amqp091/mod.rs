//! AMQP 0-9-1, through lapin.

pub mod confirms;
pub mod connection;
pub mod frames;
pub mod properties;
pub mod socket;
pub mod values;
