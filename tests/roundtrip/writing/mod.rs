//! Changing tables: a model, injected faults, races, and each rule and writer feature.

mod faults;
mod features;
mod model;
mod races;
mod rules;
mod support;
mod upkeep;
