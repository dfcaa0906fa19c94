//! Tests that must look inside a step.

mod broadphase;
mod faults;
